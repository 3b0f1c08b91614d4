#ifndef METAGATE_GATE_UPDATE_PROBING_H_
#define METAGATE_GATE_UPDATE_PROBING_H_

#include <set>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/gate/run/op_run.h"

namespace metagate {

// The failures of one kind on one pair of sides that need new entries.
struct EntryRequest {
  size_t pair = 0;
  Kind kind = Kind::kDtype;
  CaseSet unexpected;                        // Of the run itself.
  std::vector<const Expectation*> replaced;  // The new entries take their place.
  std::set<const Expectation*> outdated;     // Those that go even if nothing does.
  std::vector<const Expectation*> kept;      // The pair's other entries.
};

struct Probing {
  OpRun run;         // The run's cases, in their positions, and then the probes.
  CaseSet held_out;  // The last probes, to test what is learned from the others.
};

// An entry must outlive the budget and the examples that it was written with. So this runs what the
// default budget would, and then variations of the failing cases themselves.
absl::StatusOr<Probing> ProbeFailures(OpContext& context, const OpRun& run,
                                      absl::Span<const EntryRequest> requests);

// Makes an entry for each cause among the requests' failures, where the cases are not a fixed
// suite's and so cannot be pinned. `edits` has one edit for each pair of sides.
absl::Status AddNewEntries(OpContext& context, const OpRun& run,
                           absl::Span<const EntryRequest> requests,
                           absl::Span<ExpectationEdit> edits);

}  // namespace metagate

#endif  // METAGATE_GATE_UPDATE_PROBING_H_
