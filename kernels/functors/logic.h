#ifndef METAGATE_KERNELS_FUNCTORS_LOGIC_H_
#define METAGATE_KERNELS_FUNCTORS_LOGIC_H_

#include <cmath>
#include <cstdint>

#include "metagate/kernels/functors/wide_math.h"
#include "metagate/kernels/launch.h"
#include "metagate/kernels/types.h"

// Functors that compare, select, and work on truth values and bits, where <functional> has none.
namespace metagate::kernels {

struct IsClose {
  template <typename T>
  METAGATE_SHARED bool operator()(T a, T b, const Context& c) const {
    if (a == b || (c.equal_nan && IsNan(a) && IsNan(b))) return true;
    const double error = Abs(Minus(Convert<Complex>(a), Convert<Complex>(b)));
    return std::isfinite(error) && error <= c.atol + c.rtol * Abs(Convert<Complex>(b));
  }
};

// Maximum and Minimum pass a NaN on; Fmax and Fmin pass over it.
struct Maximum {
  template <typename T>
  METAGATE_SHARED T operator()(T a, T b) const {
    return IsNan(b) || a < b ? b : a;
  }
};

struct Minimum {
  template <typename T>
  METAGATE_SHARED T operator()(T a, T b) const {
    return IsNan(b) || b < a ? b : a;
  }
};

struct Fmax {
  template <typename T>
  METAGATE_SHARED T operator()(T a, T b) const {
    return IsNan(a) || a < b ? b : a;
  }
};

struct Fmin {
  template <typename T>
  METAGATE_SHARED T operator()(T a, T b) const {
    return IsNan(a) || b < a ? b : a;
  }
};

struct Heaviside {
  template <typename T>
  METAGATE_SHARED T operator()(T a, T b) const {
    return a == 0 ? b : static_cast<T>(a > 0);
  }
};

template <typename Combine>
struct OnTruths {
  template <typename T>
  METAGATE_SHARED bool operator()(T a, T b) const {
    return Combine()(Convert<bool>(a), Convert<bool>(b));
  }
};

// A count that is negative or too large shifts every bit out.
struct ShiftLeft {
  METAGATE_SHARED int64_t operator()(int64_t a, int64_t b) const {
    return Bits(b) < 64 ? static_cast<int64_t>(Bits(a) << b) : 0;
  }
};

struct ShiftRight {
  METAGATE_SHARED int64_t operator()(int64_t a, int64_t b) const {
    return a >> (Bits(b) < 64 ? b : 63);
  }
};

}  // namespace metagate::kernels

#endif  // METAGATE_KERNELS_FUNCTORS_LOGIC_H_
