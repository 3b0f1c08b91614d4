#include <cuda_runtime_api.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "metagate/core/status.h"
#include "metagate/kernels/cuda/gpu_kernels.h"
#include "metagate/kernels/device.h"

namespace metagate::kernels {
namespace {

static_assert(sizeof(Launch) <= 4000, "a kernel's parameters may take 4 KB in all");

absl::Status Checked(cudaError_t error, const char* call) {
  if (error == cudaSuccess) return absl::OkStatus();
  return Unavailable(call, ": ", cudaGetErrorString(error), " (", cudaGetErrorName(error), ")");
}

#define METAGATE_CUDA_CALL(function, ...) Checked(function(__VA_ARGS__), #function)

// It uses device 0, which is every thread's default; CUDA_VISIBLE_DEVICES says which GPU that is.
class GpuDevice final : public Device {
 public:
  GpuDevice() = default;
  GpuDevice(const GpuDevice&) = delete;
  GpuDevice& operator=(const GpuDevice&) = delete;

  // These fail only if the device is lost, which has been reported, or the runtime has shut down.
  ~GpuDevice() override {
    if (memory_ != nullptr) METAGATE_CUDA_CALL(cudaFree, memory_).IgnoreError();
    if (running_ != nullptr) METAGATE_CUDA_CALL(cudaFreeHost, running_).IgnoreError();
    if (stream_ != nullptr) METAGATE_CUDA_CALL(cudaStreamDestroy, stream_).IgnoreError();
  }

  absl::Status Open() {
    int count = 0;
    const cudaError_t found = cudaGetDeviceCount(&count);
    if (found == cudaErrorInsufficientDriver) {
      return Unavailable("no driver for CUDA ", CUDART_VERSION / 1000);
    }
    if (found == cudaErrorNoDevice || (found == cudaSuccess && count == 0)) {
      return Unavailable("no CUDA device");
    }
    METAGATE_RETURN_IF_ERROR(Checked(found, "cudaGetDeviceCount"));

    cudaDeviceProp properties = {};
    METAGATE_RETURN_IF_ERROR(METAGATE_CUDA_CALL(cudaGetDeviceProperties, &properties, 0));
    info_.hardware = properties.name;
    // This fails if the build has no code that this GPU can run.
    cudaFuncAttributes attributes = {};
    METAGATE_RETURN_IF_ERROR(
        METAGATE_CUDA_CALL(cudaFuncGetAttributes, &attributes, FindGpuKernel(0)));
    METAGATE_RETURN_IF_ERROR(METAGATE_CUDA_CALL(cudaStreamCreate, &stream_));
    METAGATE_RETURN_IF_ERROR(
        METAGATE_CUDA_CALL(cudaHostAlloc, &running_, sizeof(int), cudaHostAllocMapped));
    return METAGATE_CUDA_CALL(cudaHostGetDevicePointer, &running_on_device_, running_, 0);
  }

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<std::byte*> Upload(absl::Span<std::byte> memory) override {
    if (memory.size() > capacity_) {
      void* const old = std::exchange(memory_, nullptr);
      capacity_ = 0;
      METAGATE_RETURN_IF_ERROR(METAGATE_CUDA_CALL(cudaFree, old));
      METAGATE_RETURN_IF_ERROR(METAGATE_CUDA_CALL(cudaMalloc, &memory_, memory.size()));
      capacity_ = memory.size();
    }
    started_ = 0;
    *static_cast<volatile int*>(running_) = -1;
    METAGATE_RETURN_IF_ERROR(METAGATE_CUDA_CALL(cudaMemcpyAsync, memory_, memory.data(),
                                                memory.size(), cudaMemcpyHostToDevice, stream_));
    return static_cast<std::byte*>(memory_);
  }

  absl::Status Start(const Launch& launch) override {
    constexpr int64_t kThreads = 128;
    constexpr int64_t kMaxBlocks = 1024;
    const int64_t blocks =
        std::clamp<int64_t>((launch.elements + kThreads - 1) / kThreads, 1, kMaxBlocks);
    int number = started_++;
    // The runtime copies the arguments before it returns, and does not write to them.
    void* arguments[] = {const_cast<Launch*>(&launch), static_cast<void*>(&running_on_device_),
                         &number};
    return METAGATE_CUDA_CALL(cudaLaunchKernel, FindGpuKernel(launch.kernel),
                              dim3(static_cast<unsigned>(blocks)), dim3(kThreads), arguments, 0,
                              stream_);
  }

  absl::Status Download(absl::Span<std::byte> memory) override {
    METAGATE_RETURN_IF_ERROR(METAGATE_CUDA_CALL(cudaMemcpyAsync, memory.data(), memory_,
                                                memory.size(), cudaMemcpyDeviceToHost, stream_));
    return METAGATE_CUDA_CALL(cudaStreamSynchronize, stream_);
  }

  // Kernels of one stream run in order, and none starts after a fault.
  std::optional<int> Culprit() const override {
    const int number = *static_cast<volatile int*>(running_);
    return number < 0 ? std::nullopt : std::optional(number);
  }

  absl::StatusOr<Symbol> Locate(const void* address) override {
    cudaPointerAttributes attributes = {};
    METAGATE_RETURN_IF_ERROR(METAGATE_CUDA_CALL(cudaPointerGetAttributes, &attributes, address));
    return attributes.type == cudaMemoryTypeDevice ? info_.name : CpuDevice();
  }

 private:
  // Exclusive, because a fault ends all of a process's work on the GPU and must be blamed rightly.
  DeviceInfo info_ = {.name = CudaDevice(),
                      .writer = Writer::kGpuKernel,
                      .batch_bytes = size_t{16} << 20,
                      .exclusive = true};
  cudaStream_t stream_ = nullptr;
  void* memory_ = nullptr;
  size_t capacity_ = 0;
  void* running_ = nullptr;  // An int in pinned memory of the host, which kernels write.
  void* running_on_device_ = nullptr;
  int started_ = 0;
};

#undef METAGATE_CUDA_CALL

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice() {
  auto device = std::make_unique<GpuDevice>();
  METAGATE_RETURN_IF_ERROR(device->Open());
  return std::unique_ptr<Device>(std::move(device));
}

}  // namespace metagate::kernels
