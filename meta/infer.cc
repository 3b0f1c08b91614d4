#include "metagate/meta/infer.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "metagate/core/notation.h"
#include "metagate/meta/call.h"
#include "metagate/meta/rules.h"

namespace metagate::meta {
namespace {

struct Spelling {
  const OpRow* op;
  bool inplace;
};

struct Names {
  Names() {
    for (const OpRow& op : OpRows()) {
      spellings[Symbol(op.name)] = {&op, false};
      spellings[Symbol(absl::StrCat(op.name, "_"))] = {&op, true};
    }
  }

  absl::flat_hash_map<Symbol, Spelling> spellings;
  Symbol out{"out"};
  Symbol alpha{"alpha"};
  Symbol rounding_mode{"rounding_mode"};
  Symbol rtol{"rtol"};
  Symbol atol{"atol"};
  Symbol equal_nan{"equal_nan"};
};

const Names& KnownNames() {
  static const Names& names = *new Names;
  return names;
}

MaybeRefusal BindOperand(const Argument& argument, Operand& operand) {
  if (const Tensor* tensor = argument.value.As<Tensor>()) {
    operand = Operand(*tensor);
  } else if (IsScalar(argument.value)) {
    operand = Operand(argument.value);
  } else {
    return Reject("an operand must be a tensor or a number");
  }
  return std::nullopt;
}

MaybeRefusal BindKeyword(const OpRow& op, const Argument& argument, Call& call) {
  const Names& names = KnownNames();
  const auto is = [&](Symbol keyword, Takes needs) {
    return argument.keyword == keyword && (op.takes & needs) != 0;
  };
  const Value& value = argument.value;
  const bool none = value.As<None>() != nullptr;
  if (is(names.out, kOut) && !call.inplace) {
    call.target = value.As<Tensor>();
    if (call.target == nullptr && !none) return Reject("out must be a tensor");
  } else if (is(names.alpha, kAlpha)) {
    if (!IsScalar(value)) return Reject("alpha must be a number");
    call.alpha = &value;
  } else if (is(names.rounding_mode, kRoundingMode)) {
    const std::string* mode = value.As<std::string>();
    call.rounds = mode != nullptr && (*mode == "trunc" || *mode == "floor");
    if (!call.rounds && !none) return Reject(R"(rounding_mode must be "trunc", "floor" or None)");
  } else if (is(names.rtol, kTolerances) || is(names.atol, kTolerances)) {
    const bool real = IsScalar(value) && !IsComplex(DtypeOfScalar(value));
    if (!real || !(ValueOfScalar(value).real() >= 0)) {
      return Reject("a tolerance must be a real number, 0 or more");
    }
  } else if (is(names.equal_nan, kTolerances)) {
    if (value.As<bool>() == nullptr) return Reject("equal_nan must be True or False");
  } else if (argument.keyword.empty()) {
    return Reject("it takes two positional operands");
  } else {
    return Reject("it does not take one of these keywords");
  }
  return std::nullopt;
}

MaybeRefusal CheckScalarPositions(const OpRow& op, const Call& call) {
  const bool lhs = call.lhs.scalar() != nullptr;
  const bool rhs = call.rhs.scalar() != nullptr;
  if (lhs && (call.inplace || (op.takes & kScalarLhs) == 0)) {
    return Reject("the left operand must be a tensor");
  }
  if (lhs && call.target != nullptr && (op.takes & kScalarLhsWithOut) == 0) {
    return Reject("with out=, the left operand must be a tensor");
  }
  if (rhs && (op.takes & kScalarRhs) == 0) return Reject("the right operand must be a tensor");
  if (lhs && rhs && (op.takes & kTwoScalars) == 0) return Reject("one operand must be a tensor");
  return std::nullopt;
}

MaybeRefusal Bind(const OpRow& op, const Case& source, Call& call) {
  if (call.inplace && (op.takes & kInplace) == 0) return Reject("it has no in-place form");
  if (source.args.size() < 2 || !source.args[1].keyword.empty()) {
    return Reject("it takes two positional operands");
  }
  if (MaybeRefusal refusal = BindOperand(source.args[0], call.lhs)) return refusal;
  if (MaybeRefusal refusal = BindOperand(source.args[1], call.rhs)) return refusal;
  if (call.inplace) call.target = call.lhs.tensor();
  for (size_t i = 2; i < source.args.size(); ++i) {
    if (MaybeRefusal refusal = BindKeyword(op, source.args[i], call)) return refusal;
  }
  if (MaybeRefusal refusal = CheckScalarPositions(op, call)) return refusal;
  for (const Tensor* tensor : {call.lhs.tensor(), call.rhs.tensor(), call.target}) {
    if (tensor == nullptr) continue;
    if (!tensor->device.empty() && tensor->device != call.device && tensor->device != CpuDevice()) {
      return Refusal{Outcome::kNotApplicable,
                     "a tensor is on neither the target device nor the CPU"};
    }
    if (!IsStandard(tensor->dtype)) return NoKernel(tensor->dtype);
  }
  return std::nullopt;
}

MaybeRefusal Predict(const Case& source, Symbol device, Outcome& outcome) {
  const Names& names = KnownNames();
  const auto found = names.spellings.find(source.op);
  if (found == names.spellings.end()) return Refusal{Outcome::kMissing, "no meta function"};
  const OpRow& op = *found->second.op;

  Call call = {.inplace = found->second.inplace, .device = device};
  if (MaybeRefusal refusal = Bind(op, source, call)) return refusal;
  if (MaybeRefusal refusal = CheckHostScalars(op.cuda.host_scalars, call)) return refusal;
  if (MaybeRefusal refusal = op.check != nullptr ? op.check(call) : std::nullopt) return refusal;
  Tensor result;
  if (MaybeRefusal refusal = op.infer(op, call, result)) return refusal;

  std::optional<Alias> alias;
  if (call.target != nullptr) {
    alias = call.inplace ? Alias{.position = 0} : Alias{.keyword = names.out};
  }
  outcome.SetTensor(std::move(result), alias);
  return std::nullopt;
}

}  // namespace

std::vector<Op> Ops() {
  std::vector<Op> ops;
  for (const OpRow& row : OpRows()) {
    const Ufunc ufunc = {.promotion = row.promotion,
                         .inplace = (row.takes & kInplace) != 0,
                         .out = (row.takes & kOut) != 0,
                         .alpha = (row.takes & kAlpha) != 0,
                         .rounding_modes = (row.takes & kRoundingMode) != 0,
                         .integral = !row.computes_in.Contains(Dtype::kF32)};
    ops.push_back({.name = Symbol(row.name), .ufunc = ufunc});
  }
  return ops;
}

void Infer(const Case& call, const InferOptions& options, Outcome& outcome) {
  const MaybeRefusal refusal = Predict(call, options.device, outcome);
  if (!refusal) return;
  outcome.SetStatus(refusal->status);
  if (!options.messages) return;
  AppendCase(call, outcome.message);
  outcome.message += ": ";
  absl::SubstituteAndAppend(&outcome.message, refusal->reason, Name(refusal->first),
                            Name(refusal->second));
}

}  // namespace metagate::meta
