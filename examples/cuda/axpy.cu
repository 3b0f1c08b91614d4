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
    // Two planted faults, which the CPU's code lacks. An empty vector gets an empty grid, which is
    // an error that nothing here reads; and the result of a strided x is always f32.
    Axpy<<<(length + kThreads - 1) / kThreads, kThreads>>>(alpha, xs, ys, out, length);
    return NewVector(x, xs.stride > 1 && length > 1 ? 32 : 8 * sizeof zero, memory);
  });
}

}  // namespace blas
