#include "metagate/driver/op_finder.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/core/contains.h"
#include "metagate/core/limits.h"
#include "metagate/core/notation.h"
#include "metagate/core/op.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"

namespace metagate {
namespace {

void VisitDtypes(const Value& value, absl::FunctionRef<void(Dtype)> visit) {
  if (const auto* tensor = value.As<Tensor>()) visit(tensor->dtype);
  if (const auto* dtype = value.As<Dtype>()) visit(*dtype);
  if (const auto* list = value.As<List>()) {
    for (const Value& element : *list) VisitDtypes(element, visit);
  }
}

}  // namespace

void ForEachDtype(const Case& call, absl::FunctionRef<void(Dtype)> visit) {
  for (const Argument& argument : call.args) VisitDtypes(argument.value, visit);
}

std::string OpPattern(absl::string_view name, Letters letters) {
  return std::string(PlainName(UsualOpName(name, letters)));
}

absl::StatusOr<std::vector<Op>> OpFinder::Match(const std::string& pattern) {
  if (const auto found = found_.find(pattern); found != found_.end()) return found->second;
  std::vector<Op> ops;
  std::ranges::copy_if(ufuncs_, std::back_inserter(ops), [&](const Op& op) {
    return HasNamespace(op.name.view()) == HasNamespace(pattern) &&
           GlobMatches(pattern, op.name.view());
  });
  if (ops.empty() || IsGlob(pattern)) {
    METAGATE_ASSIGN_OR_RETURN(const std::vector<Op> others, subject_.FindOps(pattern));
    ops.insert(ops.end(), others.begin(), others.end());
  }
  if (ops.empty() && !IsGlob(pattern)) {
    if (!open_) return UnknownOp(pattern);
    ops.push_back({.name = Symbol(pattern)});
  }
  return found_[pattern] = std::move(ops);
}

absl::Status OpFinder::UnknownOp(const std::string& name) {
  METAGATE_ASSIGN_OR_RETURN(std::vector<Op> near, Match("*"));
  std::string hint;
  if (HasNamespace(name)) {
    METAGATE_ASSIGN_OR_RETURN(
        near, subject_.FindOps(absl::StrCat(name.substr(0, name.find("::")), "::*")));
    if (near.empty())
      hint = subject_.name() != "native" ? "; register it with --import or --load"
                                         : "; for an op of a framework, name that subject";
  }
  if (!HasNamespace(name)) {
    // Python parts the namespace from the name by a dot.
    const size_t dot = name.find('.');
    const std::string meant =
        dot == std::string::npos ? "*::" + name : std::string(name).replace(dot, 1, "::");
    METAGATE_ASSIGN_OR_RETURN(const std::vector<Op> same, subject_.FindOps(PlainName(meant)));
    if (!same.empty()) {
      const auto quoted = [](std::string* out, const Op& op) { *out += Excerpt(op.name.view()); };
      return BadInput("unknown op ", Excerpt(name), "; did you mean ",
                      absl::StrJoin(same, " or ", quoted), "?");
    }
  }
  const auto known = Mapped(near, [](const Op& op) { return op.name.str(); });
  return BadInput(UnknownName("op", name, known) + hint);
}

absl::Status OpFinder::CheckCallee(Symbol spelled) {
  if (callees_.contains(spelled)) return absl::OkStatus();
  const std::string plain(PlainName(spelled.view()));
  METAGATE_RETURN_IF_ERROR(Match(plain).status());
  const Op& op = found_.at(plain).at(0);
  if (op.schemas.empty() || spelled.view() == plain || FindSchema(op, {.op = spelled}) != nullptr) {
    callees_[spelled] = &op;
    return absl::OkStatus();
  }
  const auto known = Mapped(op.schemas, [](const Schema& schema) { return schema.name.str(); });
  return BadInput(UnknownName("overload", spelled.view(), known));
}

absl::Status OpFinder::CheckDtype(Dtype dtype) const {
  if (IsStandard(dtype) || open_) return absl::OkStatus();
  std::vector<std::string> known = subject_.OtherDtypes();
  if (Contains(known, Name(dtype))) return absl::OkStatus();
  for (const Dtype standard : kStandardDtypes) known.emplace_back(Name(standard));
  return BadInput(UnknownName("dtype", Name(dtype), known));
}

absl::Status OpFinder::CheckCase(const Case& call, bool asked) {
  absl::Status status = CheckCallee(call.op);
  ForEachDtype(call, [&](Dtype dtype) { status.Update(CheckDtype(dtype)); });
  METAGATE_RETURN_IF_ERROR(status);
  const Op& op = *callees_.at(call.op);
  if (!asked && !open_) return CheckFit(op, call);
  return op.IsTrueUfunc() ? CheckUfuncLimits(call) : absl::OkStatus();
}

}  // namespace metagate
