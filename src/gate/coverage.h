#ifndef METAGATE_GATE_COVERAGE_H_
#define METAGATE_GATE_COVERAGE_H_

#include "absl/status/status.h"
#include "metagate/gate/op_run.h"

namespace metagate {

// Gives a gap to each pair of sides that did not check the op.
absl::Status FindGaps(const OpContext& context, OpRun& run);

}  // namespace metagate

#endif  // METAGATE_GATE_COVERAGE_H_
