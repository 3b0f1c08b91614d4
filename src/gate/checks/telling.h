#ifndef METAGATE_GATE_CHECKS_TELLING_H_
#define METAGATE_GATE_CHECKS_TELLING_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "metagate/core/case.h"

namespace metagate {

// What a check's verdict may hang on.
enum Aspect : uint8_t { kDtypes = 1, kShapes = 2, kLayouts = 4, kOtherArguments = 8 };

// At most `most` of the cases: the first, then those that add most that is new in these aspects,
// and then an even spread of the rest.
std::vector<Case> TellingCases(absl::Span<const Case> cases, int aspects, size_t most);

}  // namespace metagate

#endif  // METAGATE_GATE_CHECKS_TELLING_H_
