#include "metagate/kernels/catalog.h"

#include <complex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "metagate/kernels/side.h"

namespace metagate::kernels {
namespace {

struct Catalog {
  struct Name {
    int row = 0;
    int rounding_modes = 0;  // Their rows follow.
    bool inplace = false;
  };

  Catalog() {
    ForEachOp(*this);
    for (const Row& row : rows) {
      for (const bool inplace : {false, true}) {
        const Symbol symbol(absl::StrCat(row.spec.name, inplace ? "_" : ""));
        const auto [name, added] = names.try_emplace(symbol, Name{row.index, 0, inplace});
        if (!added) ++name->second.rounding_modes;
      }
    }
  }

  template <typename Functor, TypeSet kCpuTypes, TypeSet kCudaTypes>
  void operator()(Kernel<Functor, kCpuTypes, kCudaTypes> /*kernel*/, const OpSpec& spec) {
    rows.push_back({spec, kCpuTypes, kCudaTypes, static_cast<int>(rows.size())});
  }

  std::vector<Row> rows;
  absl::flat_hash_map<Symbol, Name> names;
  Symbol out{"out"};
  Symbol alpha{"alpha"};
  Symbol rounding_mode{"rounding_mode"};
  Symbol rtol{"rtol"};
  Symbol atol{"atol"};
  Symbol equal_nan{"equal_nan"};
};

const Catalog& TheCatalog() {
  static const Catalog* const catalog = new Catalog;
  return *catalog;
}

constexpr Refusal kBadKeyword = {"it does not take this keyword argument, or this value for it"};

MaybeRefusal TypeOfTensor(const Tensor& tensor, Type& type) {
  static_assert(static_cast<int>(Dtype::kC128) == static_cast<int>(Type::kC128));
  if (!IsStandard(tensor.dtype)) return kNoKernel;
  type = static_cast<Type>(tensor.dtype);
  return std::nullopt;
}

MaybeRefusal BindOperand(const Value& value, Operand& operand) {
  operand.value = &value;
  operand.tensor = value.As<Tensor>();
  if (operand.tensor != nullptr) {
    operand.weight = operand.tensor->sizes.empty() ? Weight::kZeroDim : Weight::kRanked;
    return TypeOfTensor(*operand.tensor, operand.type);
  }
  if (!IsScalar(value)) return Refusal{"an operand must be a tensor or a number"};
  operand.type = value.As<bool>()      ? Type::kBool
                 : value.As<int64_t>() ? Type::kI64
                 : value.As<double>()  ? Type::kF32
                                       : Type::kC64;
  return std::nullopt;
}

MaybeRefusal BindRoundingMode(const Value& value, const Catalog::Name& name, const Row*& row) {
  if (value.As<None>()) return std::nullopt;
  const std::string* mode = value.As<std::string>();
  for (int i = 1; mode != nullptr && i <= name.rounding_modes; ++i) {
    row = &TheCatalog().rows[name.row + i];
    if (*mode == row->spec.rounding_mode) return std::nullopt;
  }
  return Refusal{"no such rounding mode"};
}

MaybeRefusal BindKeyword(const Argument& argument, const Catalog::Name& name, const Row*& row,
                         KernelCall& work) {
  const Catalog& catalog = TheCatalog();
  const auto& [keyword, value] = argument;
  const auto takes = [&](Form form) { return (row->spec.forms & form) != 0; };
  const bool is_real = IsScalar(value) && !value.As<std::complex<double>>();
  if (keyword == catalog.rounding_mode && name.rounding_modes > 0) {
    return BindRoundingMode(value, name, row);
  }
  if (keyword == catalog.out && takes(kOut) && !name.inplace) {
    work.target = value.As<Tensor>();
    if (work.target == nullptr && !value.As<None>()) return kBadKeyword;
  } else if (keyword == catalog.alpha && takes(kAlpha) && IsScalar(value)) {
    work.alpha = &value;
  } else if (keyword == catalog.rtol && takes(kTolerances) && is_real) {
    work.context.rtol = AsComplex(value).re;
  } else if (keyword == catalog.atol && takes(kTolerances) && is_real) {
    work.context.atol = AsComplex(value).re;
  } else if (keyword == catalog.equal_nan && takes(kTolerances) && value.As<bool>()) {
    work.context.equal_nan = *value.As<bool>();
  } else {
    return kBadKeyword;
  }
  return std::nullopt;
}

// The form that the call's Python scalars ask for, or 0.
uint32_t ScalarForm(const KernelCall& work) {
  if (work.rhs.tensor == nullptr) return work.lhs.tensor == nullptr ? kTwoScalars : kScalarRhs;
  if (work.lhs.tensor != nullptr) return 0;
  return work.target == nullptr ? kScalarLhs : kScalarLhsWithOut;
}

}  // namespace

MaybeRefusal BindArguments(const Case& call, const Row*& row, KernelCall& work) {
  const Catalog& catalog = TheCatalog();
  const auto found = catalog.names.find(call.op);
  if (found == catalog.names.end()) return Refusal{"there is no kernel", Outcome::kMissing};
  const Catalog::Name& name = found->second;
  row = &catalog.rows[name.row];

  if (call.args.size() < 2 || !call.args[1].keyword.empty())
    return Refusal{"it takes two operands"};
  if (MaybeRefusal refusal = BindOperand(call.args[0].value, work.lhs)) return refusal;
  if (MaybeRefusal refusal = BindOperand(call.args[1].value, work.rhs)) return refusal;
  for (size_t i = 2; i < call.args.size(); ++i) {
    if (call.args[i].keyword.empty()) return Refusal{"it takes two operands"};
    if (MaybeRefusal refusal = BindKeyword(call.args[i], name, row, work)) return refusal;
  }

  if (name.inplace) {
    if ((row->spec.forms & kInplace) == 0) return Refusal{"it has no in-place form"};
    if (work.lhs.tensor == nullptr) return Refusal{"the in-place operand must be a tensor"};
    work.target = work.lhs.tensor;
  }
  if ((ScalarForm(work) & ~row->spec.forms) != 0) return Refusal{"it takes no Python scalar there"};
  return work.target == nullptr ? std::nullopt : TypeOfTensor(*work.target, work.target_type);
}

std::vector<Op> KernelOps() {
  std::vector<Op> ops;
  for (const auto& [spec, types, cuda_types, index] : TheCatalog().rows) {
    if (spec.rounding_mode != nullptr) {
      ops.back().ufunc->rounding_modes = true;
      continue;
    }
    ops.push_back({.name = Symbol(spec.name),
                   .ufunc = Ufunc{.promotion = spec.promotion,
                                  .inplace = (spec.forms & kInplace) != 0,
                                  .out = (spec.forms & kOut) != 0,
                                  .alpha = (spec.forms & kAlpha) != 0,
                                  .integral = (types & (kFloats | kComplex)) == 0}});
  }
  return ops;
}

}  // namespace metagate::kernels
