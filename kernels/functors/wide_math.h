#ifndef METAGATE_KERNELS_FUNCTORS_WIDE_MATH_H_
#define METAGATE_KERNELS_FUNCTORS_WIDE_MATH_H_

#include <cmath>
#include <cstdint>

#include "metagate/kernels/types.h"

// Arithmetic that is defined for all values of the three types that kernels compute in.
namespace metagate::kernels {

// Integers wrap around.
METAGATE_SHARED uint64_t Bits(int64_t a) { return static_cast<uint64_t>(a); }
METAGATE_SHARED int64_t Plus(int64_t a, int64_t b) {
  return static_cast<int64_t>(Bits(a) + Bits(b));
}
METAGATE_SHARED int64_t Minus(int64_t a, int64_t b) {
  return static_cast<int64_t>(Bits(a) - Bits(b));
}
METAGATE_SHARED int64_t Times(int64_t a, int64_t b) {
  return static_cast<int64_t>(Bits(a) * Bits(b));
}
METAGATE_SHARED uint64_t Magnitude(int64_t a) { return a < 0 ? 0 - Bits(a) : Bits(a); }

METAGATE_SHARED double Plus(double a, double b) { return a + b; }
METAGATE_SHARED double Minus(double a, double b) { return a - b; }
METAGATE_SHARED double Times(double a, double b) { return a * b; }

METAGATE_SHARED bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
METAGATE_SHARED Complex Plus(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
METAGATE_SHARED Complex Minus(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
METAGATE_SHARED Complex Times(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// Smith's method: scaling by the divisor's larger part avoids needless overflow.
METAGATE_SHARED Complex Over(Complex a, Complex b) {
  if (b.re == 0 && b.im == 0) return {a.re / std::fabs(b.re), a.im / std::fabs(b.im)};
  if (std::fabs(b.re) < std::fabs(b.im)) {
    a = {a.im, -a.re};
    b = {b.im, -b.re};
  }
  const double ratio = b.im / b.re;
  const double scale = b.re + b.im * ratio;
  return {(a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale};
}

METAGATE_SHARED bool IsNan(int64_t /*a*/) { return false; }
METAGATE_SHARED bool IsNan(double a) { return std::isnan(a); }
METAGATE_SHARED bool IsNan(Complex a) { return std::isnan(a.re) || std::isnan(a.im); }

METAGATE_SHARED double Abs(Complex a) { return std::hypot(a.re, a.im); }

METAGATE_SHARED_OUTLINED Complex FromPolar(double radius, double angle) {
  return {radius * std::cos(angle), radius * std::sin(angle)};
}

METAGATE_SHARED_OUTLINED Complex Exp(Complex a) {
  const double radius = std::exp(a.re);
  return radius == 0 || a.im == 0 ? Complex{radius, 0} : FromPolar(radius, a.im);
}

METAGATE_SHARED_OUTLINED Complex Log(Complex a) {
  return {std::log(Abs(a)), std::atan2(a.im, a.re)};
}

}  // namespace metagate::kernels

#endif  // METAGATE_KERNELS_FUNCTORS_WIDE_MATH_H_
