#include "metagate/gate/run/promotion_oracle.h"

#include "absl/strings/str_cat.h"
#include "metagate/conditions/promotion.h"

namespace metagate {
namespace {

// Any rule is silent on two scalars.
std::optional<Dtype> RuledCommonDtype(const Op& op, const Value& lhs, const Value& rhs) {
  const auto is_operand = [](const Value& value) { return IsScalar(value) || value.As<Tensor>(); };
  if (!is_operand(lhs) || !is_operand(rhs) || (IsScalar(lhs) && IsScalar(rhs))) return std::nullopt;
  return op.rule != nullptr ? conditions::CommonDtype(op.rule, {&lhs, &rhs})
                            : conditions::StandardCommonDtype(lhs, rhs);
}

std::optional<Dtype> RuledDtype(const Op& op, const Case& call) {
  static const Symbol kRoundingMode("rounding_mode");
  if (call.args.size() < 2 || !call.args[1].keyword.empty()) return std::nullopt;
  const std::optional<Dtype> common = RuledCommonDtype(op, call.args[0].value, call.args[1].value);
  if (!common) return std::nullopt;
  const Value* mode = op.ufunc->rounding_modes ? FindKeyword(call, kRoundingMode) : nullptr;
  if (mode != nullptr && mode->As<None>() == nullptr) return common;
  switch (op.ufunc->promotion) {
    case Promotion::kUndeclared:
      return std::nullopt;
    case Promotion::kDefault:
      return common;
    case Promotion::kIntToFloat:
      if (conditions::CategoryByName(*common) >= Category::kFloating) return common;
      return op.rule != nullptr ? op.rule->to_floating(*common) : Dtype::kF32;
    case Promotion::kAlwaysBool:
      return Dtype::kBool;
    case Promotion::kToComplex:
      if (conditions::CategoryByName(*common) != Category::kFloating || common == Dtype::kBF16)
        return std::nullopt;
      return conditions::ComplexWithParts(*common);
    case Promotion::kToDouble:
      return conditions::CategoryByName(*common) == Category::kComplex ? Dtype::kC128 : Dtype::kF64;
  }
  return std::nullopt;
}

const Tensor* WrittenTarget(const Case& call) {
  static const Symbol kOut("out");
  const Value* target =
      IsInplaceName(call.op.view()) ? &call.args[0].value : FindKeyword(call, kOut);
  return target != nullptr ? target->As<Tensor>() : nullptr;
}

}  // namespace

bool BreaksPromotion(const Op& op, const Case& call, const Outcome& outcome) {
  const Tensor* result =
      outcome.outputs.size() == 1 ? outcome.outputs[0].value.As<Tensor>() : nullptr;
  if (result == nullptr) return false;
  const std::optional<Dtype> ruled = RuledDtype(op, call);
  if (!ruled) return false;
  const Tensor* target = WrittenTarget(call);
  if (target == nullptr) return result->dtype != *ruled;
  return result->dtype != target->dtype ||
         conditions::CategoryByName(target->dtype) < conditions::CategoryByName(*ruled);
}

std::string DescribePromotion(const Op& op, const Case& call) {
  const std::optional<Dtype> ruled = RuledDtype(op, call);
  if (!ruled) return "";
  std::string rule =
      absl::StrCat(op.rule != nullptr ? "both sides break the rule of " + op.rule->name + ", which"
                                      : "both sides break the op's promotion rule, which",
                   " gives ", Name(*ruled));
  const Tensor* target = WrittenTarget(call);
  if (target == nullptr) return rule;
  const bool holds =
      conditions::CategoryByName(target->dtype) >= conditions::CategoryByName(*ruled);
  return absl::StrCat(rule, holds ? ", stored as the target's " : ", which cannot be cast to ",
                      Name(target->dtype));
}

}  // namespace metagate
