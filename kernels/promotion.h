#ifndef METAGATE_KERNELS_PROMOTION_H_
#define METAGATE_KERNELS_PROMOTION_H_

#include <array>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "metagate/kernels/types.h"

// Type promotion, worked out from what the C++ types can hold.
namespace metagate::kernels {

enum class Kind : uint8_t { kTruth, kWhole, kReal, kComplex };

// The limits of a C++ type; of its parts, if it is complex.
struct Limits {
  Kind kind;
  int bytes;  // Of the whole element.
  int digits;
  int max_exponent;
  bool is_signed;
};

template <typename T>
constexpr Limits LimitsOf(T zero) {
  if constexpr (kIsComplex<T>) {
    const Limits part = LimitsOf(zero.re);
    return {Kind::kComplex, sizeof(T), part.digits, part.max_exponent, true};
  } else if constexpr (kIsFloat16<T>) {
    return {Kind::kReal, sizeof(T), T::kFractionBits + 1, T::kBias + 1, true};
  } else {
    using Traits = std::numeric_limits<T>;
    const Kind exact = std::is_same_v<T, bool> ? Kind::kTruth : Kind::kWhole;
    return {Traits::is_integer ? exact : Kind::kReal, sizeof(T), Traits::digits,
            Traits::max_exponent, Traits::is_signed};
  }
}

// By Type.
extern const std::array<Limits, kTypeCount> kLimits;

inline Kind KindOf(Type type) { return kLimits[static_cast<int>(type)].kind; }
inline int SizeOf(Type type) { return kLimits[static_cast<int>(type)].bytes; }
inline bool IsExact(Type type) { return KindOf(type) <= Kind::kWhole; }

// How much say an operand has in the common type.
enum class Weight : uint8_t { kPythonScalar, kZeroDim, kRanked };

// The type that two operands are cast to. A Python scalar counts as bool, i64, f32 or c64.
Type CommonType(Type a, Weight a_weight, Type b, Weight b_weight);

// The complex type whose parts have this real type.
Type ComplexType(Type part);

// Whether a number that is handed to a kernel as a parameter lies within the type's range.
bool Fits(int64_t value, Type type);
bool Fits(Complex value, Type type);

}  // namespace metagate::kernels

#endif  // METAGATE_KERNELS_PROMOTION_H_
