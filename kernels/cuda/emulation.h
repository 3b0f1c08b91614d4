#ifndef METAGATE_KERNELS_CUDA_EMULATION_H_
#define METAGATE_KERNELS_CUDA_EMULATION_H_

#include <cstdint>

// As much of CUDA as elementwise.h uses, for a host compiler and without the toolkit.
#define __global__
#define __device__

namespace metagate::kernels::emulated {

struct Index {
  uint32_t x;
};

inline thread_local Index gridDim;
inline thread_local Index blockDim;
inline thread_local Index blockIdx;
inline thread_local Index threadIdx;

// A block's threads run one after another, from thread 0. That honours a barrier which only waits
// for thread 0, and the kernel has no other.
inline void __syncthreads() {}
inline void __threadfence_system() {}

}  // namespace metagate::kernels::emulated

#endif  // METAGATE_KERNELS_CUDA_EMULATION_H_
