#include "metagate/kernels/promotion.h"

#include <cmath>

namespace metagate::kernels {

constexpr std::array<Limits, kTypeCount> kLimits = [] {
  std::array<Limits, kTypeCount> limits{};
  for (int i = 0; i < kTypeCount; ++i) {
    limits[i] = VisitType(static_cast<Type>(i), [](auto zero) { return LimitsOf(zero); });
  }
  return limits;
}();

namespace {

const Limits& At(Type type) { return kLimits[static_cast<int>(type)]; }

// Whether `wide` has every value of `narrow`. Any float counts as having every integer.
bool Holds(const Limits& wide, const Limits& narrow) {
  if (wide.kind < narrow.kind) return false;
  if (wide.kind >= Kind::kReal && narrow.kind <= Kind::kWhole) return true;
  return wide.digits >= narrow.digits && wide.max_exponent >= narrow.max_exponent &&
         wide.is_signed >= narrow.is_signed;
}

Type SmallestHolding(Type a, Type b) {
  if (Holds(At(a), At(b))) return a;
  if (Holds(At(b), At(a))) return b;
  int index = 0;
  while (!Holds(kLimits[index], At(a)) || !Holds(kLimits[index], At(b))) ++index;
  return static_cast<Type>(index);
}

}  // namespace

Type ComplexType(Type part) {
  int index = 0;
  while (kLimits[index].kind != Kind::kComplex || kLimits[index].digits != At(part).digits) ++index;
  return static_cast<Type>(index);
}

Type CommonType(Type a, Weight a_weight, Type b, Weight b_weight) {
  if (a_weight == b_weight) return SmallestHolding(a, b);
  const Type heavy = a_weight > b_weight ? a : b;
  const Type light = a_weight > b_weight ? b : a;
  // The lighter operand can raise the kind, but a heavier float keeps its precision.
  if (KindOf(light) <= KindOf(heavy)) return heavy;
  return KindOf(heavy) == Kind::kReal ? ComplexType(heavy) : light;
}

bool Fits(int64_t value, Type type) {
  const Limits& limits = At(type);
  if (limits.kind >= Kind::kReal) return Fits(Convert<Complex>(value), type);
  if (limits.kind == Kind::kTruth) return true;
  // An unsigned type takes the negatives of its values too, so that a + -b can stand for a - b.
  const auto max = static_cast<int64_t>((uint64_t{1} << limits.digits) - 1);
  return value <= max && value >= (limits.is_signed ? -max - 1 : -max);
}

bool Fits(Complex value, Type type) {
  const Limits& limits = At(type);
  const double max = std::ldexp(1 - std::ldexp(1.0, -limits.digits), limits.max_exponent);
  const auto fits = [&](double part) { return !std::isfinite(part) || std::fabs(part) <= max; };
  return fits(value.re) && fits(value.im);
}

}  // namespace metagate::kernels
