#include "metagate/report/summary.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "metagate/core/contains.h"
#include "metagate/core/text.h"
#include "metagate/report/escape.h"

namespace metagate::report {
namespace {

constexpr size_t kReasonLimit = 400;
constexpr size_t kBriefReachOps = 100;
constexpr size_t kBriefTraits = 6;

std::string Tally(int64_t count, const char* one, const char* many) {
  return absl::StrCat(WithCommas(count), " ", count == 1 ? one : many);
}

std::string SelectionText(const Result& result) {
  const Selection& selection = result.selection;
  std::string text = Counted(selection.ops.size(), "op");
  if (selection.shards > 1) {
    text = absl::StrCat(result.ops.size(), " of ", text, " (shard ", selection.shard, "/",
                        selection.shards, ")");
  }
  if (!selection.suites.empty()) {
    absl::StrAppend(&text, selection.suites.size() == 1 ? "; suite " : "; suites ",
                    SomeOf(selection.suites, selection.suites.size()));
  }
  return absl::StrCat(text, "; seed ", selection.seed);
}

std::string FindingsText(const Result& result) {
  struct Words {
    FindingStatus status;
    const char* one;
    const char* many;
  };
  constexpr Words kWords[] = {{FindingStatus::kFail, "failure", "failures"},
                              {FindingStatus::kXpass, "unexpected pass", "unexpected passes"},
                              {FindingStatus::kStale, "stale entry", "stale entries"},
                              {FindingStatus::kWarn, "warning", "warnings"},
                              {FindingStatus::kXfail, "expected failure", "expected failures"},
                              {FindingStatus::kSkip, "skip", "skips"}};
  std::vector<std::string> parts;
  for (const Words& words : kWords) {
    const int64_t count = CountFindings(result.findings, words.status);
    if (count > 0) parts.push_back(Tally(count, words.one, words.many));
  }
  return parts.empty() ? "none" : absl::StrJoin(parts, ", ");
}

double ValidShare(const OpResult* op) {
  return static_cast<double>(op->reach->valid) / std::max<int64_t>(op->reach->variations, 1);
}

std::string VerdictReason(const Result& result) {
  switch (VerdictOf(result)) {
    case Verdict::kUnchecked:
      return "could not check: " +
             absl::StrJoin(WhyUnchecked(result), "; ", [](std::string* out, const auto& why) {
               *out += Shortened(why, kReasonLimit);
             });
    case Verdict::kRed: {
      int64_t red = 0;
      std::set<std::string> ops;
      for (const Finding& finding : result.findings) {
        if (IsRed(finding.status)) ops.insert(finding.op);
      }
      for (const auto status : {FindingStatus::kFail, FindingStatus::kXpass, FindingStatus::kStale})
        red += CountFindings(result.findings, status);
      return absl::StrCat(Counted(red, "finding"), " in ", Counted(ops.size(), "op"),
                          red == 1 ? " needs" : " need", " attention");
    }
    case Verdict::kGreen:
      break;
  }
  return absl::StrCat("nothing unexpected fails in ",
                      Counted(result.counts.compared, "compared case"));
}

// What a reader must not take the verdict for.
std::string DryRunText(const Result& result) {
  std::vector<std::string> dry;
  for (const SideResult& side : result.sides) {
    if (!side.predicts && side.status != SideResult::kNotRun && !side.observes.values)
      dry.push_back(side.name);
  }
  if (dry.empty()) return "";
  return absl::StrCat("; no kernel ran on ", SomeOf(dry, dry.size()), ", and ",
                      Tally(result.counts.left_out, "case was", "cases were"), " left out");
}

}  // namespace

absl::string_view VerdictName(Verdict verdict) {
  return verdict == Verdict::kGreen ? "green" : verdict == Verdict::kRed ? "red" : "unchecked";
}

std::string VerdictText(const Result& result) { return VerdictReason(result) + DryRunText(result); }

std::string SideDetails(const SideResult& side) {
  if (side.status == SideResult::kNotRun) return Shortened(side.reason, kReasonLimit);
  std::vector<std::string> parts;
  if (side.status == SideResult::kRecorded) {
    parts.push_back(side.origin.empty() ? "of unknown origin" : "from " + side.origin);
  }
  if (!side.version.empty()) parts.push_back(side.version);
  if (!side.hardware.empty()) parts.push_back(side.hardware);
  if (side.fallback) parts.emplace_back("for the ops that no other side can run");
  if (side.status == SideResult::kRecorded) {
    parts.push_back(side.unrecorded == 0 ? "lacks no case"
                                         : "lacks " + Counted(side.unrecorded, "case"));
  }
  return SomeOf(parts, parts.size());
}

std::vector<Line> SideLines(const Result& result) {
  std::vector<std::pair<std::vector<std::string>, std::string>> ran;  // Names, and their details.
  std::vector<Line> lines;
  for (const SideResult& side : result.sides) {
    const std::string details = SideDetails(side);
    if (side.status == SideResult::kRan) {
      if (ran.empty() || ran.back().second != details) ran.push_back({{}, details});
      ran.back().first.push_back(side.name);
    } else {
      lines.push_back({side.status == SideResult::kRecorded ? "recorded" : "not run",
                       absl::StrCat(Printable(side.name), details.empty() ? "" : ": ", details)});
    }
  }
  const std::string names = absl::StrJoin(ran, ", ", [](std::string* out, const auto& group) {
    *out += SomeOf(group.first, group.first.size());
    if (!group.second.empty()) absl::StrAppend(out, " (", group.second, ")");
  });
  lines.insert(lines.begin(), {"ran", ran.empty() ? "no side" : names});
  return lines;
}

std::vector<Line> CountLines(const Result& result) {
  const Counts& counts = result.counts;
  std::string cases =
      absl::StrCat(WithCommas(counts.compared), " of ", WithCommas(counts.cases), " compared, ",
                   WithCommas(counts.both_refused), " of those refused by every side");
  if (counts.cases > counts.compared) {
    absl::StrAppend(&cases, "; ", WithCommas(counts.cases - counts.compared), " not compared");
  }
  if (counts.skipped > 0) absl::StrAppend(&cases, "; ", WithCommas(counts.skipped), " skipped");
  std::vector<Line> lines = {{"selected", SelectionText(result)}, {"cases", cases}};
  if (const auto file = result.selection.options.find("config");
      file != result.selection.options.end() && !file->second.empty())
    lines.insert(lines.begin(), {"options", "from " + Shortened(file->second, kReasonLimit)});
  if (const std::vector<std::string>& lacks = result.selection.lacks; !lacks.empty())
    lines.push_back({"", "the library says that it lacks " + SomeOf(lacks, lacks.size())});
  if (counts.unknown > 0)
    lines.push_back(
        {"", "a size or a rank is left unknown in " + Counted(counts.unknown, "valid case")});
  std::vector<std::string> uncompared;
  for (const OpResult& op : result.ops) {
    if (op.counts.compared == 0) uncompared.push_back(op.op);
  }
  if (!uncompared.empty()) lines.push_back({"", "none compared for " + SomeOf(uncompared, 30)});
  lines.push_back({"findings", FindingsText(result)});
  return lines;
}

std::vector<Line> ReachLines(const Result& result, Detail detail) {
  std::vector<const OpResult*> ops;
  Reach total;
  for (const OpResult& op : result.ops) {
    if (!op.reach) continue;
    ops.push_back(&op);
    total.variations += op.reach->variations;
    total.valid += op.reach->valid;
  }
  const auto valid = [](const Reach& reach) {
    return absl::StrCat(WithCommas(reach.valid), " of ", Counted(reach.variations, "variation"),
                        " valid");
  };
  std::vector<Line> lines;
  if (detail == Detail::kBrief && ops.size() > kBriefReachOps) {
    lines.push_back({"reach", absl::StrCat(valid(total), " in ", Counted(ops.size(), "op"),
                                           "; --verbose lists all, and these reach least:")});
    std::ranges::stable_sort(ops, [](auto* a, auto* b) { return ValidShare(a) < ValidShare(b); });
    ops.resize(10);
  }
  for (const OpResult* op : ops) {
    const std::vector<std::string>& never = op->reach->never_valid;
    const std::string& why_none = op->reach->why_none;
    std::string text = absl::StrCat(Shortened(op->op, kReasonLimit), ": ",
                                    why_none.empty() ? valid(*op->reach) : "no variations, since ",
                                    Shortened(why_none, kReasonLimit));
    if (!never.empty()) {
      absl::StrAppend(&text, "; never valid: ",
                      SomeOf(never, detail == Detail::kBrief ? kBriefTraits : never.size()));
    }
    lines.push_back({lines.empty() ? "reach" : "", std::move(text)});
  }
  for (const OpResult& op : result.ops) {
    const auto add = [&](const char* label, const std::string& text) {
      if (!text.empty())
        lines.push_back({label, Shortened(absl::StrCat(op.op, ": ", text), 2 * kReasonLimit)});
    };
    add("domain", op.domain);
    if (op.reach) add("not given", absl::StrJoin(op.reach->never_given, ", "));
    add("unreached", absl::StrJoin(op.unreached, ", "));
    add("note", absl::StrJoin(op.notes, "; "));
  }
  if (const std::vector<std::string>& others = result.selection.unselected; !others.empty())
    lines.push_back({"left out", SomeOf(others, others.size())});
  return lines;
}

std::string UnreachedText(const Result& result) {
  constexpr size_t kMostNames = 3;
  std::vector<std::string> optionals, lines, checks, domains, notes;
  for (const OpResult& op : result.ops) {
    for (const std::string& name : op.reach ? op.reach->never_given : std::vector<std::string>())
      optionals.push_back(absl::StrCat(name, " of ", op.op));
    lines.insert(lines.end(), op.unreached.begin(), op.unreached.end());
    for (const CheckResult& check : op.checks) {
      if (!check.note.empty() && !Contains(checks, Name(check.check)))
        checks.emplace_back(Name(check.check));
    }
    if (!op.domain.empty()) domains.push_back(absl::StrCat(op.op, ": ", op.domain));
    for (const std::string& note : op.notes) notes.push_back(absl::StrCat(op.op, ": ", note));
    if (op.reach && !op.reach->why_none.empty())
      notes.push_back(absl::StrCat(op.op, ": no variations, since ", op.reach->why_none));
  }
  std::vector<std::string> parts;
  const auto add = [&](absl::string_view what, const std::vector<std::string>& names) {
    if (!names.empty()) parts.push_back(absl::StrCat(what, SomeOf(names, kMostNames)));
  };
  add("not selected: ", result.selection.unselected);
  add("never given: ", optionals);
  add("lines: ", lines);
  add("checks that judged only some cases or none: ", checks);
  add("outside ", domains);
  add("", notes);
  return absl::StrJoin(parts, "; ");
}

std::vector<Line> CheckLines(const Result& result, Detail detail) {
  std::map<Check, int64_t> cases;
  std::map<std::string, std::vector<std::string>> ops_of_note;
  for (const OpResult& op : result.ops) {
    if (!op.called_by.empty())
      ops_of_note["checked on the calls that came from " + op.called_by].push_back(op.op);
    std::map<std::string, std::vector<absl::string_view>> checks_of_note;
    for (const CheckResult& check : op.checks) {
      cases[check.check] += check.cases;
      if (!check.note.empty()) checks_of_note[check.note].push_back(Name(check.check));
    }
    for (const auto& [note, checks] : checks_of_note)
      ops_of_note[absl::StrCat(absl::StrJoin(checks, ", "), ": ", note)].push_back(op.op);
  }
  if (cases.empty()) return {};
  std::vector<Line> lines = {
      {"checks", absl::StrJoin(cases, ", ", [&](std::string* out, const auto& row) {
         absl::StrAppend(out, Name(row.first), " ", WithCommas(row.second));
       })}};
  for (const auto& [note, ops] : ops_of_note) {
    const size_t most = detail == Detail::kBrief ? 3 : ops.size();
    lines.push_back(
        {"", absl::StrCat(Shortened(note, kReasonLimit), " (", SomeOf(ops, most), ")")});
  }
  return lines;
}

std::vector<Line> SourceLines(const Result& result) {
  std::map<std::string, bool> compared;
  for (const OpResult& op : result.ops) compared[op.op] = op.counts.compared > 0;
  int64_t reached = 0;
  int64_t total = 0;
  std::map<std::string, std::vector<std::string>> unreached;
  for (const SourceResult& source : result.sources) {
    const auto is_here = [&](const std::string& op) { return compared.contains(op); };
    const auto is_compared = [&](const std::string& op) { return is_here(op) && compared[op]; };
    if (source.reason.empty() && std::ranges::any_of(source.ops, is_compared)) {
      ++reached;
    } else if (!source.reason.empty()) {
      unreached[source.reason].push_back(source.name);
    } else if (result.selection.shards == 1 || std::ranges::all_of(source.ops, is_here)) {
      unreached["no case was answered by both a meta and a real side"].push_back(source.name);
    } else {
      continue;  // Another shard may have compared it.
    }
    ++total;
  }
  if (total == 0) return {};
  const int64_t per_mille = 1000 * reached / total;  // Rounded down, so that 100% means all.
  std::vector<Line> lines = {
      {"entries", absl::StrFormat("%s of %s (%d.%d%%) have a compared case", WithCommas(reached),
                                  WithCommas(total), per_mille / 10, per_mille % 10)}};
  for (const auto& [reason, names] : unreached) {
    lines.push_back(
        {"", absl::StrCat(SomeOf(names, names.size()), ": ", Shortened(reason, kReasonLimit))});
  }
  return lines;
}

}  // namespace metagate::report
