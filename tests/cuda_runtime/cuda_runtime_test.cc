// Runs the GPU device's host code against a stand-in for the CUDA runtime. That tests how it uses
// the runtime and handles its errors. It says nothing about a GPU.

#include <cuda_runtime_api.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "metagate/kernels/cuda/gpu_kernels.h"
#include "tests/kernels/helpers.h"

namespace metagate::kernels {
namespace {

// As on a GPU, nothing that is queued happens before the stream is synchronised.
struct Runtime {
  cudaError_t Call(const std::string& name) {
    ++calls[name];
    return name == failing ? cudaErrorUnknown : sticky;
  }

  std::map<std::string, int> calls;
  std::string failing;
  int64_t faulting_elements = -1;  // A kernel with this many dies.
  Writer signature = Writer::kGpuKernel;
  cudaMemoryType memory_type = cudaMemoryTypeDevice;
  cudaError_t sticky = cudaSuccess;
  std::vector<std::function<void()>> queue;
  std::vector<std::byte> memory;
  int pinned = 0;
};

Runtime runtime;

class CudaRuntime : public ::testing::Test {
 protected:
  void SetUp() override { runtime = {}; }
};

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST_F(CudaRuntime, ABatchSynchronisesOnce) {
  Executor executor(OpenCudaDevice().value());
  EXPECT_THAT(
      Answers(executor,
              {"add(f32[5], f16[]@cpu)", "sub(bool[5], 1)", "fmod(i8[5], 0)", "mul(f32[0], 2)",
               "mul_(i32[300,500]{1,300}, 2)"},
              /*messages=*/false),
      ElementsAre("f32[5]", "rejected", "i8[5]", "f32[0]", "i32[300,500]{1,300} aliases=0"));
  EXPECT_EQ(runtime.calls["cudaLaunchKernel"], 4);  // Two for the one in place.
  EXPECT_EQ(runtime.calls["cudaStreamSynchronize"], 1);
  EXPECT_EQ(runtime.calls["cudaPointerGetAttributes"], 4);
  EXPECT_THAT(Answers(executor, {"add(f64[1000,1000], 1)"}), ElementsAre("f64[1000,1000]"));
}

TEST_F(CudaRuntime, AFaultNamesItsCaseAndEndsTheSide) {
  runtime.faulting_elements = 7;
  Executor executor(OpenCudaDevice().value());
  const auto error = ElementsAre(HasSubstr("error: the kernel of mul(f32[7], 2) faulted: "));
  EXPECT_THAT(
      Answers(executor, {"add(f32[5], 1)", "add(f32[0], 1)", "mul(f32[7], 2)", "add(f32[9], 1)"}),
      error);
  EXPECT_THAT(Answers(executor, {"add(f32[5], 1)"}), error);
}

TEST_F(CudaRuntime, EveryCallIsChecked) {
  const auto run = []() -> std::string {
    auto device = OpenCudaDevice();
    return device.ok() ? Answer(*std::move(device), "add(f32[5], 1)") : device.status().ToString();
  };
  ASSERT_EQ(run(), "f32[5]");
  std::map<std::string, int> calls = runtime.calls;
  calls.erase("cudaFreeHost");  // These two only tidy up at the end.
  calls.erase("cudaStreamDestroy");
  EXPECT_GE(calls.size(), 12);
  for (const auto& [name, count] : calls) {
    runtime = {.failing = name};
    EXPECT_THAT(run(), HasSubstr(name));
  }
}

TEST_F(CudaRuntime, HostMemoryIsReported) {
  runtime.memory_type = cudaMemoryTypeHost;
  EXPECT_EQ(Answer(OpenCudaDevice().value(), "add(f32[5], 1)"), "f32[5]@cpu");
}

TEST_F(CudaRuntime, HostCodeCannotPassForAKernel) {
  runtime.signature = Writer::kHostLoop;
  EXPECT_THAT(Answer(OpenCudaDevice().value(), "add(f32[5], 1)"),
              HasSubstr("written by a loop on the host"));
}

}  // namespace

const void* FindGpuKernel(int /*index*/) { return &runtime; }

}  // namespace metagate::kernels

using metagate::kernels::runtime;

const char* cudaGetErrorName(cudaError_t) { return "an error"; }
const char* cudaGetErrorString(cudaError_t) { return "it failed"; }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return runtime.Call("cudaGetDeviceCount");
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp*, int) {
  return runtime.Call("cudaGetDeviceProperties");
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, const void*) {
  return runtime.Call("cudaFuncGetAttributes");
}
cudaError_t cudaStreamCreate(cudaStream_t*) { return runtime.Call("cudaStreamCreate"); }
cudaError_t cudaStreamDestroy(cudaStream_t) { return runtime.Call("cudaStreamDestroy"); }
cudaError_t cudaFreeHost(void*) { return runtime.Call("cudaFreeHost"); }
cudaError_t cudaFree(void*) { return runtime.Call("cudaFree"); }

cudaError_t cudaHostAlloc(void** address, size_t, unsigned) {
  *address = &runtime.pinned;
  return runtime.Call("cudaHostAlloc");
}

cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned) {
  *on_device = on_host;
  return runtime.Call("cudaHostGetDevicePointer");
}

cudaError_t cudaMalloc(void** address, size_t size) {
  runtime.memory = std::vector<std::byte>(size);
  *address = runtime.memory.data();
  return runtime.Call("cudaMalloc");
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void*) {
  attributes->type = runtime.memory_type;
  return runtime.Call("cudaPointerGetAttributes");
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t) {
  EXPECT_EQ(kind == cudaMemcpyHostToDevice ? to : from, runtime.memory.data());
  EXPECT_LE(size, runtime.memory.size());
  runtime.queue.emplace_back([=] { std::memcpy(to, from, size); });
  return runtime.Call("cudaMemcpyAsync");
}

cudaError_t cudaLaunchKernel(const void*, dim3 grid, dim3 block, void** arguments, size_t,
                             cudaStream_t) {
  EXPECT_TRUE(grid.x >= 1 && block.x >= 1 && block.x <= 1024);
  const auto launch = *static_cast<metagate::kernels::Launch*>(arguments[0]);
  int* const running = *static_cast<int**>(arguments[1]);
  const int number = *static_cast<int*>(arguments[2]);
  runtime.queue.emplace_back([=] {
    *running = number;
    if (launch.elements == runtime.faulting_elements) runtime.sticky = cudaErrorIllegalAddress;
    RunOnHost(launch);
    launch.context.receipt->writer = runtime.signature;
  });
  return runtime.Call("cudaLaunchKernel");
}

cudaError_t cudaStreamSynchronize(cudaStream_t) {
  for (const auto& work : runtime.queue) {
    if (runtime.sticky == cudaSuccess) work();
  }
  runtime.queue.clear();
  return runtime.Call("cudaStreamSynchronize");
}
