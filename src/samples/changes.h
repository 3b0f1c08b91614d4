#ifndef METAGATE_SAMPLES_CHANGES_H_
#define METAGATE_SAMPLES_CHANGES_H_

#include <string>

#include "absl/types/span.h"
#include "metagate/core/op.h"

namespace metagate {

// How the call differs from the nearest example, as in "v.size(3) 8 → 9"; empty if it is one.
std::string ChangesFrom(const Op& op, absl::Span<const Case> examples, const Case& call);

}  // namespace metagate

#endif  // METAGATE_SAMPLES_CHANGES_H_
