#ifndef METAGATE_KERNELS_OPS_H_
#define METAGATE_KERNELS_OPS_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "metagate/core/op.h"
#include "metagate/kernels/functors/arithmetic.h"
#include "metagate/kernels/functors/logic.h"
#include "metagate/kernels/functors/special.h"
#include "metagate/kernels/kernel_call.h"

// The table of ops. The CPU, the GPU and the emulator all build their kernels from it.
// The values differ from PyTorch's on purpose in four places. An integer division or `lcm` that
// overflows wraps around. Complex `x ** 0`, `x ** 1` and `1 ** x` at 0 or infinity, `ldexp(0, n)`
// for a huge integer `n`, and `zeta` at infinity give the limit and not NaN. A polynomial of degree
// over 65,536 is NaN. A Hermite polynomial of high degree follows the recurrence and is not NaN.
namespace metagate::kernels {

inline constexpr TypeSet kBool = Only(Type::kBool);
inline constexpr TypeSet kIntegers =
    Only(Type::kU8) | Only(Type::kI8) | Only(Type::kI16) | Only(Type::kI32) | Only(Type::kI64);
inline constexpr TypeSet kWideFloats = Only(Type::kF32) | Only(Type::kF64);
inline constexpr TypeSet kFloats = Only(Type::kF16) | Only(Type::kBF16) | kWideFloats;
inline constexpr TypeSet kComplexParts = Only(Type::kF16) | kWideFloats;
inline constexpr TypeSet kWideComplex = Only(Type::kC64) | Only(Type::kC128);
inline constexpr TypeSet kComplex = Only(Type::kC32) | kWideComplex;
inline constexpr TypeSet kOrdered = kBool | kIntegers | kFloats;
inline constexpr TypeSet kAll = kOrdered | kComplex;

// The ways to call an op, beyond op(tensor, tensor).
enum Form : uint32_t {
  kInplace = 1 << 0,
  kOut = 1 << 1,
  kAlpha = 1 << 2,
  kTolerances = 1 << 3,  // rtol=, atol= and equal_nan=.
  kScalarRhs = 1 << 4,
  kScalarLhs = 1 << 5,
  kScalarLhsWithOut = 1 << 6,
  kTwoScalars = 1 << 7,
  kEitherScalar = kScalarRhs | kScalarLhs | kScalarLhsWithOut,
  kAnyScalars = kEitherScalar | kTwoScalars,
};

// The ways in which an op's CUDA kernel departs from the usual.
enum OnCuda : uint32_t {
  // Where a 0-dim CPU operand is refused.
  kRefusesHostLhs = 1 << 0,
  kRefusesHostRhs = 1 << 1,
  kRefusesHostWithOut = 1 << 2,  // With out=, this alone counts.
  kRefusesHost = kRefusesHostLhs | kRefusesHostRhs | kRefusesHostWithOut,
  kInTargetType = 1 << 3,  // The kernel is that of the target's type.
};

struct OpSpec {
  const char* name;
  const char* rounding_mode = nullptr;  // A row with one follows the op's row without.
  Promotion promotion = Promotion::kDefault;
  uint32_t forms = 0;
  Rule rule = nullptr;
  uint32_t cuda = 0;
};

// A functor, and the types that it computes on once the operands are promoted.
template <typename Functor, TypeSet kCpuTypes, TypeSet kCudaTypes = kCpuTypes>
struct Kernel {};

constexpr OpSpec Comparison(const char* name) {
  return {.name = name, .promotion = Promotion::kAlwaysBool, .forms = kInplace | kOut | kScalarRhs};
}

constexpr OpSpec Logical(const char* name) {
  return {.name = name,
          .promotion = Promotion::kAlwaysBool,
          .forms = kInplace | kOut,
          .rule = LogicalRule,
          .cuda = kRefusesHostLhs};
}

constexpr OpSpec Bitwise(const char* name) {
  return {.name = name, .forms = kInplace | kOut | kScalarRhs | kScalarLhs, .cuda = kInTargetType};
}

constexpr OpSpec Special(const char* name) {
  return {.name = name, .promotion = Promotion::kIntToFloat, .forms = kOut | kEitherScalar};
}

template <typename Row>
void ForEachOp(Row&& row) {
  using enum Promotion;
  // clang-format off
  row(Kernel<Add, kAll>(),
      {.name = "add", .forms = kInplace | kOut | kAnyScalars | kAlpha, .rule = AddRule});
  row(Kernel<Subtract, kAll>(),
      {.name = "sub", .forms = kInplace | kOut | kAnyScalars | kAlpha, .rule = SubtractRule});
  row(Kernel<Subtract, kAll>(),
      {.name = "rsub", .forms = kScalarRhs | kAlpha, .rule = ReversedSubtractRule});
  row(Kernel<Multiply, kAll>(), {.name = "mul", .forms = kInplace | kOut | kAnyScalars});
  row(Kernel<Divide, kFloats | kWideComplex, kFloats | kComplex>(),
      {.name = "div", .promotion = kIntToFloat, .forms = kInplace | kOut | kAnyScalars});
  row(Kernel<TruncDivide, kIntegers | kFloats>(),
      {.name = "div", .rounding_mode = "trunc", .forms = kInplace | kOut | kAnyScalars});
  row(Kernel<FloorDivide, kIntegers | kFloats>(),
      {.name = "div", .rounding_mode = "floor", .forms = kInplace | kOut | kAnyScalars});
  row(Kernel<FloorDivide, kIntegers | kFloats>(),
      {.name = "floor_divide", .forms = kInplace | kOut | kAnyScalars});
  row(Kernel<Remainder, kIntegers | kFloats>(),
      {.name = "remainder", .forms = kInplace | kOut | kScalarRhs | kScalarLhs});
  row(Kernel<Fmod, kIntegers | kFloats>(), {.name = "fmod", .forms = kInplace | kOut | kScalarRhs});
  row(Kernel<Power, kIntegers | kFloats | kWideComplex, kIntegers | kFloats | kComplex>(),
      {.name = "pow", .forms = kInplace | kOut | kEitherScalar, .rule = PowerRule});
  row(Kernel<Power, kFloats | kWideComplex>(),
      {.name = "float_power", .promotion = kToDouble, .forms = kInplace | kOut | kEitherScalar,
       .rule = FloatPowerRule});
  row(Kernel<Ldexp, kFloats | kComplex>(),
      {.name = "ldexp", .promotion = kIntToFloat, .forms = kInplace | kOut, .rule = LdexpRule});
  row(Kernel<Gcd, kIntegers>(), {.name = "gcd", .forms = kInplace | kOut, .cuda = kRefusesHost});
  row(Kernel<Lcm, kIntegers>(), {.name = "lcm", .forms = kInplace | kOut, .cuda = kRefusesHost});
  row(Kernel<Atan2, kFloats>(),
      {.name = "atan2", .promotion = kIntToFloat, .forms = kInplace | kOut});
  row(Kernel<Hypot, kFloats>(), {.name = "hypot", .forms = kInplace | kOut});
  row(Kernel<CopySign, kFloats>(),
      {.name = "copysign", .promotion = kIntToFloat, .forms = kInplace | kOut | kScalarRhs});
  row(Kernel<NextAfter, kFloats>(),
      {.name = "nextafter", .forms = kInplace | kOut, .cuda = kRefusesHost});
  row(Kernel<MakeComplex, kComplexParts>(),
      {.name = "complex", .promotion = kToComplex, .forms = kOut, .rule = SameDtypeRule,
       .cuda = kRefusesHost});
  row(Kernel<Polar, kComplexParts>(),
      {.name = "polar", .promotion = kToComplex, .forms = kOut, .rule = SameDtypeRule,
       .cuda = kRefusesHost});

  row(Kernel<std::equal_to<>, kAll | Only(Type::kBC32)>(), Comparison("eq"));
  row(Kernel<std::not_equal_to<>, kAll | Only(Type::kBC32)>(), Comparison("ne"));
  row(Kernel<std::less<>, kOrdered>(), Comparison("lt"));
  row(Kernel<std::less_equal<>, kOrdered>(), Comparison("le"));
  row(Kernel<std::greater<>, kOrdered>(), Comparison("gt"));
  row(Kernel<std::greater_equal<>, kOrdered>(), Comparison("ge"));
  row(Kernel<IsClose, kAll>(),
      {.name = "isclose", .promotion = kAlwaysBool, .forms = kTolerances, .rule = IsCloseRule});
  row(Kernel<Maximum, kOrdered>(),
      {.name = "maximum", .forms = kOut, .rule = ExtremumRule});
  row(Kernel<Minimum, kOrdered>(),
      {.name = "minimum", .forms = kOut, .rule = ExtremumRule});
  row(Kernel<Fmax, kOrdered>(),
      {.name = "fmax", .forms = kOut, .rule = ExtremumRule});
  row(Kernel<Fmin, kOrdered>(),
      {.name = "fmin", .forms = kOut, .rule = ExtremumRule});
  row(Kernel<Maximum, kOrdered>(),
      {.name = "clamp_min", .forms = kInplace | kOut | kScalarRhs, .rule = ClampRule,
       .cuda = kRefusesHostLhs | kRefusesHostRhs});
  row(Kernel<Minimum, kOrdered>(),
      {.name = "clamp_max", .forms = kInplace | kOut | kScalarRhs, .rule = ClampRule,
       .cuda = kRefusesHostLhs | kRefusesHostRhs});
  row(Kernel<Heaviside, kOrdered>(),
      {.name = "heaviside", .forms = kInplace | kOut, .rule = SameDtypeRule});
  row(Kernel<OnTruths<std::logical_and<>>, kOrdered | kWideComplex>(), Logical("logical_and"));
  row(Kernel<OnTruths<std::logical_or<>>, kOrdered | kWideComplex>(), Logical("logical_or"));
  row(Kernel<OnTruths<std::not_equal_to<>>, kOrdered | kWideComplex>(), Logical("logical_xor"));
  row(Kernel<std::bit_and<>, kBool | kIntegers>(), Bitwise("bitwise_and"));
  row(Kernel<std::bit_or<>, kBool | kIntegers>(), Bitwise("bitwise_or"));
  row(Kernel<std::bit_xor<>, kBool | kIntegers>(), Bitwise("bitwise_xor"));
  row(Kernel<ShiftLeft, kIntegers>(), Bitwise("bitwise_left_shift"));
  row(Kernel<ShiftRight, kIntegers>(), Bitwise("bitwise_right_shift"));

  row(Kernel<LogAddExp, kFloats | kWideComplex, kFloats | kComplex>(),
      {.name = "logaddexp", .forms = kOut, .cuda = kRefusesHost | kInTargetType});
  row(Kernel<LogAddExp2, kFloats>(),
      {.name = "logaddexp2", .forms = kOut, .cuda = kRefusesHost | kInTargetType});
  row(Kernel<XLogY, kFloats>(),
      {.name = "xlogy", .promotion = kIntToFloat, .forms = kInplace | kOut | kEitherScalar});
  row(Kernel<LowerGamma, kFloats, kWideFloats>(),
      {.name = "igamma", .forms = kInplace | kOut, .cuda = kRefusesHost});
  row(Kernel<UpperGamma, kFloats, kWideFloats>(),
      {.name = "igammac", .forms = kInplace | kOut, .cuda = kRefusesHost});
  row(Kernel<XLog1pY, kFloats>(), Special("special.xlog1py"));
  row(Kernel<Zeta, kWideFloats>(), Special("special.zeta"));
  row(Kernel<ChebyshevT, kWideFloats>(), Special("special.chebyshev_polynomial_t"));
  row(Kernel<ChebyshevU, kWideFloats>(), Special("special.chebyshev_polynomial_u"));
  row(Kernel<ChebyshevV, kWideFloats>(), Special("special.chebyshev_polynomial_v"));
  row(Kernel<ChebyshevW, kWideFloats>(), Special("special.chebyshev_polynomial_w"));
  row(Kernel<Shifted<ChebyshevT>, kWideFloats>(),
      Special("special.shifted_chebyshev_polynomial_t"));
  row(Kernel<Shifted<ChebyshevU>, kWideFloats>(),
      Special("special.shifted_chebyshev_polynomial_u"));
  row(Kernel<Shifted<ChebyshevV>, kWideFloats>(),
      Special("special.shifted_chebyshev_polynomial_v"));
  row(Kernel<Shifted<ChebyshevW>, kWideFloats>(),
      Special("special.shifted_chebyshev_polynomial_w"));
  row(Kernel<HermiteH, kWideFloats>(), Special("special.hermite_polynomial_h"));
  row(Kernel<HermiteHe, kWideFloats>(), Special("special.hermite_polynomial_he"));
  row(Kernel<Laguerre, kWideFloats>(), Special("special.laguerre_polynomial_l"));
  row(Kernel<Legendre, kWideFloats>(), Special("special.legendre_polynomial_p"));
  // clang-format on
}

// A row has up to three kernels: for int64_t, double and Complex.
inline int KernelIndex(int row, Type type) {
  return 3 * row + (IsExact(type) ? 0 : KindOf(type) == Kind::kReal ? 1 : 2);
}

// Collects Backend::Get<Functor, Wide>() for every kernel, by KernelIndex; null where a row has
// none.
template <typename Backend>
struct KernelTable {
  template <typename Functor, TypeSet kCpuTypes, TypeSet kCudaTypes>
  void operator()(Kernel<Functor, kCpuTypes, kCudaTypes> /*kernel*/, const OpSpec& /*spec*/) {
    constexpr TypeSet kTypes = kCpuTypes | kCudaTypes;
    Append<Functor, int64_t, (kTypes & (kBool | kIntegers)) != 0>();
    Append<Functor, double, (kTypes & kFloats) != 0>();
    Append<Functor, Complex, (kTypes & kComplex) != 0>();
  }

  template <typename Functor, typename Wide, bool kExists>
  void Append() {
    if constexpr (kExists) {
      entries.push_back(Backend::template Get<Functor, Wide>());
    } else {
      entries.push_back(nullptr);
    }
  }

  std::vector<typename Backend::Entry> entries;
};

template <typename Backend>
typename Backend::Entry FindKernel(int index) {
  static const auto* const table = [] {
    auto* made = new KernelTable<Backend>;
    ForEachOp(*made);
    return made;
  }();
  return table->entries[index];
}

}  // namespace metagate::kernels

#endif  // METAGATE_KERNELS_OPS_H_
