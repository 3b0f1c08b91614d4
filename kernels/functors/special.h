#ifndef METAGATE_KERNELS_FUNCTORS_SPECIAL_H_
#define METAGATE_KERNELS_FUNCTORS_SPECIAL_H_

#include <cmath>
#include <numbers>

#include "metagate/kernels/functors/wide_math.h"
#include "metagate/kernels/types.h"

// Functors of logarithms and special functions. Every loop is bounded, whatever the operands.
// Equation numbers are those of NIST's Digital Library of Mathematical Functions (DLMF).
namespace metagate::kernels {

struct LogAddExp {
  METAGATE_SHARED double operator()(double a, double b) const {
    if (std::isinf(a) && a == b) return a;
    return std::fmax(a, b) + std::log1p(std::exp(-std::fabs(a - b)));
  }
  METAGATE_SHARED Complex operator()(Complex a, Complex b) const {
    if (IsNan(a) || IsNan(b)) return {NAN, NAN};
    const Complex larger = a.re < b.re ? b : a;
    const Complex smaller = a.re < b.re ? a : b;
    if (std::isinf(a.re) && a.re == b.re) return a.re < 0 ? smaller : Log(Plus(Exp(a), Exp(b)));
    return Plus(larger, Log(Plus(Complex{1, 0}, Exp(Minus(smaller, larger)))));
  }
};

struct LogAddExp2 {
  METAGATE_SHARED double operator()(double a, double b) const {
    if (std::isinf(a) && a == b) return a;
    return std::fmax(a, b) + std::log1p(std::exp2(-std::fabs(a - b))) * std::numbers::log2e;
  }
};

struct XLogY {
  METAGATE_SHARED double operator()(double a, double b) const {
    return a == 0 && !std::isnan(b) ? 0 : a * std::log(b);
  }
};

struct XLog1pY {
  METAGATE_SHARED double operator()(double a, double b) const {
    return a == 0 && !std::isnan(b) ? 0 : a * std::log1p(b);
  }
};

// The regularised incomplete gamma functions, which add up to 1. The smaller is computed directly.
struct GammaTails {
  double lower;
  double upper;
};

// log Γ(a) for a >= 1. std::lgamma writes to a global, so threads cannot share it.
METAGATE_SHARED double LogGamma(double a) {
  if (a < 100) return std::log(std::tgamma(a));
  const double square = a * a;
  return (a - 0.5) * std::log(a) - a + 0.5 * std::log(2 * std::numbers::pi) +
         (1 - (1 - 2 / (7 * square)) / (30 * square)) / (12 * a);  // DLMF 5.11.1.
}

// The first term of the uniform expansion for large a, DLMF 8.12.3 to 8.12.8.
METAGATE_SHARED GammaTails GammaTailsForLargeShape(double a, double x) {
  const double mu = (x - a) / a;
  const bool near = std::fabs(mu) < 1e-4;  // There the closed forms cancel.
  const double eta = near ? mu * (1 - mu / 3 + 7 * mu * mu / 36)
                          : std::copysign(std::sqrt(2 * (mu - std::log1p(mu))), mu);
  const double coefficient = near ? eta / 12 - 1.0 / 3 : 1 / mu - 1 / eta;
  const double z = eta * std::sqrt(a / 2);
  const double rest = coefficient * std::exp(-z * z) / std::sqrt(2 * std::numbers::pi * a);
  return {std::erfc(-z) / 2 - rest, std::erfc(z) / 2 + rest};
}

METAGATE_SHARED_OUTLINED GammaTails IncompleteGamma(double a, double x) {
  constexpr int kMaxTerms = 5000;  // Enough below the shape at which the expansion takes over.
  if (a < 0 || x < 0 || (a == 0 && !(x > 0)) || (std::isinf(a) && a == x)) return {NAN, NAN};
  if (a == 0 || std::isinf(x)) return {1, 0};  // As in PyTorch, even if the other operand is NaN.
  if (x == 0 || std::isinf(a)) return {0, 1};
  if (std::isnan(a + x)) return {NAN, NAN};
  if (a > 1e5) return GammaTailsForLargeShape(a, x);

  const double scale = std::exp(a * std::log(x) - x - LogGamma(a + 1));
  if (x < a + 1) {  // The power series, DLMF 8.7.1.
    double sum = 1;
    double term = 1;
    for (int k = 1; k < kMaxTerms && term > 1e-17 * sum; ++k) {
      term *= x / (a + k);
      sum += term;
    }
    return {scale * sum, 1 - scale * sum};
  }
  // Legendre's continued fraction, as a product of the ratios of successive convergents.
  double fraction = x + 1 - a;
  double numerators = fraction;
  double denominators = 0;
  for (int k = 1; k < kMaxTerms; ++k) {
    const double above = k * (a - k);
    const double beside = x + (2 * k + 1) - a;
    numerators = beside + above / numerators;
    denominators = 1 / (beside + above * denominators);
    fraction *= numerators * denominators;
    if (std::fabs(numerators * denominators - 1) < 1e-15) break;
  }
  const double upper = a * scale / fraction;
  return {1 - upper, upper};
}

struct LowerGamma {
  METAGATE_SHARED double operator()(double a, double x) const {
    return IncompleteGamma(a, x).lower;
  }
};

struct UpperGamma {
  METAGATE_SHARED double operator()(double a, double x) const {
    return IncompleteGamma(a, x).upper;
  }
};

// The sum of (q + k)^-s over k >= 0, for s > 1 and q > 0: a few terms, then Euler and Maclaurin's
// formula for the rest (DLMF 25.11.43).
METAGATE_SHARED_OUTLINED double HurwitzSum(double s, double q) {
  const double bernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                              5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
  double sum = 0;
  double term = std::pow(q, -s);
  for (int k = 0; k < 10; ++k) {
    sum += term;
    q += 1;
    term = std::pow(q, -s);
  }
  if (term == 0 || std::isinf(sum)) return sum;
  sum += term * (q / (s - 1) + 0.5);
  term *= s / (2 * q);
  int order = 2;
  for (const double number : bernoulli) {
    sum += number * term;
    term *= (s + order - 1) / (q * (order + 1)) * (s + order) / (q * (order + 2));
    order += 2;
  }
  return sum;
}

struct Zeta {
  METAGATE_SHARED double operator()(double s, double q) const {
    if (s <= 1) return s == 1 ? HUGE_VAL : NAN;
    if (!(q <= 0)) return HurwitzSum(s, q);
    if (q == std::floor(q)) return HUGE_VAL;
    if (s != std::floor(s)) return NAN;
    // The terms with a negative base are themselves the difference of two such sums.
    const double first_positive = q - std::floor(q);
    const double negative = HurwitzSum(s, std::ceil(q) - q) - HurwitzSum(s, 1 - q);
    return HurwitzSum(s, first_positive) + (std::fmod(s, 2.0) == 1 ? -negative : negative);
  }
};

// Orthogonal polynomials by their three-term recurrences (DLMF 18.9). `Family` gives P1(x), and
// P(k+1) from P(k) and P(k-1). The degree is truncated; one that is negative or not finite gives 0.
template <typename Family>
struct Polynomial {
  static constexpr int kMaxDegree = 1 << 16;  // A higher one gives NaN rather than a long wait.

