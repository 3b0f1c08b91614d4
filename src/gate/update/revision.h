#ifndef METAGATE_GATE_UPDATE_REVISION_H_
#define METAGATE_GATE_UPDATE_REVISION_H_

#include <vector>

#include "absl/status/statusor.h"
#include "metagate/gate/judgement.h"

namespace metagate {

// The edits after which the same run would be green for this op, and would ask for no further edit.
// They leave alone what the run could not judge, so it may stay red.
absl::StatusOr<std::vector<ExpectationEdit>> ReviseExpectations(OpContext& context,
                                                                const OpRun& run,
                                                                const CaseLookup& lookup,
                                                                const Judgement& judgement);

}  // namespace metagate

#endif  // METAGATE_GATE_UPDATE_REVISION_H_
