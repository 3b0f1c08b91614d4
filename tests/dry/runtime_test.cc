// The stand-in runtime, through the toolkit's own declarations: so its structs and numbers are held
// to the real ones.

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "metagate/dry/control.h"
#include "metagate/dry/gpus.h"

namespace metagate::dry {
namespace {

using testing::HasSubstr;

constexpr char kKernel = 0;  // Only its address counts.

cudaError_t Launch(dim3 grid = 1, dim3 block = 1, size_t shared_bytes = 0) {
  return cudaLaunchKernel(&kKernel, grid, block, nullptr, shared_bytes, nullptr);
}

char* DeviceMemory(size_t bytes) {
  void* memory = nullptr;
  EXPECT_EQ(cudaMalloc(&memory, bytes), cudaSuccess);
  return static_cast<char*>(memory);
}

TEST(DryRuntime, DescribesEachGpuAsTheToolkitsStructHasIt) {
  for (const Gpu& gpu : kGpus) {
    ASSERT_TRUE(metagate_dry_start(gpu.capability, CUDART_VERSION));
    struct {
      cudaDeviceProp device;
      char after = 7;
    } read;
    const cudaDeviceProp& device = read.device;
    ASSERT_EQ(cudaGetDeviceProperties(&read.device, 0), cudaSuccess);
    EXPECT_EQ(read.after, 7);
    EXPECT_THAT(device.name, HasSubstr(gpu.name));
    EXPECT_EQ(device.totalGlobalMem >> 30, gpu.memory_gib);
    const std::pair<cudaDeviceAttr, size_t> fields[] = {
        {cudaDevAttrComputeCapabilityMajor, device.major},
        {cudaDevAttrMaxBlockDimZ, device.maxThreadsDim[2]},
        {cudaDevAttrMaxGridDimY, device.maxGridSize[1]},
        {cudaDevAttrWarpSize, device.warpSize},
        {cudaDevAttrMultiProcessorCount, device.multiProcessorCount},
        {cudaDevAttrL2CacheSize, device.l2CacheSize},
        {cudaDevAttrMaxThreadsPerMultiProcessor, device.maxThreadsPerMultiProcessor},
        {cudaDevAttrMaxSharedMemoryPerBlock, device.sharedMemPerBlock},
        {cudaDevAttrMaxSharedMemoryPerBlockOptin, device.sharedMemPerBlockOptin},
        {cudaDevAttrMaxSharedMemoryPerMultiprocessor, device.sharedMemPerMultiprocessor},
        {cudaDevAttrMaxRegistersPerMultiprocessor, device.regsPerMultiprocessor},
        {cudaDevAttrMaxBlocksPerMultiprocessor, device.maxBlocksPerMultiProcessor},
        {cudaDevAttrCooperativeLaunch, device.cooperativeLaunch},
        {cudaDevAttrMemoryPoolsSupported, device.memoryPoolsSupported}};
    for (const auto& [attribute, field] : fields) {
      int value = 0;
      EXPECT_EQ(cudaDeviceGetAttribute(&value, attribute, 0), cudaSuccess);
      EXPECT_GT(value, 0) << attribute;
      EXPECT_EQ(value, field) << attribute;
    }
    cudaFuncAttributes kernel;
    ASSERT_EQ(cudaFuncGetAttributes(&kernel, &kKernel), cudaSuccess);
    EXPECT_EQ(kernel.ptxVersion, 10 * device.major + device.minor);
    EXPECT_EQ(kernel.maxDynamicSharedSizeBytes, device.sharedMemPerBlock);
  }
  EXPECT_FALSE(metagate_dry_start("3.5", CUDART_VERSION));
}

TEST(DryRuntime, HoldsLaunchesToTheLimitsAndKeepsTheErrorUntilItIsTaken) {
  const struct {
    dim3 grid;
    dim3 block;
    size_t shared_bytes;
    cudaError_t error;
  } rows[] = {{{2147483647, 65535, 65535}, {16, 1, 64}, 48 << 10, cudaSuccess},
              {{1, 0, 1}, 32, 0, cudaErrorInvalidConfiguration},
              {{1, 1, 65536}, 32, 0, cudaErrorInvalidConfiguration},
              {2147483648U, 32, 0, cudaErrorInvalidConfiguration},
              {1, 0, 0, cudaErrorInvalidConfiguration},
              {1, {1, 1, 65}, 0, cudaErrorInvalidConfiguration},
              {1, {33, 32, 1}, 0, cudaErrorInvalidConfiguration},
              {1, 32, (48 << 10) + 1, cudaErrorInvalidValue}};
  for (const auto& [grid, block, shared_bytes, error] : rows) {
    EXPECT_EQ(Launch(grid, block, shared_bytes), error);
    EXPECT_EQ(Launch(), cudaSuccess);
    EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
    EXPECT_EQ(cudaGetLastError(), error);
    const cudaLaunchConfig_t runtime = {grid, block, shared_bytes};
    EXPECT_EQ(cudaLaunchKernelExC(&runtime, &kKernel, nullptr), error);
    EXPECT_EQ(cudaGetLastError(), error);
    const CUlaunchConfig driver = {
        grid.x, grid.y, grid.z, block.x, block.y, block.z, static_cast<unsigned>(shared_bytes)};
    EXPECT_EQ(cuLaunchKernelEx(&driver, nullptr, nullptr, nullptr),
              error == cudaSuccess ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  }
  const auto opt_in = [](int bytes) {
    return cudaFuncSetAttribute(&kKernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  };
  EXPECT_EQ(opt_in(228 << 10), cudaErrorInvalidValue);
  EXPECT_EQ(opt_in(64 << 10), cudaSuccess);
  EXPECT_EQ(Launch(1, 32, 64 << 10), cudaSuccess);
}

// Against a model that tracks each byte.
TEST(DryRuntime, ReadsBackExactlyWhatNoKernelMayHaveWritten) {
  constexpr size_t kBytes = 48;
  struct Byte {
    char value = 0;
    bool known = false;
    bool held = false;
  };
  std::vector<Byte> model(kBytes);
  char* device = DeviceMemory(kBytes);
  std::mt19937 random(0);
  int reads[2] = {};
  for (int step = 0; step < 20000; ++step) {
    const size_t size = 1 + random() % 16;
    const size_t at = random() % (kBytes - size + 1);
    const size_t from = random() % (kBytes - size + 1);
    std::vector<char> host(size);
    const int action = random() % 20;
    if (action < 6) {
      for (size_t i = 0; i < size; ++i) model[at + i] = {host[i] = random(), true};
      cudaMemcpy(device + at, host.data(), size, cudaMemcpyHostToDevice);
    } else if (action < 8) {
      std::fill_n(model.begin() + at, size, Byte{static_cast<char>(step), true});
      cudaMemset(device + at, step, size);
    } else if (action < 10) {
      const std::vector<Byte> source(model.begin() + from, model.begin() + from + size);
      for (size_t i = 0; i < size; ++i) model[at + i] = {source[i].value, source[i].known};
      cudaMemcpy(device + at, device + from, size, cudaMemcpyDeviceToDevice);
    } else if (action < 12) {
      for (size_t i = at; i < at + size; ++i) model[i].held = model[i].known;
      metagate_dry_hold(device + at, size);
    } else if (action == 12) {
      for (Byte& byte : model) byte.known &= byte.held;
      Launch();
    } else if (action == 13) {
      for (Byte& byte : model) byte = {};
      metagate_dry_release_all();
      Launch();
    } else {
      metagate_dry_begin_case(-1, "");
      const cudaError_t error = cudaMemcpy(host.data(), device + at, size, cudaMemcpyDeviceToHost);
      const bool known = std::all_of(&model[at], &model[at] + size, [](Byte b) { return b.known; });
      ASSERT_EQ(metagate_dry_end_case() == nullptr, known) << step;
      ASSERT_EQ(error == cudaSuccess, known) << step;
      for (size_t i = 0; known && i < size; ++i) ASSERT_EQ(host[i], model[at + i].value) << step;
      ++reads[known];
    }
  }
  EXPECT_GT(std::min(reads[0], reads[1]), 500);
  EXPECT_EQ(cudaMemset(device + 1, 0, kBytes), cudaErrorInvalidValue);
}

TEST(DryRuntime, TellsOfTheFirstDoubtAtOnce) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  metagate_dry_begin_case(ends[1], "doubt");
  void* managed = nullptr;
  EXPECT_EQ(cudaMallocManaged(&managed, 8), cudaErrorNotSupported);
  EXPECT_EQ(cudaGraphLaunch(nullptr, nullptr), cudaErrorNotSupported);
  char told[16] = {};
  EXPECT_EQ(read(ends[0], told, sizeof told), 5);
  EXPECT_THAT(metagate_dry_end_case(), HasSubstr("cudaMallocManaged"));
}

TEST(DryRuntimeDeathTest, TheHostCannotTouchTheDevicesMemory) {
  volatile char* device = DeviceMemory(8);
  EXPECT_DEATH(*device = 1, "");
}

// Unless a gate has started it, for that is what a worker must be ready for.
TEST(DryRuntimeDeathTest, ADeviceThatWasStartedIsLostInAFork) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // Another test may have started it.
  const auto status_in_fork = [] {
    cudaDeviceSynchronize();
    if (fork() == 0) _exit(cudaDeviceSynchronize());
    int status = 0;
    wait(&status);
    _exit(WEXITSTATUS(status));
  };
  EXPECT_EXIT(status_in_fork(), testing::ExitedWithCode(cudaErrorInitializationError), "");
}

}  // namespace
}  // namespace metagate::dry
