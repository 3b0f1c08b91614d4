#include "metagate/meta/rules.h"

namespace metagate::meta {
namespace {

using enum Promotion;

constexpr DtypeSet kAny = DtypeSet::Everything();
constexpr int kTargets = kInplace | kOut;  // What a row takes unless it says otherwise.
constexpr int kScalars = kScalarLhs | kScalarRhs | kScalarLhsWithOut;
constexpr int kOperator = kTargets | kScalars | kTwoScalars;

// What a row can say of CUDA. docs/quirks.md has each.
constexpr DtypeSet kInexact = kFloating | kWideComplex | DtypeSet{Dtype::kC32};
constexpr CudaRules kOneDevice = {.host_scalars = kNoHostScalar};
constexpr CudaRules kAllocatesLikeLhs = {.host_scalars = kHostRhs | kHostWithOut};
constexpr CudaRules kTargetsKernel = {.targets_kernel = true};

constexpr OpRow Special(absl::string_view name, DtypeSet dtypes = kF32OrF64) {
  return {.name = name, .promotion = kIntToFloat, .computes_in = dtypes, .takes = kOut | kScalars};
}

// clang-format off
constexpr OpRow kOpRows[] = {
    // Arithmetic.
    {.name = "add", .promotion = kDefault, .computes_in = kBool | kNumeric,
     .takes = kOperator | kAlpha, .infer = Add},
    {.name = "sub", .promotion = kDefault, .computes_in = kNumeric, .takes = kOperator | kAlpha,
     .check = RejectBoolOperands, .infer = Subtract},
    {.name = "rsub", .promotion = kDefault, .computes_in = kNumeric, .takes = kScalarRhs | kAlpha,
     .check = RejectBoolOperands, .infer = SubtractSwapped},
    {.name = "mul", .promotion = kDefault, .computes_in = kBool | kNumeric, .takes = kOperator},
    {.name = "div", .promotion = kIntToFloat, .computes_in = kFloating | kWideComplex,
     .takes = kOperator | kRoundingMode, .infer = Divide, .cuda = {.computes_in = kInexact}},
    {.name = "floor_divide", .promotion = kDefault, .computes_in = kReal, .takes = kOperator,
     .infer = DivideRounding},
    {.name = "remainder", .promotion = kDefault, .computes_in = kReal,
     .takes = kTargets | kScalarLhs | kScalarRhs, .infer = DivideRounding},
    {.name = "fmod", .promotion = kDefault, .computes_in = kReal, .takes = kTargets | kScalarRhs,
     .infer = DivideRounding},
    {.name = "pow", .promotion = kDefault, .computes_in = kReal | kWideComplex,
     .takes = kTargets | kScalars, .infer = Power, .cuda = {.computes_in = kNumeric}},
    {.name = "float_power", .promotion = kToDouble, .computes_in = kNumeric,
     .takes = kTargets | kScalars, .infer = FloatPower},
    {.name = "ldexp", .promotion = kUndeclared, .computes_in = kNumeric,
     .infer = Ldexp},

    // Floating-point functions.
    {.name = "atan2", .promotion = kIntToFloat, .computes_in = kFloating},
    {.name = "copysign", .promotion = kIntToFloat, .computes_in = kFloating,
     .takes = kTargets | kScalarRhs},
    {.name = "hypot", .promotion = kDefault, .computes_in = kFloating},
    {.name = "igamma", .promotion = kDefault, .computes_in = kFloating,
     .cuda = {.computes_in = kF32OrF64, .host_scalars = kNoHostScalar}},
    {.name = "igammac", .promotion = kDefault, .computes_in = kFloating,
     .cuda = {.computes_in = kF32OrF64, .host_scalars = kNoHostScalar}},
    {.name = "nextafter", .promotion = kDefault, .computes_in = kFloating, .cuda = kOneDevice},
    {.name = "logaddexp", .promotion = kDefault, .computes_in = kFloating | kWideComplex,
     .takes = kOut,
     .cuda = {.computes_in = kInexact, .host_scalars = kNoHostScalar, .targets_kernel = true}},
    {.name = "logaddexp2", .promotion = kDefault, .computes_in = kFloating, .takes = kOut,
     .cuda = {.host_scalars = kNoHostScalar, .targets_kernel = true}},
    {.name = "xlogy", .promotion = kIntToFloat, .computes_in = kFloating,
     .takes = kTargets | kScalars},
    {.name = "complex", .promotion = kToComplex, .computes_in = kFloating, .takes = kOut,
     .check = RequireComplexParts, .cuda = kOneDevice},
    {.name = "polar", .promotion = kToComplex, .computes_in = kFloating, .takes = kOut,
     .check = RequireComplexParts, .cuda = kOneDevice},

    // Selection.
    {.name = "maximum", .promotion = kDefault, .computes_in = kBool | kReal, .takes = kOut,
     .check = NoKernelForComplexOperands},
    {.name = "minimum", .promotion = kDefault, .computes_in = kBool | kReal, .takes = kOut,
     .check = NoKernelForComplexOperands},
    {.name = "fmax", .promotion = kDefault, .computes_in = kBool | kReal, .takes = kOut,
     .check = NoKernelForComplexOperands},
    {.name = "fmin", .promotion = kDefault, .computes_in = kBool | kReal, .takes = kOut,
     .check = NoKernelForComplexOperands},
    {.name = "clamp_min", .promotion = kDefault, .computes_in = kBool | kReal,
     .takes = kTargets | kScalarRhs, .infer = Clamp, .cuda = {.host_scalars = kHostWithOut}},
    {.name = "clamp_max", .promotion = kDefault, .computes_in = kBool | kReal,
     .takes = kTargets | kScalarRhs, .infer = Clamp, .cuda = {.host_scalars = kHostWithOut}},
    {.name = "heaviside", .promotion = kDefault, .computes_in = kBool | kReal,
     .check = RequireOneRealDtype},

    // Comparison and logic.
    {.name = "eq", .promotion = kAlwaysBool, .computes_in = kAny, .takes = kTargets | kScalarRhs},
    {.name = "ne", .promotion = kAlwaysBool, .computes_in = kAny, .takes = kTargets | kScalarRhs},
    {.name = "lt", .promotion = kAlwaysBool, .computes_in = kBool | kReal,
     .takes = kTargets | kScalarRhs},
    {.name = "le", .promotion = kAlwaysBool, .computes_in = kBool | kReal,
     .takes = kTargets | kScalarRhs},
    {.name = "gt", .promotion = kAlwaysBool, .computes_in = kBool | kReal,
     .takes = kTargets | kScalarRhs},
    {.name = "ge", .promotion = kAlwaysBool, .computes_in = kBool | kReal,
     .takes = kTargets | kScalarRhs},
    {.name = "isclose", .promotion = kAlwaysBool, .computes_in = kAny, .takes = kTolerances,
     .check = RequireSameDtype},
    {.name = "logical_and", .promotion = kAlwaysBool, .computes_in = kBool | kReal | kWideComplex,
     .check = RefuseHostScalarIfComplex, .cuda = kAllocatesLikeLhs},
    {.name = "logical_or", .promotion = kAlwaysBool, .computes_in = kBool | kReal | kWideComplex,
     .check = RefuseHostScalarIfComplex, .cuda = kAllocatesLikeLhs},
    {.name = "logical_xor", .promotion = kAlwaysBool, .computes_in = kBool | kReal | kWideComplex,
     .check = RefuseHostScalarIfComplex, .cuda = kAllocatesLikeLhs},

    // Integers.
    {.name = "bitwise_and", .promotion = kDefault, .computes_in = kBool | kInteger,
     .takes = kTargets | kScalarLhs | kScalarRhs, .cuda = kTargetsKernel},
    {.name = "bitwise_or", .promotion = kDefault, .computes_in = kBool | kInteger,
     .takes = kTargets | kScalarLhs | kScalarRhs, .cuda = kTargetsKernel},
    {.name = "bitwise_xor", .promotion = kDefault, .computes_in = kBool | kInteger,
     .takes = kTargets | kScalarLhs | kScalarRhs, .cuda = kTargetsKernel},
    {.name = "bitwise_left_shift", .promotion = kDefault, .computes_in = kInteger,
     .takes = kTargets | kScalarLhs | kScalarRhs, .cuda = kTargetsKernel},
    {.name = "bitwise_right_shift", .promotion = kDefault, .computes_in = kInteger,
     .takes = kTargets | kScalarLhs | kScalarRhs, .cuda = kTargetsKernel},
    {.name = "gcd", .promotion = kDefault, .computes_in = kInteger, .cuda = kOneDevice},
    {.name = "lcm", .promotion = kDefault, .computes_in = kInteger, .cuda = kOneDevice},

    // torch.special.
    Special("special.xlog1py", kFloating),
    Special("special.zeta"),
    Special("special.hermite_polynomial_h"),
    Special("special.hermite_polynomial_he"),
    Special("special.laguerre_polynomial_l"),
    Special("special.legendre_polynomial_p"),
    Special("special.chebyshev_polynomial_t"),
    Special("special.chebyshev_polynomial_u"),
    Special("special.chebyshev_polynomial_v"),
    Special("special.chebyshev_polynomial_w"),
    Special("special.shifted_chebyshev_polynomial_t"),
    Special("special.shifted_chebyshev_polynomial_u"),
    Special("special.shifted_chebyshev_polynomial_v"),
    Special("special.shifted_chebyshev_polynomial_w"),
};
// clang-format on

}  // namespace

absl::Span<const OpRow> OpRows() { return kOpRows; }

}  // namespace metagate::meta
