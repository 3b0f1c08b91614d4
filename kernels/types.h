#ifndef METAGATE_KERNELS_TYPES_H_
#define METAGATE_KERNELS_TYPES_H_

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

// Marks code that runs on the host and in CUDA kernels. The second form is for large functions that
// every kernel calls: one shared copy keeps the build short.
#ifdef __CUDACC__
#define METAGATE_SHARED __host__ __device__ inline
#define METAGATE_SHARED_OUTLINED __host__ __device__ __noinline__ inline
#else
#define METAGATE_SHARED inline
#define METAGATE_SHARED_OUTLINED [[gnu::noinline]] inline
#endif

// The C++ types of tensor elements, and the conversions among them.
namespace metagate::kernels {

template <typename To, typename From>
METAGATE_SHARED To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// A 16-bit binary floating-point number with IEEE 754's rules, `kDigits` significant bits among
// them. It is only stored; arithmetic is done in double.
template <int kDigits>
struct Float16 {
  static constexpr int kFractionBits = kDigits - 1;
  static constexpr int kBias = (1 << (15 - kDigits)) - 1;
  static constexpr uint16_t kSign = 0x8000;
  static constexpr uint16_t kInfinity = (2 * kBias + 1) << kFractionBits;
  static constexpr int kDropped = 52 - kFractionBits;  // Of a double's fraction.

  // Rounds to the nearest, and a tie to even.
  METAGATE_SHARED static Float16 From(double value) {
    const auto wide = BitCast<uint64_t>(value);
    const auto sign = static_cast<uint16_t>((wide >> 48) & kSign);
    if (std::isnan(value)) return {static_cast<uint16_t>(sign | 0x7fff)};
    const int exponent = static_cast<int>((wide >> 52) & 0x7ff) - 1023 + kBias;
    if (exponent > 2 * kBias) return {static_cast<uint16_t>(sign | kInfinity)};
    if (exponent < -kFractionBits) return {sign};

    const uint64_t significand = (wide & ((uint64_t{1} << 52) - 1)) | (uint64_t{1} << 52);
    const int shift = kDropped + (exponent < 1 ? 1 - exponent : 0);
    const uint64_t odd = (significand >> shift) & 1;
    const uint64_t rounded = (significand + (uint64_t{1} << (shift - 1)) - 1 + odd) >> shift;
    // The leading bit, and any carry out of the fraction, add to the exponent.
    const int below = exponent < 1 ? 0 : (exponent - 1) << kFractionBits;
    return {static_cast<uint16_t>(sign | (below + rounded))};
  }

  METAGATE_SHARED double ToDouble() const {
    const uint64_t magnitude = bits & ~kSign;
    double value = 0;
    if (magnitude >= kInfinity) {
      value = magnitude == kInfinity ? HUGE_VAL : NAN;
    } else if (magnitude >> kFractionBits == 0) {
      const uint64_t smallest = uint64_t{1024 - kBias - kFractionBits} << 52;
      value = static_cast<double>(magnitude) * BitCast<double>(smallest);
    } else {
      value = BitCast<double>((magnitude << kDropped) + (uint64_t{1023 - kBias} << 52));
    }
    return (bits & kSign) != 0 ? -value : value;
  }

  uint16_t bits;
};

using Half = Float16<11>;
using BFloat16 = Float16<8>;

template <typename Part>
struct ComplexOf {
  Part re;
  Part im;
};

using Complex = ComplexOf<double>;

template <typename T>
inline constexpr bool kIsComplex = false;
template <typename Part>
inline constexpr bool kIsComplex<ComplexOf<Part>> = true;

template <typename T>
inline constexpr bool kIsFloat16 = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

// The first 13 are in the order of Dtype. kBC32, a pair of bf16, arises only as a result.
enum class Type : uint8_t {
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
  kC128,
  kBC32
};
inline constexpr int kTypeCount = 14;

// Calls `visit` with a zero of the type's C++ type.
template <typename Visit>
METAGATE_SHARED constexpr auto VisitType(Type type, Visit visit) {
  // clang-format off
  switch (type) {  // NOLINTBEGIN(bugprone-branch-clone): the arguments differ in type.
    case Type::kBool: return visit(bool{});
    case Type::kU8:   return visit(uint8_t{});
    case Type::kI8:   return visit(int8_t{});
    case Type::kI16:  return visit(int16_t{});
    case Type::kI32:  return visit(int32_t{});
    case Type::kI64:  return visit(int64_t{});
    case Type::kF16:  return visit(Half{});
    case Type::kBF16: return visit(BFloat16{});
    case Type::kF32:  return visit(float{});
    case Type::kF64:  return visit(double{});
    case Type::kC32:  return visit(ComplexOf<Half>{});
    case Type::kC64:  return visit(ComplexOf<float>{});
    case Type::kBC32: return visit(ComplexOf<BFloat16>{});
    default:          return visit(Complex{});
  }  // NOLINTEND(bugprone-branch-clone)
  // clang-format on
}

// A cast that is defined for every value. Integers wrap, a float saturates on its way to an
// integer (NaN gives 0), and a complex number loses its imaginary part on its way to a real one.
template <typename To, typename From>
METAGATE_SHARED To Convert(From from) {
  if constexpr (std::is_same_v<To, From>) {
    return from;
  } else if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return {Convert<decltype(To::re)>(from.re), Convert<decltype(To::im)>(from.im)};
  } else if constexpr (kIsComplex<To>) {
    return {Convert<decltype(To::re)>(from), {}};
  } else if constexpr (kIsComplex<From> && std::is_same_v<To, bool>) {
    return Convert<bool>(from.re) || Convert<bool>(from.im);
  } else if constexpr (kIsComplex<From>) {
    return Convert<To>(from.re);
  } else if constexpr (kIsFloat16<From>) {
    return Convert<To>(from.ToDouble());
  } else if constexpr (kIsFloat16<To>) {
    return To::From(static_cast<double>(from));
  } else if constexpr (std::is_same_v<To, bool>) {
    return from != 0;
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    if (std::fabs(from) < 0x1p63) return static_cast<To>(static_cast<int64_t>(from));
    return static_cast<To>(std::isnan(from) ? 0 : from < 0 ? INT64_MIN : INT64_MAX);
  } else {
    return static_cast<To>(from);  // NOLINT(bugprone-signed-char-misuse): int8_t is a number.
  }
}

// Kernels compute in three types: int64_t, double and Complex. Each holds every value of the
// element types of its kind. The next three functions take one of them as `Wide`.

// The nearest value that `type` has.
template <typename Wide>
METAGATE_SHARED_OUTLINED Wide Narrow(Wide value, Type type) {
  return VisitType(type, [=](auto zero) { return Convert<Wide>(Convert<decltype(zero)>(value)); });
}

template <typename Wide>
METAGATE_SHARED_OUTLINED Wide Load(const void* address, Type type) {
  return VisitType(type, [=](auto element) {
    // Any byte is read as a bool, although C++ allows only two.
    std::conditional_t<std::is_same_v<decltype(element), bool>, uint8_t, decltype(element)> stored;
    std::memcpy(&stored, address, sizeof stored);
    return Convert<Wide>(Convert<decltype(element)>(stored));
  });
}

template <typename Wide>
METAGATE_SHARED_OUTLINED void Store(Wide value, void* address, Type type) {
  VisitType(type, [=](auto zero) {
    const auto element = Convert<decltype(zero)>(value);
    std::memcpy(address, &element, sizeof element);
  });
}

}  // namespace metagate::kernels

#endif  // METAGATE_KERNELS_TYPES_H_
