#ifndef METAGATE_GATE_FINDINGS_H_
#define METAGATE_GATE_FINDINGS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "metagate/gate/judgement.h"

namespace metagate {

// Gives each group its smallest example, shrinks it, and confirms it in a fresh worker. A group
// that does not show there keeps its status, and says what it takes to show it.
absl::StatusOr<std::vector<Finding>> MakeFindings(OpContext& context, const OpRun& run,
                                                  const std::vector<CaseGroup>& groups);

}  // namespace metagate

#endif  // METAGATE_GATE_FINDINGS_H_
