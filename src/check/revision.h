#ifndef METAGATE_CHECK_REVISION_H_
#define METAGATE_CHECK_REVISION_H_

#include <vector>

#include "absl/status/statusor.h"
#include "metagate/check/judgement.h"

namespace metagate {

// The edits after which the same run would be green for this op, and would ask for no further edit.
// They leave alone what the run could not judge, so it may stay red.
absl::StatusOr<std::vector<ExpectationEdit>> ReviseExpectations(OpContext& context,
                                                                const Survey& survey,
                                                                const Evidence& evidence,
                                                                const Judgement& judgement);

}  // namespace metagate

#endif  // METAGATE_CHECK_REVISION_H_
