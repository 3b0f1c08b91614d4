#include "metagate/kernels/recipe.h"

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

// Subtraction is addition with the opposite alpha, and that is the number which must fit.
Objection TakeAlpha(Recipe& recipe, int64_t sign) {
  if (recipe.alpha == nullptr) return std::nullopt;
  const Value& alpha = *recipe.alpha;
  const Type type = recipe.context.type;
  const std::optional<int64_t> whole = AsWhole(alpha);
  if (alpha.As<bool>() && type != Type::kBool) return Refusal{"a bool alpha needs a bool result"};
  if (!whole && IsExact(type)) return Refusal{"alpha must be an integer for integer operands"};
  if (alpha.As<std::complex<double>>() && KindOf(type) != Kind::kComplex) {
    return Refusal{"a complex alpha needs a complex result"};
  }
  if (!(whole ? Fits(Times(*whole, sign), type) : ScalarFits(alpha, type))) return kOverflow;
  recipe.context.whole_alpha = Narrow(whole.value_or(1), type);
  recipe.context.alpha = Narrow(AsComplex(alpha), type);
  return std::nullopt;
}

Objection RequireExactTarget(const Recipe& recipe) {
  if (recipe.target == nullptr || recipe.target_type == recipe.result) return std::nullopt;
  return Refusal{"the target must have exactly the result's dtype"};
}

// With a Python scalar as its parameter, the op is a unary one on the converted tensor.
void MakeUnary(Recipe& recipe) {
  recipe.lhs.ConvertTo(recipe.context.type);
  recipe.rhs.votes = false;
}

// A power that is 1 everywhere needs no kernel, but nothing can fill a new bcomplex32 tensor.
void MakeFill(Recipe& recipe) {
  recipe.kernels = recipe.target != nullptr ? kEveryType : ~Only(Type::kBC32);
}

// The result is allocated, or the target resized, before the operands' layouts are looked at.
void RaiseScalar(Recipe& recipe, bool is_one) {
  recipe.strides = Recipe::Strides::kRowMajor;
  if (is_one) {
    MakeFill(recipe);
    recipe.checks_target = false;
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

Objection AddRule(Recipe& recipe) { return TakeAlpha(recipe, 1); }

Objection SubtractRule(Recipe& recipe) {
  if (recipe.lhs.type == Type::kBool || recipe.rhs.type == Type::kBool) {
    return Refusal{"bool operands cannot be subtracted"};
  }
  return TakeAlpha(recipe, -1);
}

Objection ReversedSubtractRule(Recipe& recipe) {
  std::swap(recipe.lhs, recipe.rhs);
  return SubtractRule(recipe);
}

Objection PowerRule(Recipe& recipe) {
  if (recipe.lhs.tensor == nullptr) {
    const Value& base = *recipe.lhs.value;
    RaiseScalar(recipe, !base.As<bool>() && AsComplex(base) == Complex{1, 0});
  } else if (recipe.rhs.tensor == nullptr) {
    const Type type = recipe.context.type;
    const Complex exponent = AsComplex(*recipe.rhs.value);
    if (IsExact(type) && exponent.re < 0) return Refusal{"an integer to a negative integer power"};
    MakeUnary(recipe);
    if (exponent == Complex{0, 0}) {
      MakeFill(recipe);
    } else if (exponent == Complex{1, 0}) {
      recipe.kernels = kEveryType;  // A copy.
    } else if (type <= Type::kBF16 && !ScalarFits(*recipe.rhs.value, type)) {
      return kOverflow;  // Wider types take the exponent as a double.
    }
  }
  return std::nullopt;
}

Objection FloatPowerRule(Recipe& recipe) {
  recipe.lhs.ConvertTo(recipe.result);
  recipe.rhs.ConvertTo(recipe.result);
  if (recipe.lhs.tensor == nullptr)
    RaiseScalar(recipe, AsComplex(*recipe.lhs.value) == Complex{1, 0});
  if (recipe.rhs.tensor == nullptr) MakeUnary(recipe);
  return RequireExactTarget(recipe);
}

Objection LdexpRule(Recipe& recipe) {
  Operand& mantissa = recipe.lhs;
  Operand& exponent = recipe.rhs;
  if (recipe.target != nullptr && IsExact(recipe.target_type)) {
    return Refusal{"the target must not be an integer tensor"};
  }
  recipe.exact_rhs = true;
  if (KindOf(mantissa.type) == Kind::kReal && IsExact(exponent.type) &&
      (recipe.target == nullptr || recipe.target_type == mantissa.type)) {
    // A kernel of its own, which converts nothing.
    if (exponent.type == Type::kBool) recipe.kernels = 0;
    recipe.context.type = recipe.result = mantissa.type;
    recipe.converts_operands = false;
    recipe.strides = Recipe::Strides::kLikeLhs;
    return std::nullopt;
  }

  // Otherwise it is mantissa * pow(2, exponent), where 2 is a Python float or a 0-dim tensor.
  const bool python_two = IsExact(mantissa.type) || mantissa.type == Type::kF32;
  const Type power =
      python_two ? CommonType(Type::kF32, Weight::kPythonScalar, exponent.type, exponent.weight)
                 : CommonType(mantissa.type, Weight::kZeroDim, exponent.type, exponent.weight);
  if (power == Type::kC32 || power == Type::kBC32) return kNoKernel;
  if (recipe.converts_operands) exponent.ConvertTo(power);
  Dims strides = DefaultStrides(exponent.tensor->sizes);
  if (!python_two) ResultStrides(exponent.tensor->sizes, {Layout(), exponent.layout()}, strides);
  exponent.type = power;
  exponent.replaced = true;
  exponent.replaced_strides = std::move(strides);
  recipe.context.type = recipe.result =
      CommonType(mantissa.type, mantissa.weight, power, exponent.weight);
  return std::nullopt;
}

Objection ExtremumRule(Recipe& recipe) {
  return KindOf(recipe.result) == Kind::kComplex ? Objection(kNoKernel) : std::nullopt;
}

Objection ClampRule(Recipe& recipe) {
  if (recipe.rhs.tensor != nullptr) return std::nullopt;
  if (KindOf(recipe.result) == Kind::kComplex) return Refusal{"complex numbers have no order"};
  if (!ScalarFits(*recipe.rhs.value, recipe.result)) return kOverflow;
  recipe.kernels &= ~Only(Type::kBool);
  MakeUnary(recipe);
  return RequireExactTarget(recipe);
}

Objection SameDtypeRule(Recipe& recipe) {
  if (recipe.lhs.type != recipe.rhs.type) return Refusal{"the operands must have the same dtype"};
  if ((recipe.kernels & Only(recipe.lhs.type)) == 0) return Refusal{"it does not take this dtype"};
  return RequireExactTarget(recipe);
}

Objection IsCloseRule(Recipe& recipe) {
  if (!(recipe.context.rtol >= 0 && recipe.context.atol >= 0)) {
    return Refusal{"rtol and atol must not be negative"};
  }
  return SameDtypeRule(recipe);
}

}  // namespace metagate::kernels
