#ifndef METAGATE_CORE_NOTATION_H_
#define METAGATE_CORE_NOTATION_H_

#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "metagate/core/case.h"
#include "metagate/core/outcome.h"

// The one spelling of cases and outcomes; docs/notation.md has the grammar.
//
// A parser's error is kInvalidArgument and reads "COLUMN: cause", with columns counted from 1, so a
// caller can put "FILE:LINE:" before it. It quotes no more than a few words of the input.
namespace metagate {

std::string ToString(const Value& value);
std::string ToString(const Case& call);
std::string ToString(const Outcome& outcome);

// Appends ToString(call), for callers that print many.
void AppendCase(const Case& call, std::string& out);

// An op's name or glob as it is printed. Takes Python's spellings too, such as
// the attribute at which Python has it.
std::string UsualOpName(absl::string_view name, Letters letters);

absl::StatusOr<Value> ParseValue(absl::string_view text);
absl::StatusOr<Outcome> ParseOutcome(absl::string_view text);

// Also refuses a case past the limits of limits.h.
absl::StatusOr<Case> ParseCase(absl::string_view text, Letters letters = Letters::kFolded);

// A line of a case file or a recording: `CASE` or `CASE -> OUTCOME`. A comment may follow a case or
// an outcome that has no message.
struct CaseLine {
  Case call;
  std::optional<Outcome> outcome;
};
absl::StatusOr<CaseLine> ParseCaseLine(absl::string_view text, Letters letters = Letters::kFolded);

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

#endif  // METAGATE_CORE_NOTATION_H_
