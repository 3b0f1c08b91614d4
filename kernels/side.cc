#include "metagate/kernels/side.h"

#include <mutex>
#include <utility>

#include "metagate/core/status.h"
#include "metagate/core/version.h"
#include "metagate/kernels/executor.h"

namespace metagate::kernels {
namespace {

class KernelSide final : public Side {
 public:
  KernelSide(std::string name, DeviceFactory factory, std::unique_ptr<Device> first)
      : info_{.name = std::move(name),
              .device = first->info().name,
              .version = std::string(Version()),
              .hardware = first->info().hardware},
        exclusive_(first->info().exclusive),
        factory_(std::move(factory)) {
    idle_.push_back(std::make_unique<Executor>(std::move(first)));
  }

  const SideInfo& info() const override { return info_; }

  absl::Status Run(const Batch& batch, absl::Span<Outcome> outcomes) override {
    std::unique_lock lock(mutex_);
    if (exclusive_) return idle_.front()->Run(batch, outcomes);
    if (idle_.empty()) {
      METAGATE_ASSIGN_OR_RETURN(std::unique_ptr<Device> device, factory_());
      idle_.push_back(std::make_unique<Executor>(std::move(device)));
    }
    std::unique_ptr<Executor> executor = std::move(idle_.back());
    idle_.pop_back();
    lock.unlock();
    absl::Status status = executor->Run(batch, outcomes);
    lock.lock();
    idle_.push_back(std::move(executor));
    return status;
  }

 private:
  const SideInfo info_;
  const bool exclusive_;
  const DeviceFactory factory_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Executor>> idle_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Side>> MakeKernelSide(std::string name, DeviceFactory factory) {
  METAGATE_ASSIGN_OR_RETURN(std::unique_ptr<Device> first, factory());
  return std::make_unique<KernelSide>(std::move(name), std::move(factory), std::move(first));
}

}  // namespace metagate::kernels
