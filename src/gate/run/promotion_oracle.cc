#include "metagate/gate/run/promotion_oracle.h"

#include "absl/strings/str_cat.h"
#include "metagate/conditions/promotion.h"

namespace metagate {
namespace {

// The rule is silent on two scalars, and on dtypes outside the standard 13.
std::optional<Dtype> RuledCommonDtype(const Value& lhs, const Value& rhs) {
  const auto is_ruled = [](const Value& operand) {
    return IsScalar(operand) || (operand.As<Tensor>() && IsStandard(operand.As<Tensor>()->dtype));
  };
  if (!is_ruled(lhs) || !is_ruled(rhs) || (IsScalar(lhs) && IsScalar(rhs))) return std::nullopt;
  const std::optional<Dtype> common = conditions::CommonDtype({&lhs, &rhs});
  return IsStandard(*common) ? common : std::nullopt;
}

std::optional<Dtype> RuledDtype(const Ufunc& ufunc, const Case& call) {
  static const Symbol kRoundingMode("rounding_mode");
  if (call.args.size() < 2 || !call.args[1].keyword.empty()) return std::nullopt;
  const std::optional<Dtype> common = RuledCommonDtype(call.args[0].value, call.args[1].value);
  if (!common) return std::nullopt;
  const Value* mode = ufunc.rounding_modes ? FindKeyword(call, kRoundingMode) : nullptr;
  if (mode != nullptr && mode->As<None>() == nullptr) return common;
  switch (ufunc.promotion) {
    case Promotion::kUndeclared:
      return std::nullopt;
    case Promotion::kDefault:
      return common;
    case Promotion::kIntToFloat:
      return CategoryOf(*common) < Category::kFloating ? Dtype::kF32 : *common;
    case Promotion::kAlwaysBool:
      return Dtype::kBool;
    case Promotion::kToComplex:
      if (CategoryOf(*common) != Category::kFloating || common == Dtype::kBF16) return std::nullopt;
      return conditions::ComplexWithParts(*common);
    case Promotion::kToDouble:
      return CategoryOf(*common) == Category::kComplex ? Dtype::kC128 : Dtype::kF64;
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

bool BreaksPromotion(const Ufunc& ufunc, const Case& call, const Outcome& outcome) {
  const Tensor* result =
      outcome.outputs.size() == 1 ? outcome.outputs[0].value.As<Tensor>() : nullptr;
  if (result == nullptr) return false;
  const std::optional<Dtype> ruled = RuledDtype(ufunc, call);
  if (!ruled) return false;
  const Tensor* target = WrittenTarget(call);
  if (target == nullptr) return result->dtype != *ruled;
  return result->dtype != target->dtype || CategoryOf(target->dtype) < CategoryOf(*ruled);
}

std::string DescribePromotion(const Ufunc& ufunc, const Case& call) {
  const std::optional<Dtype> ruled = RuledDtype(ufunc, call);
  if (!ruled) return "";
  std::string rule = absl::StrCat("the op's promotion rule gives ", Name(*ruled));
  const Tensor* target = WrittenTarget(call);
  if (target == nullptr) return rule;
  const bool holds = CategoryOf(target->dtype) >= CategoryOf(*ruled);
  return absl::StrCat(rule, holds ? ", stored as the target's " : ", which cannot be cast to ",
                      Name(target->dtype));
}

}  // namespace metagate
