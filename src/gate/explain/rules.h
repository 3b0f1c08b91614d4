#ifndef METAGATE_GATE_EXPLAIN_RULES_H_
#define METAGATE_GATE_EXPLAIN_RULES_H_

#include <string>
#include <utility>

#include "absl/types/span.h"
#include "metagate/core/op.h"
#include "metagate/result/observer.h"

namespace metagate {

// The kernel's rule for what the example gets wrong, such as "always row-major", if a simple one
// fits every one of `results`: the valid cases, with the kernel's outcomes. Else empty.
std::string FindRule(const Op& op, Kind kind, const Difference& example,
                     absl::Span<const std::pair<Case, Outcome>> results);

}  // namespace metagate

#endif  // METAGATE_GATE_EXPLAIN_RULES_H_
