#include "metagate/testing/decoration.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "metagate/core/status.h"

namespace metagate {
namespace {

// A condition has no brackets, so the dtypes are added to each of its alternatives.
absl::StatusOr<Condition> NarrowToDtypes(const Condition& when, const std::vector<Dtype>& dtypes) {
  if (dtypes.empty()) return when;
  const std::string clause = absl::StrCat(
      "an operand is ", absl::StrJoin(dtypes, " or ", [](std::string* out, Dtype dtype) {
        absl::StrAppend(out, Name(dtype));
      }));
  std::vector<std::string> alternatives = absl::StrSplit(when.ToString(), "; or ");
  for (std::string& alternative : alternatives) {
    absl::StrAppend(&alternative, alternative.empty() ? "" : ", ", clause);
  }
  return Condition::Parse(absl::StrJoin(alternatives, "; or "));
}

}  // namespace

std::string CallSite::ToString() const { return absl::StrCat(file, ":", line); }

absl::StatusOr<Expectation> ToExpectation(const Decoration& decoration, bool skip, CallSite site) {
  if (absl::StripAsciiWhitespace(decoration.reason).empty()) {
    return absl::InvalidArgumentError("a decoration needs a reason");
  }
  if (skip && (decoration.kind || decoration.some)) {
    return absl::InvalidArgumentError("skipped cases do not run, so a skip takes no kind or some");
  }
  const absl::StatusOr<Condition> when = Condition::Parse(decoration.when);
  if (!when.ok()) {
    return absl::InvalidArgumentError(absl::StrCat("in when, column ", when.status().message()));
  }
  METAGATE_ASSIGN_OR_RETURN(Condition narrowed, NarrowToDtypes(*when, decoration.dtypes));
  return Expectation{.skip = skip,
                     .kind = decoration.kind,
                     .when = std::move(narrowed),
                     .some = !skip && (decoration.some || when->ToString().empty()),
                     .reason = decoration.reason,
                     .link = decoration.link,
                     .location = site.ToString()};
}

}  // namespace metagate
