#include <algorithm>
#include <array>
#include <memory>

#include "metagate/kernels/device.h"
#include "metagate/kernels/ops.h"

namespace metagate::kernels {
namespace {

struct HostBackend {
  using Entry = void (*)(const Launch&, const Offsets&);

  template <typename Functor, typename Wide>
  static Entry Get() {
    return ComputeElement<Functor, Wide>;
  }
};

void Advance(Offsets& at, const Offsets& step, int64_t times) {
  at.lhs += step.lhs * times;
  at.rhs += step.rhs * times;
  at.out += step.out * times;
}

class CpuDeviceImpl final : public Device {
 public:
  const DeviceInfo& info() const override { return info_; }
  absl::StatusOr<std::byte*> Upload(absl::Span<std::byte> memory) override { return memory.data(); }
  absl::Status Start(const Launch& launch) override {
    RunOnHost(launch);
    return absl::OkStatus();
  }
  absl::Status Download(absl::Span<std::byte> /*memory*/) override { return absl::OkStatus(); }
  absl::StatusOr<Symbol> Locate(const void* /*address*/) override { return info_.name; }

 private:
  DeviceInfo info_ = {.name = CpuDevice(), .writer = Writer::kHostLoop};
};

}  // namespace

void RunOnHost(const Launch& launch) {
  const HostBackend::Entry compute = FindKernel<HostBackend>(launch.kernel);
  std::array<int64_t, kMaxAxes> index;
  std::fill_n(index.begin(), launch.rank, 0);
  Offsets at = {};
  for (int64_t left = launch.elements; left > 0; --left) {
    compute(launch, at);
    for (int i = 0; i < launch.rank; ++i) {
      const Axis& axis = launch.axes[i];
      Advance(at, axis.step, 1);
      if (++index[i] < axis.size) break;
      Advance(at, axis.step, -axis.size);
      index[i] = 0;
    }
  }
  launch.context.receipt->output = launch.out;
  launch.context.receipt->writer = Writer::kHostLoop;
}

std::unique_ptr<Device> MakeCpuDevice() { return std::make_unique<CpuDeviceImpl>(); }

}  // namespace metagate::kernels
