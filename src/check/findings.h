#ifndef METAGATE_CHECK_FINDINGS_H_
#define METAGATE_CHECK_FINDINGS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "metagate/check/judgement.h"

namespace metagate {

// Gives each claim its smallest example, shrinks it, and confirms it in a fresh worker. A claim
// that does not show there keeps its status, and says what it takes to show it.
absl::StatusOr<std::vector<Finding>> MakeFindings(OpContext& context, const Survey& survey,
                                                  const std::vector<Claim>& claims);

}  // namespace metagate

#endif  // METAGATE_CHECK_FINDINGS_H_
