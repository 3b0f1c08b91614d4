#include "metagate/meta/scalar.h"

#include <cfloat>
#include <cmath>
#include <complex>
#include <cstdint>

#include "metagate/meta/promotion.h"

namespace metagate::meta {
namespace {

double LargestFinite(Dtype dtype) {
  switch (dtype) {
    case Dtype::kF16:
    case Dtype::kC32:
      return 0x1.ffcp15;
    case Dtype::kBF16:
      return 0x1.fep127;
    case Dtype::kF32:
    case Dtype::kC64:
      return FLT_MAX;
    default:
      return DBL_MAX;
  }
}

int64_t IntegerOf(const Value& scalar) {
  const int64_t* integer = scalar.As<int64_t>();
  return integer != nullptr ? *integer : static_cast<int64_t>(ValueOfScalar(scalar) != 0.0);
}

int BitsShortOf64(Dtype dtype) { return 64 - 8 * ElementSize(dtype); }

}  // namespace

Dtype DtypeOfScalar(const Value& scalar) {
  if (scalar.As<bool>() != nullptr) return Dtype::kBool;
  if (scalar.As<int64_t>() != nullptr) return Dtype::kI64;
  return scalar.As<double>() != nullptr ? Dtype::kF32 : Dtype::kC64;
}

std::complex<double> ValueOfScalar(const Value& scalar) {
  if (const bool* flag = scalar.As<bool>()) return *flag ? 1.0 : 0.0;
  if (const int64_t* integer = scalar.As<int64_t>()) return static_cast<double>(*integer);
  if (const double* real = scalar.As<double>()) return *real;
  return *scalar.As<std::complex<double>>();
}

bool FitsIn(const Value& scalar, Dtype dtype) {
  if (dtype == Dtype::kBool) return true;
  const std::complex<double> value = ValueOfScalar(scalar);
  if (!IsComplex(dtype) && value.imag() != 0) return false;
  if (IsBoolOrInteger(dtype) && !IsBoolOrInteger(DtypeOfScalar(scalar))) {
    const bool is_unsigned = dtype == Dtype::kU8;
    const double past_largest = std::ldexp(1, 8 * ElementSize(dtype) - (is_unsigned ? 0 : 1));
    return (is_unsigned ? 0 : -past_largest) <= value.real() && value.real() < past_largest;
  }
  if (IsBoolOrInteger(dtype)) {
    const int64_t integer = IntegerOf(scalar);
    if (dtype == Dtype::kU8) return -UINT8_MAX <= integer && integer <= UINT8_MAX;
    const int64_t largest = INT64_MAX >> BitsShortOf64(dtype);
    return -largest - 1 <= integer && integer <= largest;
  }
  const auto fits = [&](double part) {
    return !std::isfinite(part) || std::abs(part) <= LargestFinite(dtype);
  };
  return fits(value.real()) && fits(value.imag());
}

bool WrapsToZero(const Value& scalar, Dtype dtype) {
  return static_cast<uint64_t>(IntegerOf(scalar)) << BitsShortOf64(dtype) == 0;
}

Value Negated(const Value& scalar) {
  if (!IsBoolOrInteger(DtypeOfScalar(scalar))) return -ValueOfScalar(scalar);
  return static_cast<int64_t>(-static_cast<uint64_t>(IntegerOf(scalar)));
}

}  // namespace metagate::meta
