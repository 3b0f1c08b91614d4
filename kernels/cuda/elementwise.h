#ifndef METAGATE_KERNELS_CUDA_ELEMENTWISE_H_
#define METAGATE_KERNELS_CUDA_ELEMENTWISE_H_

#include <cstdint>

#include "metagate/kernels/launch.h"

// The CUDA kernel. nvcc compiles it for the GPU, and the host's compiler for the emulator.
#ifdef __CUDACC__
// The parameter is read where the launch put it, rather than copied for each thread.
#define METAGATE_KERNEL_PARAMETER(type) const __grid_constant__ type
#else
#include "metagate/kernels/cuda/emulation.h"
#define METAGATE_KERNEL_PARAMETER(type) const type&
#endif

namespace metagate::kernels {

// Each compiler has its own kernels, which the linker must not take for one.
#ifdef __CUDACC__
namespace gpu {
#else
namespace emulated {
#endif

// A launch has at most 2^28 elements, so 32-bit division will do.
static __device__ Offsets OffsetsOf(const Launch& launch, uint32_t element) {
  Offsets at = {};
  for (int i = 0; i < launch.rank; ++i) {
    const Axis& axis = launch.axes[i];
    const auto size = static_cast<uint32_t>(axis.size);
    const int64_t index = element % size;
    element /= size;
    at.lhs += index * axis.step.lhs;
    at.rhs += index * axis.step.rhs;
    at.out += index * axis.step.out;
  }
  return at;
}

// `running` is memory of the host. No thread touches a tensor before its block has put the launch's
// `number` there, so the host can name the kernel that faulted although the device is lost.
template <typename Functor, typename Wide>
__global__ void Elementwise(METAGATE_KERNEL_PARAMETER(Launch) launch, volatile int* running,
                            int number) {
  if (threadIdx.x == 0) {
    *running = number;
    __threadfence_system();
  }
  __syncthreads();

  const uint32_t first = blockIdx.x * blockDim.x + threadIdx.x;
  for (uint32_t element = first; element < launch.elements; element += gridDim.x * blockDim.x) {
    ComputeElement<Functor, Wide>(launch, OffsetsOf(launch, element));
  }

  if (first == 0) {
    launch.context.receipt->output = launch.out;
#ifdef __CUDA_ARCH__
    launch.context.receipt->writer = Writer::kGpuKernel;
#else
    launch.context.receipt->writer = Writer::kEmulatedKernel;
#endif
  }
}

}  // namespace gpu or emulated
}  // namespace metagate::kernels

#endif  // METAGATE_KERNELS_CUDA_ELEMENTWISE_H_
