#ifndef METAGATE_SIDES_WORKER_SIDE_H_
#define METAGATE_SIDES_WORKER_SIDE_H_

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "metagate/sides/worker/pool.h"

namespace metagate {

// A side whose answers come from the workers of a pool.
class WorkerSide : public Side {
 public:
  WorkerSide(SideInfo info, const WorkerOptions& options, WorkerPool& pool, Side* device_aware,
             std::function<Side*(Side* meta)> beside)
      : info_(std::move(info)),
        options_(options),
        pool_(pool),
        device_aware_(device_aware),
        beside_(std::move(beside)) {}

  const SideInfo& info() const override { return info_; }
  Side* DeviceAwareForm() override { return device_aware_; }
  Side* Beside(Side* meta) override { return beside_(meta); }
  absl::Status Run(const Batch& batch, absl::Span<Outcome> outcomes) override;
  Sources Locate(const Batch& batch) override;

  // As the Subject's methods, with this as the real side. `meta` has no subject's prefix.
  std::optional<Reproducer> Reproduce(const Case& call, const std::string& meta, Symbol target,
                                      absl::string_view kind);
  std::pair<std::string, std::string> TryCompiled(const Case& call);

 private:
  // What became of one request.
  struct Answered {
    size_t cases = 0;
    int next_filling = 0;  // If above 0, the last case cost the device, and may not with this one.
  };

  std::string Request(absl::string_view request, const Batch& batch, int filling,
                      std::vector<RequestField> fields = {}) const;
  absl::Status RunFrom(int filling, const Batch& batch, absl::Span<Outcome> outcomes,
                       Answered& answered);
  absl::Status RunOn(Worker& worker, int filling, const Batch& batch, absl::Span<Outcome> outcomes,
                     Answered& answered) const;
  absl::Status TryOtherFillings(int filling, Batch batch, Outcome& outcome);
  absl::Status TryAgain(Batch batch, Outcome& outcome);
  // How many of the cases come before the first that is known to hang.
  size_t BeforeKnownHang(absl::Span<const Case> cases);
  double Timeout(double timeout = 0) const;
  int FillingOf(const Case& call);

  const SideInfo info_;
  const WorkerOptions& options_;
  WorkerPool& pool_;
  Side* device_aware_;
  const std::function<Side*(Side* meta)> beside_;
  std::mutex mutex_;
  std::map<uint64_t, int> fillings_;  // By fingerprint: the first that did not cost the device.
  std::map<uint64_t, Outcome::Status> deaths_;  // By fingerprint: those that came twice.
};

}  // namespace metagate

#endif  // METAGATE_SIDES_WORKER_SIDE_H_
