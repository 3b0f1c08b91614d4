#include <cstdlib>

#include "axpy.h"
#include "vector.h"

namespace blas {
namespace {

template <typename X, typename Y, typename Out>
__global__ void Axpy(double alpha, Vector<X> x, Vector<Y> y, Out* out, int64_t length) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < length) out[i] = alpha * x.data[i * x.stride] + y.data[i * y.stride];
}

void Check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

}  // namespace

DLManagedTensor* AxpyCuda(double alpha, const DLTensor& x, const DLTensor& y) {
  return Dispatch(x, y, [&](auto xs, auto ys, auto zero) {
    constexpr int kThreads = 256;
    const int64_t length = x.shape[0];
    decltype(zero)* out = nullptr;
    Check(cudaMalloc(&out, length * sizeof zero));
    const std::shared_ptr<void> memory(out, cudaFree);
    Axpy<<<length / kThreads + 1, kThreads>>>(alpha, xs, ys, out, length);
    Check(cudaGetLastError());
    // A fault inside a kernel loses the device. Ending the process makes that this case's crash.
    if (cudaDeviceSynchronize() != cudaSuccess) std::abort();
    return NewVector(x, 8 * sizeof zero, memory);
  });
}

}  // namespace blas
