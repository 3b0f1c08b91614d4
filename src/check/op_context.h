#ifndef METAGATE_CHECK_OP_CONTEXT_H_
#define METAGATE_CHECK_OP_CONTEXT_H_

#include <cstdint>
#include <vector>

#include "metagate/check/panel.h"
#include "metagate/check/runner.h"

namespace metagate {

// What one thread keeps from op to op.
struct Job {
  int number = 0;
  Panel panel;
  int64_t visit = 0;
};

// What every step of checking one op needs.
class OpContext {
 public:
  OpContext(const RunOptions& options, const Op& op, Job& job);

  const RunOptions& options() const { return options_; }
  const Op& op() const { return op_; }
  Panel& panel() const { return job_.panel; }

  // The expectations that are about this op and this pair of the panel.
  const std::vector<const Expectation*>& EntriesOf(size_t pair) const { return entries_[pair]; }
  bool Skips(size_t pair, const Case& call) const;

  Batch MakeBatch(absl::Span<const Case> cases, bool messages) const;
  // Later batches go to fresh workers.
  void StartVisit() { ++job_.visit; }

 private:
  const RunOptions& options_;
  const Op& op_;
  Job& job_;
  std::vector<std::vector<const Expectation*>> entries_;
};

// The meta sides and then the real ones, each once.
std::vector<Side*> DistinctSides(const RunOptions& options);

// Whether the entry is about this pair of sides, and this version of the subject.
bool AppliesToPair(const Expectation& entry, const RunOptions& options, const Panel& panel,
                   size_t pair);

}  // namespace metagate

#endif  // METAGATE_CHECK_OP_CONTEXT_H_
