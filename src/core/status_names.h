#ifndef METAGATE_CORE_STATUS_NAMES_H_
#define METAGATE_CORE_STATUS_NAMES_H_

#include <utility>

#include "absl/strings/string_view.h"
#include "metagate/core/outcome.h"

namespace metagate {

// How the notation spells an outcome that has no outputs to show.
inline constexpr std::pair<Outcome::Status, absl::string_view> kOutcomeStatusNames[] = {
    {Outcome::kRejected, "rejected"},
    {Outcome::kNoKernel, "no-kernel"},
    {Outcome::kNotApplicable, "not-applicable"},
    {Outcome::kCrashed, "crashed"},
    {Outcome::kTimedOut, "timed-out"},
    {Outcome::kMissing, "missing"},
    {Outcome::kUnrecorded, "unrecorded"},
};

// What ends a message, if a remark follows it.
inline constexpr absl::string_view kAfterMessage = "; refuses(";

}  // namespace metagate

#endif  // METAGATE_CORE_STATUS_NAMES_H_
