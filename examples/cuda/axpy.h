#ifndef BLAS_AXPY_H_
#define BLAS_AXPY_H_

#include <dlpack/dlpack.h>

// alpha * x + y, for two vectors of one length, each of f32 or f64. The caller owns the result.
// These know nothing of metagate, and throw on bad arguments.
namespace blas {

DLManagedTensor* AxpyCpu(double alpha, const DLTensor& x, const DLTensor& y);
DLManagedTensor* AxpyCuda(double alpha, const DLTensor& x, const DLTensor& y);

// What a compiler calls: it reads no data, and the result has none.
DLManagedTensor* AxpyMeta(double alpha, const DLTensor& x, const DLTensor& y);

}  // namespace blas

#endif  // BLAS_AXPY_H_
