#include "metagate/gate/promotion_oracle.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace metagate {
namespace {

// What a dtype can represent, in bits. The common dtype of two is the first that covers both.
struct Capacity {
  int magnitude = 0;  // Of an integer, or of a float's exponent.
  int precision = 0;
  bool negative = false;
};

constexpr Capacity kCapacities[] = {{1, 0, false}, {8, 0, false},  {7, 0, true},  {15, 0, true},
                                    {31, 0, true}, {63, 0, true},  {5, 11, true}, {8, 8, true},
                                    {8, 24, true}, {11, 53, true}, {5, 11, true}, {8, 24, true},
                                    {11, 53, true}};

constexpr bool CoversDtype(Dtype big, Dtype small) {
  if (CategoryOf(big) < CategoryOf(small)) return false;
  // Any float will do for any integer, however many digits that loses.
  if (CategoryOf(big) >= Category::kFloating && CategoryOf(small) < Category::kFloating)
    return true;
  const Capacity& b = kCapacities[static_cast<int>(big)];
  const Capacity& s = kCapacities[static_cast<int>(small)];
  return b.magnitude >= s.magnitude && b.precision >= s.precision && b.negative >= s.negative;
}

Dtype SmallestCover(Dtype a, Dtype b) {
  return *std::find_if(kStandardDtypes.begin(), kStandardDtypes.end(),
                       [&](Dtype d) { return CoversDtype(d, a) && CoversDtype(d, b); });
}

std::optional<Dtype> ComplexWithParts(Dtype parts) {
  if (CategoryOf(parts) != Category::kFloating || parts == Dtype::kBF16) return std::nullopt;
  return SmallestCover(parts, Dtype::kC32);
}

struct RankedDtype {
  int priority = 0;  // 2 for a ranked tensor, 1 for a 0-dim one, 0 for a Python scalar.
  Dtype dtype = Dtype::kBool;
};

std::optional<RankedDtype> RankDtype(const Value& operand) {
  if (const auto* tensor = operand.As<Tensor>()) {
    if (!IsStandard(tensor->dtype)) return std::nullopt;
    return RankedDtype{tensor->rank() > 0 ? 2 : 1, tensor->dtype};
  }
  if (operand.As<bool>()) return RankedDtype{0, Dtype::kBool};
  if (operand.As<int64_t>()) return RankedDtype{0, Dtype::kI64};
  if (operand.As<double>()) return RankedDtype{0, Dtype::kF32};
  if (operand.As<std::complex<double>>()) return RankedDtype{0, Dtype::kC64};
  return std::nullopt;
}

std::optional<Dtype> RuledDtype(const Ufunc& ufunc, const Case& call) {
  static const Symbol kRoundingMode("rounding_mode");
  if (call.args.size() < 2 || !call.args[1].keyword.empty()) return std::nullopt;
  const std::optional<Dtype> common = CommonDtype(call.args[0].value, call.args[1].value);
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
      return ComplexWithParts(*common);
    case Promotion::kToDouble:
      return SmallestCover(*common, Dtype::kF64);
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

std::optional<Dtype> CommonDtype(const Value& lhs, const Value& rhs) {
  std::optional<RankedDtype> high = RankDtype(lhs);
  std::optional<RankedDtype> low = RankDtype(rhs);
  if (!high || !low || high->priority + low->priority == 0) return std::nullopt;
  if (high->priority == low->priority) return SmallestCover(high->dtype, low->dtype);
  if (high->priority < low->priority) std::swap(high, low);
  // The lower priority counts only if its category is higher, and a float keeps its width even
  // then.
  if (CategoryOf(low->dtype) <= CategoryOf(high->dtype)) return high->dtype;
  return CategoryOf(high->dtype) == Category::kFloating ? ComplexWithParts(high->dtype)
                                                        : low->dtype;
}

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
