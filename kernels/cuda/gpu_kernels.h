#ifndef METAGATE_KERNELS_CUDA_GPU_KERNELS_H_
#define METAGATE_KERNELS_CUDA_GPU_KERNELS_H_

namespace metagate::kernels {

// The instance of gpu::Elementwise with this KernelIndex, as cudaLaunchKernel takes it.
const void* FindGpuKernel(int index);

}  // namespace metagate::kernels

#endif  // METAGATE_KERNELS_CUDA_GPU_KERNELS_H_
