#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/core/side.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/report/block.h"
#include "metagate/report/escape.h"
#include "metagate/report/json.h"

namespace metagate {
namespace {

std::string ShardName(const Result& result) {
  return absl::StrCat("shard ", result.selection.shard, "/", result.selection.shards);
}

std::set<std::string> SideNames(const Result& result) {
  std::set<std::string> names;
  for (const SideResult& side : result.sides) {
    if (!side.fallback) names.insert(CanonicalSide(side.name));
  }
  return names;
}

// Adds the items that `to` lacks.
void AddNew(const std::vector<std::string>& from, std::vector<std::string>& to) {
  std::set<std::string> present(to.begin(), to.end());
  for (const std::string& item : from) {
    if (present.insert(item).second) to.push_back(item);
  }
}

// Such a shard knows neither its ops nor its sides.
bool StoppedEarly(const Shard& shard) {
  return !shard.result.incomplete.empty() && shard.result.counts.cases == 0;
}

// What shows that two shards are not of one run; empty if nothing does.
std::string Mismatch(const Result& a, const Result& b) {
  const Selection& x = a.selection;
  const Selection& y = b.selection;
  if (x.subject != y.subject) return "their subjects differ";
  if (x.seed != y.seed) return absl::StrCat("their seeds are ", x.seed, " and ", y.seed);
  if (x.suites != y.suites) return "their suites differ";
  // A report with only the contract's fields, and so no subject, may list just its own ops.
  if (x.ops != y.ops && !x.subject.empty()) return "they select different ops";
  if (SideNames(a) != SideNames(b)) return "their sides differ";
  if (a.metrics != b.metrics) return "their metrics differ";
  for (const auto& [name, value] : x.options) {
    const auto other = y.options.find(name);  // An older report may lack it.
    if (other == y.options.end() || other->second == value || name == "config") continue;
    return absl::StrCat("they differ in --", name.substr(0, 100), ": ", Excerpt(value), " and ",
                        Excerpt(other->second));
  }
  return "";
}

absl::Status NotOneRun(const Shard& a, const Shard& b, absl::string_view why) {
  return BadInput(a.file, " and ", b.file, " are not shards of one run: ", report::Printable(why));
}

// `shards` are sorted by their number.
absl::Status CheckNumbers(const std::vector<Shard>& shards) {
  for (size_t i = 1; i < shards.size(); ++i) {
    const Shard& a = shards[i - 1];
    const Shard& b = shards[i];
    if (a.result.selection.shards != b.result.selection.shards) {
      return NotOneRun(
          a, b, absl::StrCat("one is ", ShardName(a.result), ", the other ", ShardName(b.result)));
    }
    if (a.result.selection.shard == b.result.selection.shard) {
      return BadInput(a.file, " and ", b.file, " are both ", ShardName(a.result));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckOneRun(const std::vector<Shard>& shards) {
  const Shard& fullest = *std::ranges::max_element(
      shards, {}, [](const Shard& shard) { return shard.result.selection.options.size(); });
  std::map<std::string, const Shard*> shard_of_op;
  std::map<std::string, std::pair<const Shard*, std::string>> version_of_side;
  for (const Shard& shard : shards) {
    const std::string why = Mismatch(fullest.result, shard.result);
    if (!why.empty()) return NotOneRun(fullest, shard, why);
    for (const OpResult& op : shard.result.ops) {
      if (!op.called_by.empty()) continue;
      const auto [at, added] = shard_of_op.try_emplace(op.op, &shard);
      if (!added) return NotOneRun(*at->second, shard, "both checked " + op.op.substr(0, 100));
    }
    for (const SideResult& side : shard.result.sides) {
      if (side.status == SideResult::kNotRun) continue;
      const auto& [first, version] =
          version_of_side.try_emplace(CanonicalSide(side.name), &shard, side.version).first->second;
      if (version == side.version) continue;
      return NotOneRun(*first, shard,
                       absl::StrCat(side.name, " is version ", version.substr(0, 100),
                                    " in one and ", side.version.substr(0, 100), " in the other"));
    }
  }
  return absl::OkStatus();
}

// A side has run only if it ran in every shard; one that ran in some leaves the result incomplete.
void MergeSides(const std::vector<Shard>& shards, Result& whole) {
  std::map<std::string, std::vector<std::pair<const Result*, const SideResult*>>> by_name;
  std::vector<SideResult> sides;  // A fallback is only in the shards that needed it.
  for (const Shard& shard : shards) {
    for (const SideResult& side : shard.result.sides) {
      auto& parts = by_name[CanonicalSide(side.name)];
      if (parts.empty()) sides.push_back(side);
      parts.emplace_back(&shard.result, &side);
    }
  }
  for (SideResult& side : sides) {
    std::vector<std::string> hardware;
    std::vector<std::string> absent_from;
    side.unrecorded = 0;
    for (const auto& [result, part] : by_name[CanonicalSide(side.name)]) {
      side.unrecorded += part->unrecorded;
      if (!part->hardware.empty()) AddNew({part->hardware}, hardware);
      if (part->status != SideResult::kNotRun) continue;
      absent_from.push_back(ShardName(*result));
      side.status = SideResult::kNotRun;
      side.reason = part->reason;
    }
    side.hardware = absl::StrJoin(hardware, ", ");
    if (!absent_from.empty() && absent_from.size() < by_name[CanonicalSide(side.name)].size()) {
      absl::StrAppend(&side.reason, " (in ", report::SomeOf(absent_from, 8), ")");
      whole.incomplete.push_back(
          absl::StrCat(side.name, " ran in only some shards: ", side.reason));
    }
    whole.sides.push_back(std::move(side));
  }
}

// An entry for an op that no longer exists belongs to no shard, so each may report it. Nor does an
// op that a backward calls.
void MergeFindings(std::vector<Shard>& shards, Result& whole) {
  std::map<std::string, const Shard*> reporter_of_stale;
  for (Shard& shard : shards) {
    for (Finding& f : shard.result.findings) {
      if (f.status == FindingStatus::kStale) {
        const std::string key = absl::StrJoin({f.op, f.meta, f.real, f.location}, "\n");
        if (reporter_of_stale.try_emplace(key, &shard).first->second != &shard) continue;
      }
      whole.findings.push_back(std::move(f));
    }
  }
  SortFindings(whole.findings);
  const auto repeats = std::ranges::unique(whole.findings);
  whole.findings.erase(repeats.begin(), repeats.end());
}

void MergeOps(std::vector<Shard>& shards, Result& whole) {
  for (Shard& shard : shards) std::ranges::move(shard.result.ops, std::back_inserter(whole.ops));
  std::map<std::string, size_t> rank;
  for (const std::string& op : whole.selection.ops) rank.try_emplace(op, rank.size());
  std::set<std::string> callees;
  std::erase_if(whole.ops, [&](const OpResult& op) {
    return !op.called_by.empty() && !callees.insert(op.op).second;
  });
  for (const OpResult& op : whole.ops) whole.counts += op.counts;
  for (const std::string& op : callees) rank.try_emplace(op, rank.size());
  std::ranges::stable_sort(whole.ops, {}, [&](const OpResult& op) { return rank[op.op]; });
}

void MergeSources(const std::vector<Shard>& shards, Result& whole) {
  whole.sources = shards[0].result.sources;
  if (std::ranges::all_of(shards,
                          [&](const Shard& s) { return s.result.sources == whole.sources; }))
    return;
  std::map<std::string, SourceResult> by_name;
  for (const Shard& shard : shards) {
    for (const SourceResult& part : shard.result.sources) {
      SourceResult& source = by_name.try_emplace(part.name, part).first->second;
      AddNew(part.ops, source.ops);
      if (part.reason.empty()) source.reason.clear();
    }
  }
  whole.sources.clear();
  for (auto& [name, source] : by_name) whole.sources.push_back(std::move(source));
}

void NoteMissingShards(const std::vector<Shard>& shards, Result& whole) {
  const int count = shards[0].result.selection.shards;
  std::set<int> present;
  for (const Shard& shard : shards) present.insert(shard.result.selection.shard);
  std::vector<std::string> missing;
  for (int i = 1; i <= count; ++i) {
    if (!present.contains(i)) missing.push_back(absl::StrCat(i, "/", count));
  }
  if (missing.empty()) return;
  const bool one = missing.size() == 1;
  whole.incomplete.push_back(absl::StrCat(one ? "shard " : "shards ", report::SomeOf(missing, 16),
                                          one ? " is missing" : " are missing"));
}

}  // namespace

absl::StatusOr<Result> MergeShards(std::vector<Shard> shards) {
  if (shards.empty()) return BadInput("no report to merge");
  std::ranges::stable_sort(shards, {}, [](const Shard& s) { return s.result.selection.shard; });
  METAGATE_RETURN_IF_ERROR(CheckNumbers(shards));
  Result whole;
  NoteMissingShards(shards, whole);
  for (const Shard& shard : shards) AddNew(shard.result.incomplete, whole.incomplete);
  if (std::ranges::all_of(shards, StoppedEarly)) {
    shards.resize(1);
  } else {
    std::erase_if(shards, StoppedEarly);
  }
  METAGATE_RETURN_IF_ERROR(CheckOneRun(shards));

  whole.selection = shards[0].result.selection;
  whole.selection.shard = whole.selection.shards = 1;
  whole.metrics = shards[0].result.metrics;
  for (const Shard& shard : shards) {
    AddNew(shard.result.selection.ops, whole.selection.ops);
    whole.seconds += shard.result.seconds;
  }
  MergeSides(shards, whole);
  MergeFindings(shards, whole);
  MergeOps(shards, whole);
  MergeSources(shards, whole);
  return whole;
}

}  // namespace metagate
