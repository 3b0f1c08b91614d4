#ifndef METAGATE_DRY_LAUNCH_H_
#define METAGATE_DRY_LAUNCH_H_

#include <cstddef>

// Launches, which are held against the device's limits and then not made. A kernel goes by the
// address of its host function, or by a handle.
namespace metagate::dry {

struct Dim3 {
  unsigned x;
  unsigned y;
  unsigned z;
};

// How the runtime's and the driver's descriptions of a launch both begin.
struct LaunchShape {
  Dim3 grid;
  Dim3 block;
};

inline constexpr Dim3 kLargestGrid = {2147483647, 65535, 65535};
inline constexpr Dim3 kLargestBlock = {1024, 1024, 64};
inline constexpr int kThreadsPerBlock = 1024;
inline constexpr int kSharedBytesUnlessRaised = 48 << 10;

// `name` may be mangled.
void NameKernel(const void* kernel, const char* name);

// An Error of the runtime.
int Launch(const void* kernel, LaunchShape shape, size_t shared_bytes);

// Attributes are numbered as the driver has them. Those that only the compiled code knows, such as
// its registers, are a small kernel's.
int KernelAttribute(const void* kernel, int attribute);
int SetKernelAttribute(const void* kernel, int attribute, int value);

// How many such blocks fit one multiprocessor.
int ResidentBlocks(int threads, size_t shared_bytes);

}  // namespace metagate::dry

#endif  // METAGATE_DRY_LAUNCH_H_
