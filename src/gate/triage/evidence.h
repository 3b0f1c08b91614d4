#ifndef METAGATE_GATE_TRIAGE_EVIDENCE_H_
#define METAGATE_GATE_TRIAGE_EVIDENCE_H_

#include <vector>

#include "metagate/gate/run/op_run.h"

// Asks a kernel what it makes of calls that depart from the examples.
namespace metagate {

// The outcomes of the plain forms of these cases under Batch::evidence.
absl::StatusOr<std::vector<Outcome>> AskForEvidence(const OpContext& context, size_t pair,
                                                    std::vector<Case> cases);

// Whether both calls were taken, and gave the same outputs and, as far as is known, values.
bool ComputeTheSame(const Outcome& a, const Outcome& b);

// The call with this dimension cut to `size`, as a view of the same storage.
Case Narrowed(const Op& op, const Case& call, vary::Place place, int64_t size);

}  // namespace metagate

#endif  // METAGATE_GATE_TRIAGE_EVIDENCE_H_
