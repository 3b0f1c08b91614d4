#ifndef METAGATE_CORE_DTYPE_H_
#define METAGATE_CORE_DTYPE_H_

#include <array>
#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace metagate {

// The set is open: values past kC128 are made by OtherDtype and mean something only in this
// process.
enum class Dtype : uint32_t {
  kBool,
  kU8,
  kI8,
  kI16,
  kI32,
  kI64,
  kF16,
  kBF16,
  kF32,
  kF64,
  kC32,
  kC64,
  kC128
};

inline constexpr std::array kStandardDtypes = {
    Dtype::kBool, Dtype::kU8,  Dtype::kI8,  Dtype::kI16, Dtype::kI32, Dtype::kI64, Dtype::kF16,
    Dtype::kBF16, Dtype::kF32, Dtype::kF64, Dtype::kC32, Dtype::kC64, Dtype::kC128};

enum class Category : uint8_t { kBool, kInteger, kFloating, kComplex, kOther };

constexpr bool IsStandard(Dtype dtype) { return dtype <= Dtype::kC128; }

constexpr Category CategoryOf(Dtype dtype) {
  if (dtype == Dtype::kBool) return Category::kBool;
  if (dtype <= Dtype::kI64) return Category::kInteger;
  if (dtype <= Dtype::kF64) return Category::kFloating;
  return IsStandard(dtype) ? Category::kComplex : Category::kOther;
}

// Bytes of one element. A dtype outside the standard 13 counts as 8, an upper bound for limits.
constexpr int ElementSize(Dtype dtype) {
  constexpr std::array kSizes = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8, 4, 8, 16};
  return IsStandard(dtype) ? kSizes[static_cast<int>(dtype)] : 8;
}

absl::string_view Name(Dtype dtype);
absl::string_view LongName(Dtype dtype);  // "float32"

// What users may write before the name of a dtype or an op.
inline constexpr absl::string_view kLibraryPrefix = "torch.";

// One of the standard 13 by any usual spelling, in any letter case: f32, float32, torch.float.
std::optional<Dtype> FindStandardDtype(absl::string_view name);

// The dtype that a subject calls `name`, such as "float8_e4m3fn".
Dtype OtherDtype(absl::string_view name);

// In an outcome, the dtype of `?[2,3]`.
Dtype UnknownDtype();

}  // namespace metagate

#endif  // METAGATE_CORE_DTYPE_H_
