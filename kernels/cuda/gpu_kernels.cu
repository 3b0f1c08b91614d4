// All that nvcc compiles. The calls to the CUDA runtime are plain C++, in gpu_device.cc.

#include "metagate/kernels/cuda/elementwise.h"
#include "metagate/kernels/cuda/gpu_kernels.h"
#include "metagate/kernels/ops.h"

namespace metagate::kernels {
namespace {

struct GpuBackend {
  using Entry = const void*;

  template <typename Functor, typename Wide>
  static Entry Get() {
    void (*const kernel)(Launch, volatile int*, int) = gpu::Elementwise<Functor, Wide>;
    return reinterpret_cast<Entry>(kernel);
  }
};

}  // namespace

const void* FindGpuKernel(int index) { return FindKernel<GpuBackend>(index); }

}  // namespace metagate::kernels
