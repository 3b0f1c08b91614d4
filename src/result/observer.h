#ifndef METAGATE_RESULT_OBSERVER_H_
#define METAGATE_RESULT_OBSERVER_H_

#include "absl/types/span.h"
#include "metagate/core/outcome.h"
#include "metagate/core/side.h"
#include "metagate/result/result.h"

namespace metagate {

// One case of a finding, with what its two sides said.
struct Difference {
  Case call;
  Outcome predicted;
  Outcome real;
};

// What a kernel made of one call that it took.
struct KernelAnswer {
  // A doubtful call counts as invalid, but only because one of its tensors has become 0-dim.
  enum Standing : uint8_t { kGiven, kOrdinary, kUnusual, kDoubtful, kInvalid };

  Case call;
  Outcome outcome;  // Of an invalid call it says nothing.
  Symbol device;
  Standing standing = kGiven;
};

// An optional object of one run that is shown each finding that has cases, as a dump needs.
class FindingObserver {
 public:
  virtual ~FindingObserver() = default;

  // Called from several threads, but for one op from one thread and in a fixed order. The first
  // witness is the finding's example; its cases follow.
  virtual void Observe(const Finding& finding, const SideInfo& meta, const SideInfo& real,
                       absl::Span<const Difference> witnesses) = 0;
};

}  // namespace metagate

#endif  // METAGATE_RESULT_OBSERVER_H_
