#include "metagate/gate/joining.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace metagate {
namespace {

bool HaveOneFix(const Joinable& one, const Joinable& other) {
  const Finding& a = one.finding;
  const Finding& b = other.finding;
  const auto same = [](const std::string& x, const std::string& y) { return !x.empty() && x == y; };
  return a.location.empty() && b.location.empty() && a.after == b.after &&
         std::tie(a.kind, a.status, a.meta, a.real) == std::tie(b.kind, b.status, b.meta, b.real) &&
         a.rule == b.rule &&
         (!a.rule.empty() || same(a.example, b.example) || same(one.path, other.path));
}

void Join(const Finding& other, Finding& into) {
  if (into.when != other.when) {
    into.when =
        into.when.empty() || other.when.empty() ? "" : absl::StrCat(into.when, "; or ", other.when);
  }
  // Two breaches may be of the same cases.
  const bool overlap = into.note != other.note && into.example == other.example;
  into.cases = overlap ? std::max(into.cases, other.cases) : into.cases + other.cases;
  into.passing_inside += other.passing_inside;
  into.AddNote(other.note);
  if (into.example != other.example && into.rule.empty()) {
    into.AddNote(absl::StrCat("also ", other.example, " gives ", other.real_outcome, ", not ",
                              other.predicted));
  }
}

}  // namespace

std::vector<Finding> JoinedByFix(std::vector<Joinable> findings) {
  // The example that breaks most stands for the others.
  std::ranges::stable_sort(findings, {}, [](const Joinable& each) { return each.finding.impact; });
  std::vector<Joinable> joined;
  for (Joinable& each : findings) {
    const auto same = std::ranges::find_if(
        joined, [&](const Joinable& other) { return HaveOneFix(other, each); });
    if (same == joined.end()) {
      joined.push_back(std::move(each));
    } else {
      Join(each.finding, same->finding);
    }
  }
  std::vector<Finding> result;
  result.reserve(joined.size());
  for (Joinable& each : joined) result.push_back(std::move(each.finding));
  return result;
}

}  // namespace metagate
