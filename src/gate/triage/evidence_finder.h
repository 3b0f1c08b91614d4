#ifndef METAGATE_GATE_TRIAGE_EVIDENCE_FINDER_H_
#define METAGATE_GATE_TRIAGE_EVIDENCE_FINDER_H_

#include "metagate/gate/run/op_run.h"

namespace metagate {

// Adds to OpRun::invalid those of the suspects for which there is evidence that the pair's kernel
// never meant them. It has taken them all. Costly evidence is sought only for those that differ.
absl::Status FindEvidence(OpContext& context, size_t pair, const CaseSet& suspects,
                          const CaseSet& differing, OpRun& run);

}  // namespace metagate

#endif  // METAGATE_GATE_TRIAGE_EVIDENCE_FINDER_H_
