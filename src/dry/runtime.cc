// The entry points of the runtime, cudart, that are more than a row of modelled.txt. Each leaves
// out the last parameters if it has no use for them, such as a stream.

#include <cstddef>
#include <vector>

#include "device.h"
#include "driver.h"
#include "launch.h"
#include "memory.h"

namespace metagate::dry {
namespace {

struct RuntimeLaunch {
  LaunchShape shape;
  size_t shared_bytes;
};

// What <<<>>> says, until the kernel's host function takes it. A kernel's argument may launch too.
thread_local std::vector<RuntimeLaunch> configured;

// How cudaFuncAttributes and cudaPointerAttributes begin in every release.
struct KernelAttributes {
  size_t static_bytes[3];
  int most_threads;
  int from_registers_on[6];
};
struct PointerAttributes {
  int place;
  int device;
  const void* on_device;
  const void* on_host;
};

}  // namespace

extern "C" {

// What nvcc generates.

void* __cudaRegisterFatBinary() { return NewHandle(); }
char __cudaInitModule() { return 1; }

void __cudaRegisterFunction(void* /*module*/, const void* kernel, const char* /*function*/,
                            const char* name) {
  NameKernel(kernel, name);
}

int __cudaGetKernel(const void** handle, const void* kernel) {
  *handle = kernel;
  return kSuccess;
}
METAGATE_DRY_ALIAS(cudaGetFuncBySymbol, __cudaGetKernel);
METAGATE_DRY_ALIAS(cudaGetKernel, __cudaGetKernel);

unsigned __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared_bytes) {
  configured.push_back({{grid, block}, shared_bytes});
  return kSuccess;
}

int __cudaPopCallConfiguration(Dim3* grid, Dim3* block, size_t* shared_bytes, void** stream) {
  if (configured.empty()) return Pending(kInvalidConfiguration);
  *grid = configured.back().shape.grid;
  *block = configured.back().shape.block;
  *shared_bytes = configured.back().shared_bytes;
  *stream = nullptr;
  configured.pop_back();
  return kSuccess;
}

// Launches.

int cudaLaunchKernel(const void* kernel, Dim3 grid, Dim3 block, void** /*arguments*/,
                     size_t shared_bytes) {
  return Pending(Launch(kernel, {grid, block}, shared_bytes));
}
METAGATE_DRY_ALIAS(__cudaLaunchKernel, cudaLaunchKernel);
METAGATE_DRY_ALIAS(__cudaLaunchKernel_ptsz, cudaLaunchKernel);
METAGATE_DRY_ALIAS(cudaLaunchCooperativeKernel, cudaLaunchKernel);
METAGATE_DRY_ALIAS(cudaLaunchKernel_ptsz, cudaLaunchKernel);

int cudaLaunchKernelExC(const RuntimeLaunch* launch, const void* kernel) {
  return Pending(Launch(kernel, launch->shape, launch->shared_bytes));
}
METAGATE_DRY_ALIAS(cudaLaunchKernelExC_ptsz, cudaLaunchKernelExC);

int cudaLaunchHostFunc(void* /*stream*/, void (*function)(void*), void* argument) {
  function(argument);
  return Pending(Health());
}

int cudaFuncGetAttributes(KernelAttributes* attributes, const void* kernel) {
  *attributes = {.most_threads = KernelAttribute(kernel, 0)};
  int number = 4;
  for (int& value : attributes->from_registers_on) value = KernelAttribute(kernel, number++);
  return Pending(Health());
}

int cudaFuncSetAttribute(const void* kernel, int attribute, int value) {
  return Pending(SetKernelAttribute(kernel, attribute, value));
}

int cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*kernel*/, int threads,
                                                  size_t shared_bytes) {
  *blocks = ResidentBlocks(threads, shared_bytes);
  return Pending(Health());
}
METAGATE_DRY_ALIAS(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
                   cudaOccupancyMaxActiveBlocksPerMultiprocessor);

// Memory.

int cudaMalloc(void** pointer, size_t bytes) {
  return Pending(Allocate(Place::kDevice, pointer, bytes));
}
METAGATE_DRY_ALIAS(cudaMallocAsync, cudaMalloc);

int cudaHostAlloc(void** pointer, size_t bytes) {
  return Pending(Allocate(Place::kPinned, pointer, bytes));
}
METAGATE_DRY_ALIAS(cudaMallocHost, cudaHostAlloc);

int cudaFree(void* pointer) { return Pending(Free(pointer)); }
METAGATE_DRY_ALIAS(cudaFreeAsync, cudaFree);
METAGATE_DRY_ALIAS(cudaFreeHost, cudaFree);

int cudaMemcpy(void* to, const void* from, size_t bytes) { return Pending(Copy(to, from, bytes)); }
METAGATE_DRY_ALIAS(cudaMemcpy_ptds, cudaMemcpy);
METAGATE_DRY_ALIAS(cudaMemcpyAsync, cudaMemcpy);
METAGATE_DRY_ALIAS(cudaMemcpyAsync_ptsz, cudaMemcpy);

int cudaMemcpy2D(char* to, size_t to_pitch, const char* from, size_t from_pitch, size_t width,
                 size_t height) {
  int error = width > to_pitch || width > from_pitch ? kInvalidValue : kSuccess;
  for (size_t row = 0; row < height && error == kSuccess; ++row)
    error = Copy(to + row * to_pitch, from + row * from_pitch, width);
  return Pending(error);
}
METAGATE_DRY_ALIAS(cudaMemcpy2DAsync, cudaMemcpy2D);

int cudaMemset(void* to, int byte, size_t bytes) { return Pending(Fill(to, byte, bytes)); }
METAGATE_DRY_ALIAS(cudaMemset_ptds, cudaMemset);
METAGATE_DRY_ALIAS(cudaMemsetAsync, cudaMemset);
METAGATE_DRY_ALIAS(cudaMemsetAsync_ptsz, cudaMemset);

int cudaPointerGetAttributes(PointerAttributes* attributes, const void* pointer) {
  constexpr int kNoDevice = -2;
  const Place place = PlaceOf(pointer);
  *attributes = {static_cast<int>(place), place == Place::kPageable ? kNoDevice : 0,
                 place == Place::kPageable ? nullptr : pointer,
                 place == Place::kDevice ? nullptr : pointer};
  return Pending(Health());
}

// The rest.

int cudaGetLastError() { return PendingError(/*clear=*/true); }
int cudaPeekAtLastError() { return PendingError(/*clear=*/false); }
const char* cudaGetErrorName(int error) { return WordsFor(error).name; }
const char* cudaGetErrorString(int error) { return WordsFor(error).text; }

int cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least != nullptr) *least = 0;
  if (greatest != nullptr) *greatest = -5;
  return Pending(Health());
}

// So long a time that an autotuner tries each choice once.
int cudaEventElapsedTime(float* milliseconds) {
  *milliseconds = 1000;
  return Pending(Health());
}
METAGATE_DRY_ALIAS(cudaEventElapsedTime_v2, cudaEventElapsedTime);

int cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                            int* status) {
  return cuGetProcAddress_v2(name, function, CudaVersion(), flags, status);
}

int cudaGetDriverEntryPointByVersion(const char* name, void** function, int version,
                                     unsigned long long flags, int* status) {
  return cuGetProcAddress_v2(name, function, version, flags, status);
}
}

}  // namespace metagate::dry
