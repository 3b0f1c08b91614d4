#ifndef METAGATE_GATE_UPDATE_NEW_ENTRIES_H_
#define METAGATE_GATE_UPDATE_NEW_ENTRIES_H_

#include "absl/status/status.h"
#include "metagate/gate/update/probing.h"

namespace metagate {

// Makes an entry for each cause among the requests' failures, where the cases are not a fixed
// suite's and so cannot be pinned. `edits` has one edit for each pair of sides.
absl::Status AddNewEntries(OpContext& context, const OpRun& run,
                           absl::Span<const EntryRequest> requests,
                           absl::Span<ExpectationEdit> edits);

}  // namespace metagate

#endif  // METAGATE_GATE_UPDATE_NEW_ENTRIES_H_
