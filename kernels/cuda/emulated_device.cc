#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <vector>

#include "metagate/kernels/cuda/elementwise.h"
#include "metagate/kernels/device.h"
#include "metagate/kernels/ops.h"

namespace metagate::kernels {
namespace {

struct EmulatedBackend {
  using Entry = void (*)(const Launch&, volatile int*, int);

  template <typename Functor, typename Wide>
  static Entry Get() {
    return emulated::Elementwise<Functor, Wide>;
  }
};

class EmulatedDevice final : public Device {
 public:
  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<std::byte*> Upload(absl::Span<std::byte> memory) override {
    memory_.assign(memory.begin(), memory.end());
    return memory_.data();
  }

  // The grid is tiny, so that small tensors meet what large ones meet on a GPU: several blocks, a
  // last one with idle threads, and more elements than threads. Blocks run last to first.
  absl::Status Start(const Launch& launch) override {
    constexpr int64_t kMaxBlocks = 8;
    uint32_t threads = 2;
    while (launch.elements >= threads && launch.elements % threads == 0) ++threads;
    const int64_t blocks = std::min((launch.elements + threads - 1) / threads, kMaxBlocks);

    const EmulatedBackend::Entry kernel = FindKernel<EmulatedBackend>(launch.kernel);
    int running = 0;
    emulated::gridDim.x = static_cast<uint32_t>(blocks);
    emulated::blockDim.x = threads;
    for (uint32_t block = emulated::gridDim.x; block-- > 0;) {
      emulated::blockIdx.x = block;
      for (uint32_t thread = 0; thread < threads; ++thread) {
        emulated::threadIdx.x = thread;
        kernel(launch, &running, 0);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Download(absl::Span<std::byte> memory) override {
    std::memcpy(memory.data(), memory_.data(), memory.size());
    return absl::OkStatus();
  }

  absl::StatusOr<Symbol> Locate(const void* address) override {
    const std::less<const void*> before;
    const bool inside =
        !before(address, memory_.data()) && before(address, memory_.data() + memory_.size());
    return inside ? info_.name : CpuDevice();
  }

 private:
  DeviceInfo info_ = {
      .name = CudaDevice(), .writer = Writer::kEmulatedKernel, .hardware = "emulated on the host"};
  std::vector<std::byte> memory_;
};

}  // namespace

std::unique_ptr<Device> MakeEmulatedCudaDevice() { return std::make_unique<EmulatedDevice>(); }

}  // namespace metagate::kernels
