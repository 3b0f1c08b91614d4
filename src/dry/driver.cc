// The entry points of the driver, libcuda, that are more than a row of modelled.txt. Each leaves
// out the last parameters if it has no use for them, such as a stream.

#include "driver.h"

#include <dlfcn.h>

#include <cstdint>
#include <cstring>
#include <string>

#include "device.h"
#include "launch.h"
#include "memory.h"

namespace metagate::dry {
namespace {

int LaunchByDriver(const void* kernel, LaunchShape shape, unsigned shared_bytes) {
  const int error = Launch(kernel, shape, shared_bytes);
  return error == kInvalidConfiguration ? kInvalidValue : error;
}

// The one context, which every thread has.
void* Context() {
  static void* const context = NewHandle();
  return context;
}

}  // namespace

extern "C" {

int cuGetProcAddress_v2(const char* name, void** function, int /*version*/,
                        unsigned long long /*flags*/, int* status) {
  static void* const self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  *function = dlsym(self, (name + std::string("_v2")).c_str());
  if (*function == nullptr) *function = dlsym(self, name);
  if (status != nullptr) *status = *function == nullptr;
  return kSuccess;
}

int cuGetProcAddress(const char* name, void** function, int version, unsigned long long flags) {
  cuGetProcAddress_v2(name, function, version, flags, nullptr);
  return *function != nullptr ? kSuccess : kNotFound;
}

// Only NVIDIA's own runtime asks for these tables, which are not documented.
int cuGetExportTable() {
  NoteSpoiled();
  Doubt(
      "has a CUDA runtime of its own, which a dry run cannot replace; link it with -cudart shared");
  return kNotSupported;
}

int cuGetErrorName(int error, const char** name) {
  *name = WordsFor(error).name;
  return kSuccess;
}

int cuGetErrorString(int error, const char** text) {
  *text = WordsFor(error).text;
  return kSuccess;
}

int cuCtxGetCurrent(void** context) {
  *context = Context();
  return Health();
}
METAGATE_DRY_ALIAS(cuCtxPopCurrent_v2, cuCtxGetCurrent);
METAGATE_DRY_ALIAS(cuDevicePrimaryCtxRetain, cuCtxGetCurrent);

int cuDevicePrimaryCtxGetState(int /*device*/, unsigned* flags, int* active) {
  *flags = 0;
  *active = 1;
  return Health();
}

int cuMemAlloc_v2(void** pointer, size_t bytes) { return Allocate(Place::kDevice, pointer, bytes); }
int cuMemFree_v2(void* pointer) { return Free(pointer); }
int cuMemsetD8_v2(void* to, unsigned char byte, size_t bytes) { return Fill(to, byte, bytes); }
METAGATE_DRY_ALIAS(cuMemsetD8Async, cuMemsetD8_v2);

int cuMemcpy(void* to, const void* from, size_t bytes) { return Copy(to, from, bytes); }
METAGATE_DRY_ALIAS(cuMemcpyAsync, cuMemcpy);
METAGATE_DRY_ALIAS(cuMemcpyDtoD_v2, cuMemcpy);
METAGATE_DRY_ALIAS(cuMemcpyDtoDAsync_v2, cuMemcpy);
METAGATE_DRY_ALIAS(cuMemcpyDtoH_v2, cuMemcpy);
METAGATE_DRY_ALIAS(cuMemcpyDtoHAsync_v2, cuMemcpy);
METAGATE_DRY_ALIAS(cuMemcpyHtoD_v2, cuMemcpy);
METAGATE_DRY_ALIAS(cuMemcpyHtoDAsync_v2, cuMemcpy);

int cuPointerGetAttribute(void* value, int attribute, void* pointer) {
  enum { kContext = 1, kMemoryType = 2, kDevicePointer = 3, kIsManaged = 8, kOrdinal = 9 };
  const Place place = PlaceOf(pointer);
  if (place == Place::kPageable) return kInvalidValue;
  if (attribute == kContext) {
    *static_cast<void**>(value) = Context();
  } else if (attribute == kDevicePointer && place == Place::kDevice) {
    *static_cast<void**>(value) = pointer;
  } else if (attribute == kDevicePointer) {
    return Unmodelled("the host's memory in a kernel");
  } else if (attribute == kMemoryType || attribute == kIsManaged || attribute == kOrdinal) {
    *static_cast<int*>(value) = attribute == kMemoryType ? static_cast<int>(place) : 0;
  } else {
    return Unmodelled("a pointer's attribute " + std::to_string(attribute));
  }
  return Health();
}

int cuModuleGetFunction(void** kernel, void* /*module*/, const char* name) {
  *kernel = NewHandle();
  NameKernel(*kernel, strdup(name));  // It lives as long as the kernel, which is never unloaded.
  return Health();
}
METAGATE_DRY_ALIAS(cuLibraryGetKernel, cuModuleGetFunction);

int cuKernelGetFunction(void** function, void* kernel) {
  *function = kernel;
  return Health();
}

int cuFuncGetAttribute(int* value, int attribute, const void* kernel) {
  *value = KernelAttribute(kernel, attribute);
  return Health();
}
METAGATE_DRY_ALIAS(cuKernelGetAttribute, cuFuncGetAttribute);

int cuFuncSetAttribute(const void* kernel, int attribute, int value) {
  return SetKernelAttribute(kernel, attribute, value);
}

int cuKernelSetAttribute(int attribute, int value, const void* kernel) {
  return SetKernelAttribute(kernel, attribute, value);
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*kernel*/, int threads,
                                                size_t shared_bytes) {
  *blocks = ResidentBlocks(threads, shared_bytes);
  return Health();
}

int cuLaunchKernel(const void* kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes) {
  return LaunchByDriver(kernel, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}},
                        shared_bytes);
}
METAGATE_DRY_ALIAS(cuLaunchKernel_ptsz, cuLaunchKernel);
METAGATE_DRY_ALIAS(cuLaunchCooperativeKernel, cuLaunchKernel);

struct DriverLaunch {
  LaunchShape shape;
  unsigned shared_bytes;
};

int cuLaunchKernelEx(const DriverLaunch* launch, const void* kernel) {
  return LaunchByDriver(kernel, launch->shape, launch->shared_bytes);
}
METAGATE_DRY_ALIAS(cuLaunchKernelEx_ptsz, cuLaunchKernelEx);

// Hopper's kernels refuse many layouts only here, so this keeps to the rules that cuda.h gives for
// every dtype.
int cuTensorMapEncodeTiled(void* map, int /*dtype*/, unsigned rank, const void* start,
                           const uint64_t* sizes, const uint64_t* strides, const unsigned* box) {
  constexpr size_t kMapBytes = 128;
  bool valid = rank >= 1 && rank <= 5 && reinterpret_cast<uintptr_t>(start) % 16 == 0;
  for (unsigned d = 0; valid && d < rank; ++d) {
    valid = sizes[d] > 0 && sizes[d] <= uint64_t{1} << 32 && box[d] > 0 && box[d] <= 256 &&
            (d == 0 || (strides[d - 1] % 16 == 0 && strides[d - 1] < uint64_t{1} << 40));
  }
  std::memset(map, 0, kMapBytes);
  return valid ? Health() : kInvalidValue;
}
}

}  // namespace metagate::dry
