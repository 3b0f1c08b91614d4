#ifndef METAGATE_SAMPLES_VARY_PROBER_H_
#define METAGATE_SAMPLES_VARY_PROBER_H_

#include <cstdint>
#include <map>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "metagate/samples/sampler.h"
#include "metagate/samples/vary/change.h"

namespace metagate::vary {

// Asks the kernel about each call once. After an error every call counts as refused, so that
// callers need only check `status` at the end.
class Prober {
 public:
  explicit Prober(Probe probe) : probe_(probe) {}

  // The outcomes live as long as the prober.
  std::vector<const Outcome*> Ask(absl::Span<const BoundCall> calls);
  const Outcome& Ask(const BoundCall& call) { return *Ask(absl::MakeConstSpan(&call, 1))[0]; }

  // For each list, the index of its first valid call, or -1. A list is given up at a call that
  // kills the kernel, since the rest probably would too.
  // One that makes the kernel leave its arguments is not valid.
  // With `for_all_sides`, a call that a meta side refuses, even by accident, will not do.
  std::vector<int> FirstValid(const std::vector<Alternatives>& lists, bool for_all_sides = false);

  // Whether the probe has kept the case out of the run.
  bool IsLeftOut(const Case& call) const;

  // Whether the kernel has died or hung so often that guessing further costs too much.
  bool exhausted() const { return damage_ >= 100 || !status_.ok(); }
  // The words that stand as strings in the kernel's code, if a side has said so.
  const std::vector<std::string>& mentioned() const { return mentioned_; }
  const absl::Status& status() const { return status_; }

 private:
  Probe probe_;
  std::map<uint64_t, Outcome> outcomes_;  // By fingerprint.
  std::vector<std::string> mentioned_;
  int damage_ = 0;
  absl::Status status_;
};

// The first tensor among the outputs, if there is one.
std::optional<Tensor> FirstTensor(const Outcome& outcome);

}  // namespace metagate::vary

#endif  // METAGATE_SAMPLES_VARY_PROBER_H_