  METAGATE_SHARED double operator()(double x, double degree) const {
    if (degree <= -1 || !std::isfinite(degree)) return 0;
    if (degree < 1) return 1;
    if (degree > kMaxDegree) return NAN;
    double previous = 1;
    double current = Family::First(x);
    for (int k = 1; k + 1 <= degree && !std::isnan(current); ++k) {
      const double next = Family::Next(x, k, current, previous);
      previous = current;
      current = next;
    }
    return current;
  }
};

// The four kinds differ only in P1(x) = kSlope * x + kIntercept.
template <int kSlope, int kIntercept>
struct ChebyshevFamily {
  METAGATE_SHARED static double First(double x) { return kSlope * x + kIntercept; }
  METAGATE_SHARED static double Next(double x, int /*k*/, double current, double previous) {
    return 2 * x * current - previous;
  }
};

// 2 for the physicists' H, 1 for the probabilists' He.
template <int kScale>
struct HermiteFamily {
  METAGATE_SHARED static double First(double x) { return kScale * x; }
  METAGATE_SHARED static double Next(double x, int k, double current, double previous) {
    return kScale * (x * current - k * previous);
  }
};

struct LaguerreFamily {
  METAGATE_SHARED static double First(double x) { return 1 - x; }
  METAGATE_SHARED static double Next(double x, int k, double current, double previous) {
    return ((2 * k + 1 - x) * current - k * previous) / (k + 1);
  }
};

struct LegendreFamily {
  METAGATE_SHARED static double First(double x) { return x; }
  METAGATE_SHARED static double Next(double x, int k, double current, double previous) {
    return ((2 * k + 1) * x * current - k * previous) / (k + 1);
  }
};

using ChebyshevT = Polynomial<ChebyshevFamily<1, 0>>;
using ChebyshevU = Polynomial<ChebyshevFamily<2, 0>>;
using ChebyshevV = Polynomial<ChebyshevFamily<2, -1>>;
using ChebyshevW = Polynomial<ChebyshevFamily<2, 1>>;
using HermiteH = Polynomial<HermiteFamily<2>>;
using HermiteHe = Polynomial<HermiteFamily<1>>;
using Laguerre = Polynomial<LaguerreFamily>;
using Legendre = Polynomial<LegendreFamily>;

// The same polynomial on [0, 1] instead of [-1, 1].
template <typename Functor>
struct Shifted {
  METAGATE_SHARED double operator()(double x, double degree) const {
    return Functor()(2 * x - 1, degree);
  }
};

}  // namespace metagate::kernels

#endif  // METAGATE_KERNELS_FUNCTORS_SPECIAL_H_
