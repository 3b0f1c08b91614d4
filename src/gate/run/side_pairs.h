#ifndef METAGATE_GATE_RUN_SIDE_PAIRS_H_
#define METAGATE_GATE_RUN_SIDE_PAIRS_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "metagate/check/check.h"
#include "metagate/core/case_set.h"
#include "metagate/core/op.h"
#include "metagate/core/side.h"

namespace metagate {

// Meta sides held against real sides. It runs each side once on a batch and compares every pair.
// One thread uses it, and it keeps its buffers from batch to batch.
class SidePairs {
 public:
  // A side, with the device that it computes on or predicts for.
  struct Answers {
    Side* side = nullptr;
    Symbol target;
    // Of the last batch.
    std::vector<Outcome> outcomes;
    double seconds = 0;
  };

  struct Pair {
    int meta = 0;  // Indices into answers().
    int real = 0;
    std::vector<KindSet> kinds;  // How each case of the last batch differs.
    std::vector<bool> judged;
    std::vector<std::vector<Fault>> faults;
    std::vector<KindSet> plain_kinds;  // Those that DropPlainKinds took out.
  };

  SidePairs(absl::Span<Side* const> meta, absl::Span<Side* const> real, bool exact_strides);

  const std::vector<Answers>& answers() const { return answers_; }
  const std::vector<Pair>& pairs() const { return pairs_; }
  Side& MetaOf(size_t pair) const { return *answers_[pairs_[pair].meta].side; }
  Symbol TargetOf(size_t pair) const { return answers_[pairs_[pair].meta].target; }
  Side& RealOf(size_t pair) const { return *answers_[pairs_[pair].real].side; }

  // Judges the batch's cases, which are calls of `op`. A side does not run a case that none of its
  // pairs judges: one that is in the pair's `skipped`, one under a check that the pair cannot run,
  // or a mixed-device case where the device is the CPU.
  absl::Status Judge(const Op& op, const Batch& batch, absl::Span<const CaseSet> skipped);

  // After Judge, takes out the kinds that a case under a check shows without it too. Those are
  // faults of the plain call, and have their finding there.
  absl::Status DropPlainKinds(Batch batch);

  // The checks that both sides can take part in. A recording may have any case.
  CheckSet ChecksOfPair(size_t pair, bool with_recordings) const;

 private:
  absl::Status Ask(int index, Batch batch);
  void ComparePair(const Op& op, absl::Span<const Case> cases, Pair& pair) const;
  absl::Status FindDeviceDependent(const Op& op, Batch batch, Pair& pair);
  void AddFaults(const Op& op, const Batch& batch, Pair& pair) const;

  bool exact_strides_;
  std::vector<Answers> answers_;
  std::vector<Pair> pairs_;
};

}  // namespace metagate

#endif  // METAGATE_GATE_RUN_SIDE_PAIRS_H_
