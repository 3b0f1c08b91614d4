#include "metagate/meta/rules.h"

#include <algorithm>
#include <complex>
#include <optional>
#include <utility>

#include "metagate/meta/elementwise.h"

// The ops with rules of their own, as PyTorch 2.14.1 has them.
//
// `add`, `sub`, `rsub`: `alpha` may be an int, or of the computation's category or lower; a bool
// only with bool operands. It must fit the dtype, after negation for `sub` and `rsub`. `rsub` swaps
// its operands before they vote.
//
// `floor_divide`, `remainder`, `fmod`, `div` with a rounding mode: On the CPU's integers, a scalar
// divisor that wraps to 0 (256 in `u8`) is refused, unless the result is empty.
//
// `remainder`, `bitwise_*`: A scalar on the left cannot be combined with `out=`.
//
// `clamp_min`, `clamp_max`, `pow` with a scalar on the right: The tensor is converted on every
// device and is the only input, so the shortcuts apply. The scalar must fit the dtype.
//
// `pow`: An integer to a negative integer power is refused. Exponents 0 and 1, and base 1 (but not
// `True`), need no kernel. With a scalar base the result is row-major. Base 1 fills an `out=` of
// any dtype, so `pow(1.0, f32[5], out=u8[5])` is a `promotion` finding on every side that follows
// PyTorch.
//
// `float_power`: Converts both operands to `f64` or `c128` on every device, then is `pow`.
//
// `ldexp`: A floating `x` with an integer `n` has its own kernel, and the result is laid out like
// `x` if it has that shape. Otherwise it is `x * 2 ** n`, promoted twice; the 2 is a Python float
// for an integer or `f32` `x`, and a 0-dim tensor of `x`'s dtype for the rest. No promotion rule
// describes this, so it declares none.
//
// `maximum`, `minimum`, `fmax`, `fmin`: A complex operand is `no-kernel` before anything else is
// checked.
namespace metagate::meta {
namespace {

MaybeRefusal RequireTargetDtype(const Call& call, Dtype dtype) {
  if (call.target == nullptr || call.target->dtype == dtype) return std::nullopt;
  return Reject("the target must be $0, not $1", dtype, call.target->dtype);
}

MaybeRefusal RequireFit(const Value& scalar, Dtype dtype) {
  if (FitsIn(scalar, dtype)) return std::nullopt;
  return Reject("the scalar overflows $0", dtype);
}

// The dtype that a scalar parameter is converted to. CUDA computes half precision in single.
Dtype ParameterDtype(const Call& call, Dtype compute) {
  if (call.OnCpu() || IsBoolOrInteger(compute) || !IsStandard(compute)) return compute;
  return Join(compute, Dtype::kF32);
}

// A power that is always 1 is filled in, without pow's kernel.
MaybeRefusal RequireFill(Dtype dtype) {
  if (IsStandard(dtype)) return std::nullopt;
  return NoKernel(dtype);
}

MaybeRefusal AddScaled(const OpRow& op, const Call& call, bool negate, Tensor& result) {
  if (call.alpha == nullptr) return Elementwise(op, call, result);
  const Dtype compute = ComputeDtype(op.promotion, call);
  const Dtype alpha = DtypeOfScalar(*call.alpha);
  // The CPU computes into a temporary, and CUDA straight into the target.
  const Dtype written = call.OnCpu() || call.target == nullptr ? compute : call.target->dtype;
  if (alpha == Dtype::kBool && written != Dtype::kBool) {
    return Reject("a bool alpha needs a bool result, not $0", written);
  }
  if (!IsBoolOrInteger(alpha) && !CanStore(alpha, written)) {
    return Reject("alpha is of a higher category than $0", written);
  }
  if (MaybeRefusal refusal = Elementwise(op, call, result)) return refusal;
  if (FitsIn(negate ? Negated(*call.alpha) : *call.alpha, ParameterDtype(call, compute))) {
    return std::nullopt;
  }
  return Reject("alpha overflows $0", compute);
}

// A pass over the left operand alone, converted on any device, with the scalar as a parameter.
MaybeRefusal UnaryPass(const Call& call, Dtype compute, Tensor& result) {
  const Tensor input = Converted(*call.lhs.tensor(), compute);
  return DescribePass(call, {Operand(input)}, std::nullopt, compute, result);
}

MaybeRefusal PowerWithScalarExponent(const OpRow& op, const Call& call, Tensor& result) {
  const Dtype compute = CommonDtype(call.lhs, call.rhs);
  const std::complex<double> exponent = ValueOfScalar(*call.rhs.scalar());
  if (IsBoolOrInteger(compute) && exponent.real() < 0) {
    return Reject("an integer cannot be raised to a negative integer power");
  }
  if (MaybeRefusal refusal = UnaryPass(call, compute, result)) return refusal;
  if (exponent == 1.0) return std::nullopt;  // A copy.
  if (exponent == 0.0) return RequireFill(result.dtype);
  if (MaybeRefusal refusal = RequireKernel(op, call, compute)) return refusal;
  const bool stays_double = call.OnCpu() && (kF32OrF64 | kWideComplex).Contains(compute);
  if (stays_double) return std::nullopt;
  return RequireFit(*call.rhs.scalar(), compute == Dtype::kC32 ? Dtype::kC64 : compute);
}

MaybeRefusal PowerWithScalarBase(const OpRow& op, const Call& call, Tensor& result) {
  const Tensor& exponent = *call.rhs.tensor();
  Tensor target = call.target != nullptr
                      ? *call.target
                      : Tensor{.dtype = CommonDtype(call.lhs, call.rhs), .device = exponent.device};
  if (target.sizes != exponent.sizes) {
    target.sizes = exponent.sizes;
    target.strides = DefaultStrides(exponent.sizes);
  }
  if (call.lhs.dtype() != Dtype::kBool && ValueOfScalar(*call.lhs.scalar()) == 1.0) {
    const bool on_cpu = target.device == CpuDevice();
    if (call.device != CpuDevice() && on_cpu != (exponent.device == CpuDevice())) {
      return Reject("the tensors are on different devices");
    }
    result = {target.dtype, target.sizes, target.strides, target.offset,
              on_cpu && call.device != CpuDevice() ? CpuDevice() : Symbol()};
    return RequireFill(result.dtype);
  }
  Call into_target = call;
  into_target.target = &target;
  return Elementwise(op, into_target, result);
}

// ldexp's own kernel, for a floating mantissa and an integer exponent.
MaybeRefusal ScaleByIntegerPower(const Call& call, Tensor& result) {
  const Tensor& mantissa = *call.lhs.tensor();
  if (MaybeRefusal refusal = CheckHostScalars(kNoHostScalar, call)) return refusal;
  if (MaybeRefusal refusal =
          DescribePass(call, {call.lhs, call.rhs}, std::nullopt, mantissa.dtype, result)) {
    return refusal;
  }
  if (call.rhs.dtype() == Dtype::kBool && call.OnCpu()) return NoKernel(Dtype::kBool);
  if (call.target == nullptr && result.sizes == mantissa.sizes) {
    result.strides = StridesOfCopy(LayoutOf(mantissa));
  }
  return std::nullopt;
}

}  // namespace

MaybeRefusal CheckHostScalars(int allowed, const Call& call) {
  if (call.OnCpu()) return std::nullopt;
  const bool with_out = call.target != nullptr && !call.inplace;
  for (const auto& [operand, place] : {std::pair(call.lhs, kHostLhs), {call.rhs, kHostRhs}}) {
    if (operand.tensor() == nullptr || operand.tensor()->device != CpuDevice()) continue;
    if ((allowed & (with_out ? kHostWithOut : place)) == 0) {
      return Reject("its CUDA kernel takes no CPU tensor there");
    }
  }
  return std::nullopt;
}

MaybeRefusal RejectBoolOperands(const Call& call) {
  if (call.lhs.dtype() != Dtype::kBool && call.rhs.dtype() != Dtype::kBool) return std::nullopt;
  return Reject("an operand is bool");
}

MaybeRefusal RequireSameDtype(const Call& call) {
  if (call.lhs.dtype() == call.rhs.dtype()) return std::nullopt;
  return Reject("the operands must have one dtype, not $0 and $1", call.lhs.dtype(),
                call.rhs.dtype());
}

MaybeRefusal RequireOneRealDtype(const Call& call) {
  if (MaybeRefusal refusal = RequireSameDtype(call)) return refusal;
  if (IsComplex(call.lhs.dtype())) return Reject("the operands are complex");
  return RequireTargetDtype(call, call.lhs.dtype());
}

MaybeRefusal RequireComplexParts(const Call& call) {
  if (MaybeRefusal refusal = RequireSameDtype(call)) return refusal;
  const Dtype part = call.lhs.dtype();
  if (!IsFloating(part) || part == Dtype::kBF16) {
    return Reject("the operands must be f16, f32 or f64, not $0", part);
  }
  return RequireTargetDtype(call, ComplexOf(part));
}

MaybeRefusal NoKernelForComplexOperands(const Call& call) {
  if (IsComplex(call.lhs.dtype())) return NoKernel(call.lhs.dtype());
  if (IsComplex(call.rhs.dtype())) return NoKernel(call.rhs.dtype());
  return std::nullopt;
}

MaybeRefusal RefuseHostScalarIfComplex(const Call& call) {
  if (!IsComplex(CommonDtype(call.lhs, call.rhs))) return std::nullopt;
  return CheckHostScalars(kNoHostScalar, call);
}

MaybeRefusal Add(const OpRow& op, const Call& call, Tensor& result) {
  return AddScaled(op, call, /*negate=*/false, result);
}

MaybeRefusal Subtract(const OpRow& op, const Call& call, Tensor& result) {
  return AddScaled(op, call, /*negate=*/true, result);
}

MaybeRefusal SubtractSwapped(const OpRow& op, const Call& call, Tensor& result) {
  Call swapped = call;
  std::swap(swapped.lhs, swapped.rhs);
  return Subtract(op, swapped, result);
}

MaybeRefusal Divide(const OpRow& op, const Call& call, Tensor& result) {
  if (!call.rounds) return Elementwise(op, call, result);
  return DivideRounding({.promotion = Promotion::kDefault, .computes_in = kReal}, call, result);
}

MaybeRefusal DivideRounding(const OpRow& op, const Call& call, Tensor& result) {
  if (MaybeRefusal refusal = Elementwise(op, call, result)) return refusal;
  if (call.rhs.scalar() == nullptr || IsEmpty(result.sizes) || !call.OnCpu()) return std::nullopt;
  const Dtype compute = ComputeDtype(op.promotion, call);
  if (!IsBoolOrInteger(compute) || !WrapsToZero(*call.rhs.scalar(), compute)) return std::nullopt;
  return Reject("the divisor is zero in $0", compute);
}

MaybeRefusal Clamp(const OpRow& op, const Call& call, Tensor& result) {
  if (call.rhs.scalar() == nullptr) return Elementwise(op, call, result);
  const Dtype compute = CommonDtype(call.lhs, call.rhs);
  if (IsComplex(compute)) return Reject("complex numbers have no order");
  if (MaybeRefusal refusal = RequireTargetDtype(call, compute)) return refusal;
  if (MaybeRefusal refusal = UnaryPass(call, compute, result)) return refusal;
  if (compute == Dtype::kBool) return NoKernel(compute);
  return RequireFit(*call.rhs.scalar(), ParameterDtype(call, compute));
}

MaybeRefusal Power(const OpRow& op, const Call& call, Tensor& result) {
  if (call.rhs.scalar() != nullptr) return PowerWithScalarExponent(op, call, result);
  if (call.lhs.scalar() != nullptr) return PowerWithScalarBase(op, call, result);
  return Elementwise(op, call, result);
}

MaybeRefusal FloatPower(const OpRow& op, const Call& call, Tensor& result) {
  const Dtype compute = ComputeDtype(op.promotion, call);
  if (MaybeRefusal refusal = RequireTargetDtype(call, compute)) return refusal;
  const auto widen = [&](const Operand& operand, Tensor& copy) {
    if (operand.tensor() == nullptr) return operand;
    copy = Converted(*operand.tensor(), compute);
    return Operand(copy);
  };
  Tensor base;
  Tensor exponent;
  Call wide = call;
  wide.lhs = widen(call.lhs, base);
  wide.rhs = widen(call.rhs, exponent);
  return Power(op, wide, result);
}

MaybeRefusal Ldexp(const OpRow& op, const Call& call, Tensor& result) {
  const Dtype mantissa = call.lhs.dtype();
  if (call.target != nullptr && IsBoolOrInteger(call.target->dtype)) {
    return Reject("the result cannot be stored in $0", call.target->dtype);
  }
  if (IsFloating(mantissa) && IsBoolOrInteger(call.rhs.dtype()) &&
      (call.target == nullptr || call.target->dtype == mantissa)) {
    return ScaleByIntegerPower(call, result);
  }

  // Otherwise it is lhs * 2 ** rhs, and both steps promote.
  const Value scalar_two = 2.0;
  const Tensor tensor_two = {.dtype = mantissa, .device = call.lhs.tensor()->device};
  const bool two_is_scalar = IsBoolOrInteger(mantissa) || mantissa == Dtype::kF32;
  const Call raise = {.lhs = two_is_scalar ? Operand(scalar_two) : Operand(tensor_two),
                      .rhs = call.rhs,
                      .device = call.device};
  static const OpRow& pow =
      *std::ranges::find(OpRows().begin(), OpRows().end(), "pow", &OpRow::name);
  Tensor factor;
  if (MaybeRefusal refusal = Power(pow, raise, factor)) return refusal;
  Call multiply = call;
  multiply.rhs = Operand(factor);
  return Elementwise(op, multiply, result);
}

}  // namespace metagate::meta
