#include "metagate/report/block.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "metagate/core/contains.h"
#include "metagate/core/text.h"
#include "metagate/report/escape.h"
#include "metagate/result/compare.h"

namespace metagate::report {
namespace {

constexpr size_t kLineWidth = 100;
constexpr size_t kExampleWidth = 130;  // Past it, the two outcomes get lines of their own.
constexpr size_t kMessageLimit = 240;
constexpr size_t kProseLimit = 1000;
constexpr size_t kOpsInHeading = 3;
constexpr size_t kOpsInWarning = 6;
constexpr size_t kBriefLines = 4;
constexpr char kUnconditional[] = "in every case tried";

using Findings = std::vector<const Finding*>;

// The findings that share a key, in the order in which the keys first appear.
template <typename KeyOf>
std::vector<std::pair<std::string, Findings>> GroupBy(const Findings& findings, KeyOf key_of) {
  std::vector<std::pair<std::string, Findings>> groups;
  std::map<std::string, size_t> index;
  for (const Finding* finding : findings) {
    const auto [at, added] = index.try_emplace(std::invoke(key_of, *finding), groups.size());
    if (added) groups.emplace_back(at->first, Findings());
    groups[at->second].second.push_back(finding);
  }
  return groups;
}

std::vector<std::string> Distinct(const Findings& findings, std::string Finding::* field) {
  std::vector<std::string> values;
  for (auto& [value, group] : GroupBy(findings, field)) values.push_back(std::move(value));
  return values;
}

std::string PairKey(const Finding& finding) {
  return absl::StrCat(finding.meta, "\n", finding.real);
}

// "a, b ≠ x; a ≠ y": exactly the pairs that occur, whatever the findings' order.
std::string SidePairs(const Findings& findings) {
  std::map<std::string, std::set<std::string, std::greater<>>> metas_of_real;
  for (const Finding* finding : findings)
    metas_of_real[finding->real].insert(Has(kKernelKinds, finding->kind) ? "" : finding->meta);
  std::map<std::string, std::vector<std::string>> reals_of_metas;
  for (const auto& [real, metas] : metas_of_real) {
    reals_of_metas[absl::StrJoin(metas, ", ")].push_back(real);
  }
  const FindingStatus status = findings[0]->status;
  const bool differ = status == FindingStatus::kFail || status == FindingStatus::kWarn ||
                      status == FindingStatus::kXfail;
  std::vector<std::string> parts;
  for (const auto& [metas, reals] : reals_of_metas) {
    const std::string right = absl::StrJoin(reals, ", ");
    const char* sign = metas.empty() || right.empty() ? "" : differ ? " ≠ " : " vs ";
    parts.push_back(absl::StrCat(metas, sign, right));
  }
  return Printable(absl::StrJoin(parts, "; "));
}

// Pairs of sides see the same cases, so their counts are not added up.
std::string CaseCount(const Findings& findings) {
  std::set<int64_t> totals;
  const auto pairs = GroupBy(findings, PairKey);
  for (const auto& [key, group] : pairs) {
    int64_t total = 0;
    for (const Finding* finding : group) total += finding->cases;
    totals.insert(total);
  }
  if (*totals.rbegin() == 0) return "";
  return absl::StrCat(totals.size() > 1 ? WithCommas(*totals.begin()) + " to " : "",
                      Counted(*totals.rbegin(), "case"),
                      pairs.size() > 1 && !Has(kKernelKinds, findings[0]->kind) ? " each" : "");
}

int Urgency(FindingStatus status) {
  if (IsRed(status)) return status == FindingStatus::kFail ? 0 : 1;
  return status == FindingStatus::kWarn ? 2 : status == FindingStatus::kSkip ? 3 : 4;
}

// The worst first: a fault of ordinary calls before one of unusual ones, and a silent one before an
// error.
auto Place(const Finding& finding) {
  constexpr KindSet kSilent =
      kOutputKinds | Bit(Kind::kMutation) | Bit(Kind::kSchema) | Bit(Kind::kValues);
  return std::tuple(Urgency(finding.status), finding.unusual, finding.impact,
                    !Has(kSilent, finding.kind), finding.kind);
}

bool IsBriefWarning(const Finding& finding, Detail detail) {
  return finding.status == FindingStatus::kWarn && detail == Detail::kBrief;
}

std::string FoldKey(const Finding& f) {
  std::string key = absl::StrCat(Name(f.status), "\n", Name(f.kind), "\n");
  absl::StrAppend(&key, f.location, "\n", f.reason, "\n", f.cause, "\n");
  if (f.cause.empty() && f.location.empty()) absl::StrAppend(&key, f.op, "\n", f.when);
  return key;
}

// The findings by condition, the most common first.
std::vector<std::pair<std::string, Findings>> Conditions(const Findings& findings) {
  auto groups = GroupBy(findings, &Finding::when);
  std::ranges::stable_sort(
      groups, [](const auto& a, const auto& b) { return a.second.size() > b.second.size(); });
  return groups;
}

const Finding* Typical(const Findings& findings) {
  const auto conditions = Conditions(findings);
  return *std::ranges::min_element(conditions[0].second, [](const Finding* a, const Finding* b) {
    return std::tuple(a->example.empty(), a->impact, a->example.size()) <
           std::tuple(b->example.empty(), b->impact, b->example.size());
  });
}

// The condition that these findings share, with how loose it is on the pair where it is loosest.
std::string ConditionText(const Findings& findings) {
  int64_t failing = 0;
  int64_t passing = 0;
  for (const auto& [key, group] : GroupBy(findings, PairKey)) {
    int64_t cases = 0;
    int64_t inside = 0;
    for (const Finding* finding : group) {
      cases += finding->cases;
      inside += finding->passing_inside;
    }
    if (inside > passing) std::tie(failing, passing) = std::pair(cases, inside);
  }
  const std::string when = Shortened(findings[0]->when, kProseLimit);
  if (passing == 0) return when.empty() ? kUnconditional : when;
  return absl::StrCat(WithCommas(failing), " of the ", Counted(failing + passing, "case"),
                      when.empty() ? "; no condition sets them apart" : " where ", when);
}

// Whose line it is, in a block whose findings do not all share it: "add, mul (a ≠ b): ".
std::string Owners(const Findings& group, const Block& block, Detail detail) {
  if (group.size() == block.findings.size()) return "";
  const std::vector<std::string> ops = Distinct(group, &Finding::op);
  const std::string names = SomeOf(ops, detail != Detail::kFull ? kOpsInHeading : ops.size());
  const std::string sides = SidePairs(group);
  if (sides == SidePairs(block.findings)) return block.ops.size() == 1 ? "" : names + ": ";
  return block.ops.size() == 1 ? sides + ": " : absl::StrCat(names, " (", sides, "): ");
}

// Adds one labelled line and its continuations, cut short unless the detail is full.
void AddList(const char* label, std::vector<std::string> texts, absl::string_view noun,
             Detail detail, std::vector<Line>& lines) {
  if (detail != Detail::kFull && texts.size() > kBriefLines) {
    const int64_t rest = texts.size() - kBriefLines + 1;
    texts.resize(kBriefLines - 1);
    texts.push_back(absl::StrCat("and ", Counted(rest, noun),
                                 detail == Detail::kBrief ? "; --verbose lists them" : ""));
  }
  for (std::string& text : texts) lines.push_back({std::exchange(label, ""), std::move(text)});
}

// Each op with its own count of cases, since the heading has only their sum.
std::string OpsWithCounts(const Findings& findings, size_t most) {
  std::vector<std::string> ops;
  for (const auto& [op, group] : GroupBy(findings, &Finding::op)) {
    const std::string count = CaseCount(group);
    ops.push_back(
        count.empty() ? op : absl::StrCat(op, " (", count.substr(0, count.find(" case")), ")"));
  }
  return SomeOf(ops, most);
}

void AddOps(const Block& block, Detail detail, std::vector<Line>& lines) {
  if (IsBriefWarning(*block.typical, detail) && block.ops.size() > kOpsInWarning) {
    lines.push_back({"ops", OpsWithCounts(block.findings, kOpsInWarning)});
    return;
  }
  std::map<std::string, std::string> sides_of_op;
  for (const auto& [op, group] : GroupBy(block.findings, &Finding::op)) {
    sides_of_op[op] = SidePairs(group);
  }
  const auto groups = GroupBy(block.findings, [&](const Finding& f) { return sides_of_op[f.op]; });
  const bool counted = block.ops.size() > 1 && block.typical->cases > 0;
  if (groups.size() == 1 && block.ops.size() <= kOpsInHeading && !counted) return;
  const char* label = "ops";
  for (const auto& [sides, group] : groups) {
    const std::string which = groups.size() > 1 ? ": " + sides : "";
    lines.push_back({std::exchange(label, ""), OpsWithCounts(group, group.size()) + which});
  }
}

void AddConditions(const Block& block, Detail detail, std::vector<Line>& lines) {
  const Finding& typical = *block.typical;
  const auto conditions = Conditions(block.findings);
  if (conditions.size() == 1) {
    std::string text = ConditionText(block.findings);
    // Neither a missing op nor an entry of the expectations depends on the case.
    const bool differs = typical.kind != Kind::kMissing && typical.kind != Kind::kUnguarded &&
                         typical.cases > 0 && typical.location.empty();
    if (text != kUnconditional || differs) lines.push_back({"when", std::move(text)});
    return;
  }
  std::vector<std::string> texts;
  texts.reserve(conditions.size());
  for (const auto& [when, group] : conditions) {
    texts.push_back(Owners(group, block, detail) + ConditionText(group));
  }
  AddList("when", std::move(texts), "other condition", detail, lines);
}

void AddExample(const Finding& typical, std::vector<Line>& lines) {
  if (typical.example.empty()) return;
  std::vector<std::string> parts = {Shortened(typical.example, kProseLimit)};
  const auto add = [&](const std::string& word, const std::string& outcome) {
    if (!outcome.empty()) parts.push_back(word + Shortened(outcome, kMessageLimit));
  };
  add("real ", typical.real_outcome);
  add("predicted ", typical.predicted);
  add(Printable(typical.third) + " ", typical.third_outcome);
  std::string joined = absl::StrJoin(parts, "    ");
  if (Width(joined) <= kExampleWidth) parts = {std::move(joined)};
  AddList("e.g.", std::move(parts), "", Detail::kFull, lines);
}

void AddWayToFix(const Finding& typical, std::vector<Line>& lines) {
  if (!typical.rule.empty()) lines.push_back({"kernel", Shortened(typical.rule, kProseLimit)});
  std::string where = typical.source;
  if (!typical.raised_at.empty())
    absl::StrAppend(&where, where.empty() ? "" : "; ", "raised at ",
                    absl::StrJoin(typical.raised_at, ", from "));
  if (!where.empty()) lines.push_back({"where", Shortened(where, kProseLimit)});
  if (typical.impact == Impact::kNotTried && typical.impact_detail.empty()) return;
  lines.push_back(
      {"impact",
       absl::StrCat(typical.impact == Impact::kNotTried ? "not tried" : Name(typical.impact),
                    typical.impact_detail.empty() ? "" : ": ",
                    Shortened(typical.impact_detail, kMessageLimit))});
}

void AddNotes(const Block& block, Detail detail, std::vector<Line>& lines) {
  std::vector<std::string> texts;
  for (const auto& [note, group] : GroupBy(block.findings, &Finding::note)) {
    if (note.empty()) continue;
    std::string owners = Owners(group, block, detail);
    for (absl::string_view line : absl::StrSplit(note, absl::MaxSplits('\n', 10))) {
      texts.push_back(std::exchange(owners, "") + Shortened(line, kProseLimit));
    }
  }
  // The note of a missing op is the line to write for it, which no other op's stands in for.
  if (block.typical->kind == Kind::kMissing || block.typical->kind == Kind::kUnguarded)
    detail = Detail::kFull;
  AddList("note", std::move(texts), "other note", detail, lines);
}

void AddEntry(const Finding& typical, std::vector<Line>& lines) {
  std::vector<std::string> parts;
  for (const std::string* part : {&typical.location, &typical.reason, &typical.link}) {
    if (!part->empty()) parts.push_back(Shortened(*part, kProseLimit));
  }
  if (!parts.empty()) lines.push_back({"entry", absl::StrJoin(parts, "  ")});
}

void AddFix(const Finding& typical, std::vector<Line>& lines) {
  if (typical.status == FindingStatus::kFail && !typical.fix.empty())
    lines.push_back({"fix", Printable(typical.fix)});
  if (typical.status != FindingStatus::kXpass && typical.status != FindingStatus::kStale) return;
  const bool in_file = absl::StrContains(typical.location, ".toml:");  // And not a decoration.
  lines.push_back(
      {"fix", absl::StrCat(typical.status == FindingStatus::kXpass ? "narrow" : "correct",
                           " or remove the entry", in_file ? ", or run with --update" : "")});
}

}  // namespace

std::vector<Block> FoldFindings(absl::Span<const Finding> findings) {
  const Findings all = Mapped(findings, [](const Finding& finding) { return &finding; });
  std::vector<Block> blocks;
  for (auto& [key, group] : GroupBy(all, FoldKey)) {
    blocks.push_back({group, Typical(group), Distinct(group, &Finding::op)});
  }
  std::ranges::stable_sort(
      blocks, [](const Block& a, const Block& b) { return Place(*a.typical) < Place(*b.typical); });
  return blocks;
}

Heading HeadingOf(const Block& block) {
  const Finding& typical = *block.typical;
  return {.status = absl::AsciiStrToUpper(Name(typical.status)),
          .ops = block.ops.size() <= kOpsInHeading ? SomeOf(block.ops, kOpsInHeading)
                                                   : Counted(block.ops.size(), "op"),
          .kind = std::string(typical.status == FindingStatus::kSkip ? "" : Name(typical.kind)),
          .sides = SidePairs(block.findings),
          .cases = CaseCount(block.findings)};
}

std::string Title(const Block& block) {
  const Heading heading = HeadingOf(block);
  std::string title = heading.ops;
  for (const std::string* part : {&heading.kind, &heading.sides, &heading.cases}) {
    if (!part->empty()) absl::StrAppend(&title, "  ", *part);
  }
  return title;
}

std::vector<Line> LinesOf(const Block& block, Detail detail) {
  std::vector<Line> lines;
  AddOps(block, detail, lines);
  AddConditions(block, detail, lines);
  AddExample(*block.typical, lines);
  if (!block.typical->changed.empty()) {
    lines.push_back(
        {"changed", absl::StrCat(Shortened(block.typical->changed, kProseLimit),
                                 block.typical->kind == Kind::kUnguarded ? " (an invalid call)"
                                 : block.typical->unusual                ? " (an unusual call)"
                                                                         : "")});
  }
  for (const std::string& earlier : block.typical->after) {
    lines.push_back({"after", Shortened(earlier, kProseLimit)});
  }
  AddWayToFix(*block.typical, lines);
  AddEntry(*block.typical, lines);
  AddNotes(block, detail, lines);
  AddFix(*block.typical, lines);
  if (!block.typical->rerun.empty()) lines.push_back({"rerun", Printable(block.typical->rerun)});
  return lines;
}

std::string BlockText(const Block& block, Detail detail, bool color) {
  const FindingStatus status = block.typical->status;
  const char* code = IsRed(status) ? "1;31" : status == FindingStatus::kWarn ? "1;33" : "1;36";
  std::string out = absl::StrCat(Painted(absl::AsciiStrToUpper(Name(status)), code, color), " ",
                                 Painted(Title(block), "1", color), "\n");
  bool wrap = false;
  for (const Line& line : LinesOf(block, detail)) {
    if (!line.label.empty()) wrap = line.label == "ops";
    AppendColumns("     " + line.label, 13, line.text, wrap, out);
  }
  return out;
}

void AppendColumns(absl::string_view label, size_t width, absl::string_view text, bool wrap,
                   std::string& out) {
  size_t column = std::max(width, Width(label) + 1);
  absl::StrAppend(&out, label, std::string(column - Width(label), ' '));
  bool first = true;
  for (absl::string_view item : absl::StrSplit(text, ", ")) {
    if (!std::exchange(first, false)) {
      const bool fits = !wrap || column + Width(item) + 3 <= kLineWidth;
      out += fits ? ", " : ",\n" + std::string(width, ' ');
      column = fits ? column + 2 : width;
    }
    absl::StrAppend(&out, item);
    column += Width(item);
  }
  out += '\n';
}

std::string Painted(absl::string_view text, absl::string_view code, bool color) {
  return color ? absl::StrCat("\x1b[", code, "m", text, "\x1b[0m") : std::string(text);
}

std::string SomeOf(absl::Span<const std::string> names, size_t limit) {
  std::string out = absl::StrJoin(names.subspan(0, limit), ", ", [](std::string* to, auto& name) {
    *to += Shortened(name, kMessageLimit);
  });
  if (names.size() > limit) absl::StrAppend(&out, " and ", names.size() - limit, " more");
  return out;
}

}  // namespace metagate::report
