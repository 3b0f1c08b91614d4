#ifndef METAGATE_KERNELS_FUNCTORS_ARITHMETIC_H_
#define METAGATE_KERNELS_FUNCTORS_ARITHMETIC_H_

#include <cmath>
#include <cstdint>

#include "metagate/kernels/functors/wide_math.h"
#include "metagate/kernels/launch.h"
#include "metagate/kernels/types.h"

// A functor computes one element, on the CPU and in CUDA kernels alike. It takes two int64_t, two
// double or two Complex, as its row's types require, and may take the Context after them (in all
// its overloads or in none).
namespace metagate::kernels {

METAGATE_SHARED int64_t TimesAlpha(int64_t b, const Context& c) { return Times(c.whole_alpha, b); }
METAGATE_SHARED double TimesAlpha(double b, const Context& c) { return c.alpha.re * b; }
METAGATE_SHARED Complex TimesAlpha(Complex b, const Context& c) { return Times(c.alpha, b); }

struct Add {
  template <typename T>
  METAGATE_SHARED T operator()(T a, T b, const Context& c) const {
    return Plus(a, TimesAlpha(b, c));
  }
};

struct Subtract {
  template <typename T>
  METAGATE_SHARED T operator()(T a, T b, const Context& c) const {
    return Minus(a, TimesAlpha(b, c));
  }
};

struct Multiply {
  template <typename T>
  METAGATE_SHARED T operator()(T a, T b) const {
    return Times(a, b);
  }
};

struct Divide {
  METAGATE_SHARED double operator()(double a, double b) const { return a / b; }
  METAGATE_SHARED Complex operator()(Complex a, Complex b) const { return Over(a, b); }
};

struct Division {
  int64_t quotient;
  int64_t remainder;
};

// Rounds toward zero. A zero divisor is noted on the receipt, which makes the call an error.
METAGATE_SHARED Division DivideWhole(int64_t a, int64_t b, const Context& c) {
  if (b == 0) {
    c.receipt->divided_by_zero = 1;
    return {0, 0};
  }
  if (b == -1) return {Minus(int64_t{0}, a), 0};
  return {a / b, a % b};
}

// Whether a division that was rounded toward zero and left this remainder was rounded up.
template <typename T>
METAGATE_SHARED bool RoundedUp(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0);
}

struct TruncDivide {
  METAGATE_SHARED int64_t operator()(int64_t a, int64_t b, const Context& c) const {
    return DivideWhole(a, b, c).quotient;
  }
  METAGATE_SHARED double operator()(double a, double b, const Context& c) const {
    return std::trunc(Narrow(a / b, c.type));
  }
};

struct FloorDivide {
  METAGATE_SHARED int64_t operator()(int64_t a, int64_t b, const Context& c) const {
    const Division division = DivideWhole(a, b, c);
    return division.quotient - (RoundedUp(division.remainder, b) ? 1 : 0);
  }
  // The remainder is exact, whereas floor(a / b) can be one too large.
  METAGATE_SHARED double operator()(double a, double b, const Context& /*c*/) const {
    if (b == 0) return a / b;
    const double remainder = std::fmod(a, b);
    const double quotient = std::rint((a - remainder) / b) - (RoundedUp(remainder, b) ? 1 : 0);
    return quotient == 0 ? std::copysign(0.0, a / b) : quotient;
  }
};

// The remainder with the sign of the dividend.
struct Fmod {
  METAGATE_SHARED int64_t operator()(int64_t a, int64_t b, const Context& c) const {
    return DivideWhole(a, b, c).remainder;
  }
  METAGATE_SHARED double operator()(double a, double b, const Context& /*c*/) const {
    return std::fmod(a, b);
  }
};

// The remainder with the sign of the divisor.
struct Remainder {
  template <typename T>
  METAGATE_SHARED T operator()(T a, T b, const Context& c) const {
    const T remainder = Fmod()(a, b, c);
    return RoundedUp(remainder, b) ? remainder + b : remainder;
  }
};

struct Power {
  METAGATE_SHARED int64_t operator()(int64_t a, int64_t b) const {
    if (b < 0 && a != 1 && a != -1) return 0;
    int64_t power = 1;
    for (uint64_t rest = Magnitude(b); rest != 0; rest >>= 1, a = Times(a, a)) {
      if ((rest & 1) != 0) power = Times(power, a);
    }
    return power;
  }
  METAGATE_SHARED double operator()(double a, double b) const { return std::pow(a, b); }
  METAGATE_SHARED Complex operator()(Complex a, Complex b) const {
    if (b == Complex{0, 0} || a == Complex{1, 0}) return {1, 0};
    return b == Complex{1, 0} ? a : Exp(Times(b, Log(a)));
  }
};

struct Ldexp {
  METAGATE_SHARED double operator()(double a, double b) const {
    if (std::isinf(b) || b != std::trunc(b)) return a * std::exp2(b);
    return std::ldexp(a, static_cast<int>(std::fmin(std::fmax(b, -1e4), 1e4)));
  }
  METAGATE_SHARED Complex operator()(Complex a, Complex b) const {
    return Times(a, Power()(Complex{2, 0}, b));
  }
};

struct Gcd {
  METAGATE_SHARED static uint64_t Of(uint64_t a, uint64_t b) {
    while (b != 0) {
      const uint64_t remainder = a % b;
      a = b;
      b = remainder;
    }
    return a;
  }
  METAGATE_SHARED int64_t operator()(int64_t a, int64_t b) const {
    return static_cast<int64_t>(Of(Magnitude(a), Magnitude(b)));
  }
};

struct Lcm {
  METAGATE_SHARED int64_t operator()(int64_t a, int64_t b) const {
    const uint64_t gcd = Gcd::Of(Magnitude(a), Magnitude(b));
    return gcd == 0 ? 0 : static_cast<int64_t>(Magnitude(a) / gcd * Magnitude(b));
  }
};

struct Atan2 {
  METAGATE_SHARED double operator()(double a, double b) const { return std::atan2(a, b); }
};

struct Hypot {
  METAGATE_SHARED double operator()(double a, double b) const { return std::hypot(a, b); }
};

struct CopySign {
  METAGATE_SHARED double operator()(double a, double b) const { return std::copysign(a, b); }
};

struct NextAfter {
  // Floats of one sign are ordered as their bits are.
  template <typename T>
  METAGATE_SHARED static double Step(double a, double b) {
    if (std::isnan(a) || std::isnan(b)) return a + b;
    if (a == b) return b;
    if (a == 0) return std::copysign(T{1}.ToDouble(), b);
    const int step = (a < b) == (a > 0) ? 1 : -1;
    return T{static_cast<uint16_t>(T::From(a).bits + step)}.ToDouble();
  }
  METAGATE_SHARED double operator()(double a, double b, const Context& c) const {
    if (c.type == Type::kF16) return Step<Half>(a, b);
    if (c.type == Type::kBF16) return Step<BFloat16>(a, b);
    if (c.type == Type::kF32) return ::nextafterf(static_cast<float>(a), static_cast<float>(b));
    return ::nextafter(a, b);
  }
};

struct MakeComplex {
  METAGATE_SHARED Complex operator()(double a, double b) const { return {a, b}; }
};

struct Polar {
  METAGATE_SHARED Complex operator()(double a, double b) const { return FromPolar(a, b); }
};

}  // namespace metagate::kernels

#endif  // METAGATE_KERNELS_FUNCTORS_ARITHMETIC_H_
