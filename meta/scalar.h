#ifndef METAGATE_META_SCALAR_H_
#define METAGATE_META_SCALAR_H_

#include <complex>

#include "metagate/core/case.h"
#include "metagate/core/dtype.h"

// A Python scalar is part of the call, so unlike a tensor's data its value is known here.
namespace metagate::meta {

// The dtype that it promotes as: bool, i64, f32 or c64.
Dtype DtypeOfScalar(const Value& scalar);

std::complex<double> ValueOfScalar(const Value& scalar);

// Whether it converts without overflow. An unsigned dtype also takes the negatives of its values.
bool FitsIn(const Value& scalar, Dtype dtype);

// Whether a bool or an int is 0 once it is cut to the width of an integer dtype.
bool WrapsToZero(const Value& scalar, Dtype dtype);

Value Negated(const Value& scalar);

}  // namespace metagate::meta

#endif  // METAGATE_META_SCALAR_H_
