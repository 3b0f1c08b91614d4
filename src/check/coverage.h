#ifndef METAGATE_CHECK_COVERAGE_H_
#define METAGATE_CHECK_COVERAGE_H_

#include "absl/status/status.h"
#include "metagate/check/survey.h"

namespace metagate {

// Gives a gap to each pair of sides that did not check the op.
absl::Status FindGaps(const OpContext& context, Survey& survey);

}  // namespace metagate

#endif  // METAGATE_CHECK_COVERAGE_H_
