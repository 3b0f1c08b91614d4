#include "metagate/kernels/kernel_call.h"

#include <cmath>
#include <complex>
#include <utility>

#include "metagate/kernels/functors/wide_math.h"

namespace metagate::kernels {
namespace {

constexpr Refusal kOverflow = {"a scalar does not fit the dtype"};
constexpr TypeSet kEveryType = ~TypeSet{0};

// The value of a Python bool or int.
std::optional<int64_t> AsWhole(const Value& scalar) {
  if (const bool* truth = scalar.As<bool>()) return *truth ? 1 : 0;
  if (const int64_t* whole = scalar.As<int64_t>()) return *whole;
  return std::nullopt;
}

bool ScalarFits(const Value& scalar, Type type) {
  const std::optional<int64_t> whole = AsWhole(scalar);
  return whole ? Fits(*whole, type) : Fits(AsComplex(scalar), type);
}

// The type in which the kernel holds a scalar parameter: on CUDA, none of half precision.
Type ParameterType(const KernelCall& work) {
  const Type type = work.context.type;
  if (work.on_cpu) return type;
  if (type == Type::kF16 || type == Type::kBF16) return Type::kF32;
  return type == Type::kC32 ? Type::kC64 : type;
}

// For a sum of integers, a float must lie within their range when it is rounded down.
MaybeRefusal TakeTruncatedAlpha(KernelCall& work, int64_t sign) {
  const Complex alpha = AsComplex(*work.alpha);
  const Type type = work.context.type;
  if (type == Type::kBool) {
    work.context.whole_alpha = alpha != Complex{0, 0};
    return std::nullopt;
  }
  const double number = alpha.re * static_cast<double>(sign);
  if (!(std::abs(number) < 0x1p63) || (type == Type::kU8 && number < 0) ||
      !Fits(static_cast<int64_t>(std::floor(number)), type))
    return kOverflow;
  work.context.whole_alpha = Narrow(static_cast<int64_t>(alpha.re), type);
  return std::nullopt;
}

// Subtraction is addition with the opposite alpha, and that is the number which must fit.
MaybeRefusal TakeAlpha(KernelCall& work, int64_t sign) {
  if (work.alpha == nullptr) return std::nullopt;
  const Value& alpha = *work.alpha;
  const Type type = ParameterType(work);
  const std::optional<int64_t> whole = AsWhole(alpha);
  // Only CUDA goes by the target, whose kind may be higher than that of the sum.
  const Type result = work.on_cpu || work.target == nullptr ? type : work.target_type;
  if (alpha.As<bool>() && result != Type::kBool) return Refusal{"a bool alpha needs a bool result"};
  if (!whole && IsExact(result)) return Refusal{"alpha must be an integer for an integer result"};
  if (alpha.As<std::complex<double>>() && KindOf(result) != Kind::kComplex) {
    return Refusal{"a complex alpha needs a complex result"};
  }
  const Complex number = AsComplex(alpha);
  if (type != Type::kBool && KindOf(type) != Kind::kComplex && number.im != 0) return kOverflow;
  if (!whole && IsExact(type)) return TakeTruncatedAlpha(work, sign);
  if (!(whole ? Fits(Times(*whole, sign), type) : ScalarFits(alpha, type))) return kOverflow;
  work.context.whole_alpha = Narrow(whole.value_or(1), type);
  work.context.alpha = Narrow(number, type);
  return std::nullopt;
}

MaybeRefusal RequireExactTarget(const KernelCall& work) {
  if (work.target == nullptr || work.target_type == work.result) return std::nullopt;
  return Refusal{"the target must have exactly the result's dtype"};
}

// With a Python scalar as its parameter, the op is a unary one on the converted tensor.
void MakeUnary(KernelCall& work) {
  work.lhs.ConvertTo(work.context.type);
  work.rhs.votes = false;
}

// A power that is 1 everywhere needs no kernel, but nothing can fill a new bcomplex32 tensor.
void MakeFill(KernelCall& work) {
  work.kernels = work.target != nullptr ? kEveryType : ~Only(Type::kBC32);
}

// The result is allocated, or the target resized, before the operands' layouts are looked at.
void RaiseScalar(KernelCall& work, bool is_one) {
  work.strides = KernelCall::Strides::kRowMajor;
  if (is_one) {
    MakeFill(work);
    work.checks_target = false;
  }
}

}  // namespace

Complex AsComplex(const Value& scalar) {
  if (const auto* number = scalar.As<std::complex<double>>())
    return {number->real(), number->imag()};
  if (const double* real = scalar.As<double>()) return {*real, 0};
  return Convert<Complex>(AsWhole(scalar).value_or(0));
}

void Operand::ConvertTo(Type to) {
  if (tensor == nullptr || type == to) return;
  type = to;
  if (replaced) return;  // It is dense already.
  CopyStrides(LayoutOf(*tensor), replaced_strides);
  replaced = true;
}

MaybeRefusal AddRule(KernelCall& work) { return TakeAlpha(work, 1); }

MaybeRefusal SubtractRule(KernelCall& work) {
  if (work.lhs.type == Type::kBool || work.rhs.type == Type::kBool) {
    return Refusal{"bool operands cannot be subtracted"};
  }
  return TakeAlpha(work, -1);
}

MaybeRefusal ReversedSubtractRule(KernelCall& work) {
  std::swap(work.lhs, work.rhs);
  return SubtractRule(work);
}

MaybeRefusal PowerRule(KernelCall& work) {
  if (work.lhs.tensor == nullptr) {
    const Value& base = *work.lhs.value;
    RaiseScalar(work, !base.As<bool>() && AsComplex(base) == Complex{1, 0});
  } else if (work.rhs.tensor == nullptr) {
    const Type type = work.context.type;
    const Complex exponent = AsComplex(*work.rhs.value);
    if (IsExact(type) && exponent.re < 0) return Refusal{"an integer to a negative integer power"};
    MakeUnary(work);
    if (exponent == Complex{0, 0}) {
      MakeFill(work);
    } else if (exponent == Complex{1, 0}) {
      work.kernels = kEveryType;                       // A copy.
    } else if (type <= Type::kBF16 || !work.on_cpu) {  // Else the exponent stays a double.
      if (!ScalarFits(*work.rhs.value, type == Type::kC32 ? Type::kC64 : type)) return kOverflow;
    }
  }
  return std::nullopt;
}

MaybeRefusal FloatPowerRule(KernelCall& work) {
  work.lhs.ConvertTo(work.result);
  work.rhs.ConvertTo(work.result);
  if (work.lhs.tensor == nullptr) RaiseScalar(work, AsComplex(*work.lhs.value) == Complex{1, 0});
  if (work.rhs.tensor == nullptr) MakeUnary(work);
  return RequireExactTarget(work);
}

MaybeRefusal LdexpRule(KernelCall& work) {
  Operand& mantissa = work.lhs;
  Operand& exponent = work.rhs;
  if (work.target != nullptr && IsExact(work.target_type)) {
    return Refusal{"the target must not be an integer tensor"};
  }
  work.exact_rhs = true;
  if (KindOf(mantissa.type) == Kind::kReal && IsExact(exponent.type) &&
      (work.target == nullptr || work.target_type == mantissa.type)) {
    // A kernel of its own, which converts nothing.
    if (mantissa.on_host || exponent.on_host) return kHostOperand;
    if (exponent.type == Type::kBool && work.on_cpu) work.kernels = 0;
    work.context.type = work.result = mantissa.type;
    work.converts_operands = false;
    work.strides = KernelCall::Strides::kLikeLhs;
    return std::nullopt;
  }

  // Otherwise it is mantissa * pow(2, exponent), where 2 is a Python float or a 0-dim tensor.
  const bool python_two = IsExact(mantissa.type) || mantissa.type == Type::kF32;
  const Type power =
      python_two ? CommonType(Type::kF32, Weight::kPythonScalar, exponent.type, exponent.weight)
                 : CommonType(mantissa.type, Weight::kZeroDim, exponent.type, exponent.weight);
  if ((power == Type::kC32 && (work.on_cpu || (python_two && exponent.on_host))) ||
      power == Type::kBC32)
    return kNoKernel;
  if (work.converts_operands) exponent.ConvertTo(power);
  Dims strides = DefaultStrides(exponent.tensor->sizes);
  if (!python_two) ResultStrides(exponent.tensor->sizes, {Layout(), exponent.layout()}, strides);
  exponent.type = power;
  exponent.replaced = true;
  exponent.replaced_strides = std::move(strides);
  work.context.type = work.result =
      CommonType(mantissa.type, mantissa.weight, power, exponent.weight);
  return std::nullopt;
}

MaybeRefusal ExtremumRule(KernelCall& work) {
  return KindOf(work.result) == Kind::kComplex ? MaybeRefusal(kNoKernel) : std::nullopt;
}

MaybeRefusal LogicalRule(KernelCall& work) {
  const bool compiled_late = KindOf(work.context.type) == Kind::kComplex;
  if (compiled_late && (work.lhs.on_host || work.rhs.on_host)) return kHostOperand;
  return std::nullopt;
}

MaybeRefusal ClampRule(KernelCall& work) {
  if (work.rhs.tensor != nullptr) return std::nullopt;
  if (KindOf(work.result) == Kind::kComplex) return Refusal{"complex numbers have no order"};
  if (!ScalarFits(*work.rhs.value, ParameterType(work))) return kOverflow;
  work.kernels &= ~Only(Type::kBool);
  MakeUnary(work);
  return RequireExactTarget(work);
}

MaybeRefusal SameDtypeRule(KernelCall& work) {
  if (work.lhs.type != work.rhs.type) return Refusal{"the operands must have the same dtype"};
  if ((work.kernels & Only(work.lhs.type)) == 0) return Refusal{"it does not take this dtype"};
  return RequireExactTarget(work);
}

MaybeRefusal IsCloseRule(KernelCall& work) {
  if (!(work.context.rtol >= 0 && work.context.atol >= 0)) {
    return Refusal{"rtol and atol must not be negative"};
  }
  return SameDtypeRule(work);
}

}  // namespace metagate::kernels
