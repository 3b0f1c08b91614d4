#include "metagate/result/result.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/text.h"

namespace metagate {
namespace {

constexpr absl::string_view kFindingStatusNames[] = {"fail",  "warn",  "xfail",
                                                     "xpass", "stale", "skip"};

constexpr absl::string_view kImpactNames[] = {"wrong values", "error", "", "no effect seen"};

// Where impacts were tried, the findings that have one come first.
int ImpactRank(const Finding& finding) {
  return finding.impact == Impact::kNotTried ? INT8_MAX : static_cast<int>(finding.impact);
}

}  // namespace

absl::string_view Name(FindingStatus status) {
  return kFindingStatusNames[static_cast<int>(status)];
}

absl::StatusOr<FindingStatus> ParseFindingStatus(absl::string_view name) {
  return ParseName<FindingStatus>("status", name, std::size(kFindingStatusNames));
}

absl::string_view Name(Impact impact) { return kImpactNames[static_cast<int>(impact)]; }

absl::StatusOr<Impact> ParseImpact(absl::string_view name) {
  return ParseName<Impact>("impact", name, std::size(kImpactNames));
}

void Finding::AddNote(absl::string_view line) {
  if (!absl::StrContains(note, line)) absl::StrAppend(&note, note.empty() ? "" : "\n", line);
}

Counts& Counts::operator+=(const Counts& other) {
  cases += other.cases;
  compared += other.compared;
  both_refused += other.both_refused;
  accepted += other.accepted;
  skipped += other.skipped;
  unknown += other.unknown;
  left_out += other.left_out;
  return *this;
}

int64_t CountFindings(absl::Span<const Finding> findings, FindingStatus status) {
  std::map<std::tuple<std::string, Kind, std::string>, std::map<std::string, int64_t>> by_meta;
  for (const Finding& finding : findings) {
    if (finding.status == status) ++by_meta[{finding.op, finding.kind, finding.real}][finding.meta];
  }
  int64_t count = 0;
  for (const auto& [key, counts] : by_meta) count += std::ranges::max(counts | std::views::values);
  return count;
}

void SortFindings(std::vector<Finding>& findings) {
  // The cases are swapped between the two, so that the larger finding comes first.
  std::ranges::stable_sort(findings, [](const Finding& a, const Finding& b) {
    if (ImpactRank(a) != ImpactRank(b)) return ImpactRank(a) < ImpactRank(b);
    return std::tie(a.op, a.kind, a.meta, a.real, a.status, b.cases, a.example, a.location) <
           std::tie(b.op, b.kind, b.meta, b.real, b.status, a.cases, b.example, b.location);
  });
}

std::vector<std::string> WhyUnchecked(const Result& result) {
  if (!result.incomplete.empty()) return result.incomplete;
  if (result.counts.accepted > 0) return {};
  std::set<absl::string_view> expected;
  for (const Finding& finding : result.findings) {
    if (finding.kind == Kind::kUnchecked && finding.status == FindingStatus::kXfail)
      expected.insert(finding.op);
  }
  if (!expected.empty() && expected.size() == result.ops.size()) return {};
  if (result.counts.cases == 0) return {"the selection is empty"};
  if (result.counts.compared == 0)
    return {"no case got an answer from both a meta and a real side"};
  return {"no side accepted any case"};
}

Verdict VerdictOf(const Result& result) {
  if (!WhyUnchecked(result).empty()) return Verdict::kUnchecked;
  const bool red = std::ranges::any_of(
      result.findings, [](const Finding& finding) { return IsRed(finding.status); });
  return red ? Verdict::kRed : Verdict::kGreen;
}

absl::string_view Name(SideResult::Status status) {
  return status == SideResult::kRan        ? "ran"
         : status == SideResult::kRecorded ? "recorded"
                                           : "not-run";
}

}  // namespace metagate
