#include "metagate/conditions/promotion.h"

#include <algorithm>

#include "absl/strings/match.h"

namespace metagate::conditions {

Category CategoryByName(Dtype dtype) {
  if (IsStandard(dtype)) return CategoryOf(dtype);
  const absl::string_view name = Name(dtype);
  if (absl::StartsWith(name, "int") || absl::StartsWith(name, "uint")) return Category::kInteger;
  if (absl::StrContains(name, "complex")) return Category::kComplex;
  return absl::StrContains(name, "float") ? Category::kFloating : Category::kOther;
}

Dtype DtypeOfOperand(const Value& value) {
  if (const auto* tensor = value.As<Tensor>()) return tensor->dtype;
  if (value.As<bool>() != nullptr) return Dtype::kBool;
  if (value.As<int64_t>() != nullptr) return Dtype::kI64;
  return value.As<double>() != nullptr ? Dtype::kF32 : Dtype::kC64;
}

Dtype ComplexWithParts(Dtype part) {
  static const Dtype kOfBF16 = OtherDtype("bcomplex32");
  if (part == Dtype::kF16 || part == Dtype::kBF16)
    return part == Dtype::kF16 ? Dtype::kC32 : kOfBF16;
  return part == Dtype::kF64 ? Dtype::kC128 : Dtype::kC64;
}

static Dtype Join(Dtype a, Dtype b) {
  if (a > b) std::swap(a, b);
  if (a == Dtype::kU8 && b == Dtype::kI8) return Dtype::kI16;
  if (a == Dtype::kF16 && b == Dtype::kBF16) return Dtype::kF32;
  if (CategoryOf(a) == Category::kFloating && CategoryOf(b) == Category::kComplex) {
    return std::max(a == Dtype::kBF16 ? Dtype::kC64 : ComplexWithParts(a), b);
  }
  return b;
}

std::optional<Dtype> CommonDtype(Operands operands, bool by_priority) {
  Category highest = Category::kBool;
  for (const Value* operand : operands) {
    highest = std::max(highest, CategoryByName(DtypeOfOperand(*operand)));
  }
  std::optional<Dtype> levels[3];
  for (const Value* operand : operands) {
    const Dtype dtype = DtypeOfOperand(*operand);
    if (!IsStandard(dtype)) {
      // It gives way to a higher category and wins over a lower one, but mixes with none of its
      // own.
      if (CategoryByName(dtype) < highest) continue;
      const bool alone = std::ranges::all_of(operands, [&](const Value* other) {
        const Dtype own = DtypeOfOperand(*other);
        return IsScalar(*other) || own == dtype || CategoryByName(own) < highest;
      });
      return alone ? std::optional(dtype) : std::nullopt;
    }
    const auto* tensor = operand->As<Tensor>();
    auto& level = levels[tensor == nullptr ? 2 : (by_priority && tensor->rank() == 0 ? 1 : 0)];
    level = Join(level.value_or(dtype), dtype);
  }
  std::optional<Dtype> common;
  for (const std::optional<Dtype>& level : levels) {
    if (!level || (common && CategoryOf(*level) <= CategoryByName(*common))) continue;
    common = common && CategoryByName(*common) == Category::kFloating ? ComplexWithParts(*common)
                                                                      : *level;
  }
  return common;
}

std::optional<Dtype> CommonDtype(const PromotionRule* rule, Operands operands) {
  if (rule == nullptr) return CommonDtype(operands);
  if (operands.empty()) return std::nullopt;
  Value common = *operands[0];
  for (const Value* operand : operands.subspan(1)) {
    const std::optional<Dtype> dtype = rule->common(common, *operand);
    if (!dtype) return std::nullopt;
    common = MakeTensor(*dtype, {1});
  }
  return DtypeOfOperand(common);
}

std::optional<Dtype> StandardCommonDtype(const Value& a, const Value& b) {
  const auto is_ruled = [](const Value& x) {
    return IsScalar(x) || IsStandard(x.As<Tensor>()->dtype);
  };
  if (!is_ruled(a) || !is_ruled(b)) return std::nullopt;
  const std::optional<Dtype> common = CommonDtype({&a, &b});
  return common && IsStandard(*common) ? common : std::nullopt;
}

}  // namespace metagate::conditions
