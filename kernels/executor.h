#ifndef METAGATE_KERNELS_EXECUTOR_H_
#define METAGATE_KERNELS_EXECUTOR_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "metagate/core/side.h"
#include "metagate/kernels/device.h"
#include "metagate/kernels/plan.h"

namespace metagate::kernels {

// The bytes of a call's tensors: each is a whole storage, with its offset and gaps.
struct Storages {
  std::array<std::string, 2> operands;  // Empty for a Python scalar.
  std::string result;
};

// Runs cases on one device, and describes each output only after finding it filled, by the right
// kind of kernel, and nothing around it touched. It serves one thread at a time.
//
// A target is written in the storage that was passed for it, and an output aliases the argument in
// whose storage its kernel says that it wrote. A target that is also read holds data, and cannot be
// poisoned. Its kernel therefore runs twice: into poisoned memory, which shows that it writes every
// element, and then in place, which must give the same values.
class Executor {
 public:
  explicit Executor(std::unique_ptr<Device> device) : device_(std::move(device)) {}

  // As Side::Run. Inputs hold 1, 2 and 3 in turn.
  absl::Status Run(const Batch& batch, absl::Span<Outcome> outcomes);

  // Runs one case on the given operands, and sets `storages.result` if the outcome is ok.
  absl::Status Compute(const Case& call, Storages& storages, Outcome& outcome);

 private:
  // Memory for one launch: a storage between guards, and a receipt. Places are offsets in
  // `memory_`.
  struct Region {
    int64_t start = 0;
    int64_t bytes = 0;
    int64_t receipt = 0;
  };

  // Where an argument's storage lies.
  struct Passed {
    Alias argument;
    int64_t start;
    int64_t bytes;
  };

  // A case that is laid out in `memory_`.
  struct Task {
    const Region& result() const { return in_place ? *in_place : poisoned; }

    const Case* call;
    Outcome* outcome;
    Plan plan;
    std::array<int64_t, 2> inputs;  // The first elements; -1 for one that travels with the launch.
    absl::InlinedVector<Passed, 3> passed;
    Region poisoned;
    std::optional<Region> in_place;    // The storage of a target that is also read.
    std::vector<std::byte> before;     // That region, as it was passed.
    bool pending;                      // It has yet to be run, or run again.
    std::vector<std::byte> first_run;  // The poisoned region, while a second run is pending.
  };

  absl::Status Add(const Case& call, bool messages, const Storages* storages, Outcome& outcome);
  absl::Status Stage(Task& task, const Storages* storages);
  absl::Status StageInput(Task& task, int index, const Storages* storages);
  int64_t Allocate(int64_t bytes);
  absl::Status Flush(bool messages);
  absl::Status RunPending(std::byte poison, bool messages);
  absl::Status Judge(Task& task, const std::byte* base, std::byte poison, bool messages);
  std::string FindWrongWrite(Task& task, std::byte poison, bool poison_left);

  std::unique_ptr<Device> device_;
  absl::Status lost_;              // The error that made the device unusable.
  std::vector<std::byte> memory_;  // The first `used_` bytes are the batch's.
  int64_t used_ = 0;
  std::vector<std::unique_ptr<Task>> tasks_;  // The first `staged_` are the batch's.
  size_t staged_ = 0;
  std::vector<Task*> started_;
  std::vector<uint8_t> scratch_;
};

}  // namespace metagate::kernels

#endif  // METAGATE_KERNELS_EXECUTOR_H_
