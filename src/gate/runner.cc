#include "metagate/gate/runner.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/gate/fallback.h"
#include "metagate/gate/steps.h"

namespace metagate {
namespace {

struct CheckedOp {
  OpResult result;
  std::vector<Finding> findings;
  std::vector<ExpectationEdit> edits;
  std::vector<int64_t> asked;
  std::vector<int64_t> unrecorded;
  std::vector<Case> calls;         // Of custom ops, by its backward.
  const Side* fallback = nullptr;  // If it ran there.
};

// One op's way from its first pass to its findings.
absl::StatusOr<CheckedOp> Conclude(OpContext& context, OpRun& run) {
  METAGATE_RETURN_IF_ERROR(FindGaps(context, run));
  METAGATE_RETURN_IF_ERROR(RunChecks(context, run));
  CaseLookup lookup(context, run);
  METAGATE_RETURN_IF_ERROR(lookup.Gather());
  Judgement judgement = JudgeOp(context, run, lookup);
  CheckedOp checked{.asked = run.asked, .unrecorded = run.unrecorded};
  METAGATE_ASSIGN_OR_RETURN(const Sources sources, NoteUnreached(context, run));
  METAGATE_ASSIGN_OR_RETURN(checked.findings,
                            MakeFindings(context, run, judgement.groups, sources));
  if (context.options().edits != nullptr) {
    METAGATE_ASSIGN_OR_RETURN(checked.edits, ReviseExpectations(context, run, lookup, judgement));
  }
  for (const auto& [call, hint] : run.hints) {
    if (hint.type != Remark::kCalls) continue;
    METAGATE_ASSIGN_OR_RETURN(checked.calls.emplace_back(), ParseCase(hint.Detail<std::string>(0)));
  }
  checked.result = std::move(run.result);
  return checked;
}

// Puts what was measured beside a fallback under the columns of the usual sides.
void KeepUsualColumns(const RunOptions& usual, const RunOptions& own, CheckedOp& checked) {
  const std::vector<MetricColumn> measured = MetricColumns(own);
  std::vector<double> metrics;
  for (const MetricColumn& column : MetricColumns(usual)) {
    const auto found = std::ranges::find(measured, column);
    metrics.push_back(found == measured.end() ? 0
                                              : checked.result.metrics[found - measured.begin()]);
  }
  checked.result.metrics = std::move(metrics);
}

absl::StatusOr<CheckedOp> CheckOp(const RunOptions& options, const Op& op, Job& job,
                                  double seconds) {
  OpContext context(options, op, job, seconds);
  METAGATE_ASSIGN_OR_RETURN(OpRun run, RunOp(context));
  if (!options.fallback || !NeedsFallback(op, run)) return Conclude(context, run);

  const absl::StatusOr<Side*> fallback = options.fallback();
  if (!fallback.ok()) {
    METAGATE_ASSIGN_OR_RETURN(CheckedOp checked, Conclude(context, run));
    for (Finding& finding : checked.findings) {
      if (finding.kind == Kind::kMissing && finding.status == FindingStatus::kFail)
        finding.AddNote(fallback.status().message());
    }
    return checked;
  }
  const RunOptions own_options = WithFallback(context, run, *fallback);
  Job own_job{job.number, SidePairs(own_options.meta, own_options.real, options.exact_strides),
              job.visit};
  OpContext own_context(own_options, op, own_job, seconds);
  METAGATE_ASSIGN_OR_RETURN(OpRun own_run, RunOp(own_context));
  const bool better = FallbackDidBetter(run, own_context, own_run);
  METAGATE_ASSIGN_OR_RETURN(CheckedOp checked,
                            better ? Conclude(own_context, own_run) : Conclude(context, run));
  job.visit = std::max(job.visit, own_job.visit);
  if (!better) return checked;
  checked.fallback = *fallback;
  KeepUsualColumns(options, own_options, checked);
  return checked;
}

// The jobs that the options ask for, and that every side has room for.
int64_t JobsOf(const RunOptions& options) {
  int jobs = options.jobs;
  for (const Side* side : options.real) {
    if (side->info().most_jobs > 0) jobs = std::min(jobs, side->info().most_jobs);
  }
  return jobs;
}

// Checks this shard's ops, each on whichever job is free. Nothing of an op's result depends on
// which.
absl::StatusOr<std::vector<CheckedOp>> CheckShard(const RunOptions& options) {
  const int64_t run_start = Profiler::NowNs();
  std::vector<size_t> mine;
  for (size_t i = options.shard - 1; i < options.ops.size(); i += options.shards) mine.push_back(i);
  std::vector<CheckedOp> checked(mine.size());
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  absl::Status status;
  Progress progress{.ops = std::ssize(mine)};

  const auto work = [&](int number) {
    Job job{number, SidePairs(options.meta, options.real, options.exact_strides)};
    for (size_t i = next++; i < mine.size(); i = next++) {
      const int64_t start = Profiler::NowNs();
      // A kernel that checks nothing may corrupt its worker, so an op has its own. Trusted ops
      // go on in the one that confirmed the last finding, and save its cost.
      const int own_worker = options.ops[mine[i]].shares_worker ? 0 : 1;
      job.visit += own_worker;
      // What earlier ops have left is shared among the rounds that are still to come.
      const double left = options.time_limit - static_cast<double>(start - run_start) * 1e-9;
      const double rounds = std::max(1.0, static_cast<double>(mine.size() - i) / JobsOf(options));
      const double share = options.time_limit > 0 ? std::max(left / rounds, 1e-9) : 0;
      if (const std::lock_guard lock(mutex); options.started)
        options.started(options.ops[mine[i]].name.view());
      absl::StatusOr<CheckedOp> op = CheckOp(options, options.ops[mine[i]], job, share);
      job.visit += own_worker;
      const std::lock_guard lock(mutex);
      if (!op.ok()) {
        status.Update(op.status());
        next = mine.size();
        return;
      }
      checked[i] = *std::move(op);
      ++progress.ops_done;
      progress.cases += checked[i].result.counts.cases;
      progress.op = checked[i].result.op;
      progress.result = &checked[i].result;
      progress.findings = checked[i].findings;
      if (options.progress) options.progress(progress);
      if (options.profiler != nullptr) {
        options.profiler->Add({.name = progress.op,
                               .category = "op",
                               .job = number,
                               .start_ns = start,
                               .end_ns = Profiler::NowNs()});
      }
    }
  };
  {
    std::vector<std::jthread> threads;
    for (int job = 1; job < std::min(JobsOf(options), progress.ops); ++job)
      threads.emplace_back(work, job);
    work(0);
  }
  if (!status.ok()) return status;
  return checked;
}

// Checks the custom ops that were not selected but that a backward calls, on those very calls. Such
// an op often trusts its caller, so its calls are not varied.
absl::Status CheckCallees(const RunOptions& options, std::vector<CheckedOp>& checked) {
  RunOptions callees = options;
  callees.ops.clear();
  std::map<Symbol, std::vector<Case>> calls;
  std::vector<std::string> callers;
  for (const CheckedOp& caller : checked) {
    for (const Case& call : caller.calls) {
      const Symbol name(PlainName(call.op.view()));
      if (!options.find_op || std::ranges::count(options.ops, name, &Op::name) > 0) continue;
      if (std::optional<Op> op =
              calls.contains(name) ? std::nullopt : options.find_op(name.view())) {
        callees.ops.push_back(*std::move(op));
        callers.push_back(caller.result.op);
      }
      calls[name].push_back(call);
    }
  }
  if (callees.ops.empty()) return absl::OkStatus();
  callees.sampler = [&](const Op& op, Probe /*probe*/) {
    return std::vector{MakePart("examples", Part::kExample, calls.at(op.name))};
  };
  callees.shard = callees.shards = 1;
  callees.examples_were_made = true;
  callees.time_limit = 0;
  callees.variations.budget = 0;
  callees.covers_default = false;
  callees.no_valid_sample =
      FindingStatus::kWarn;  // The values that made a call valid are not kept.
  callees.checks_off |= Bit(Check::kBackward) | Bit(Check::kCompile) | Bit(Check::kAutocast);
  METAGATE_ASSIGN_OR_RETURN(std::vector<CheckedOp> more, CheckShard(callees));
  for (size_t i = 0; i < more.size(); ++i) {
    more[i].result.called_by = callers[i];
    checked.push_back(std::move(more[i]));
  }
  return absl::OkStatus();
}

// Finds the entries for ops that no longer exist.
void JudgeVanishedOps(const RunOptions& options, const SidePairs& sides, Result& result) {
  // A run that accepted nothing has no grounds to call an entry stale.
  if (!options.would_select || options.shard != 1 || result.counts.accepted == 0) return;
  for (const Expectation& entry : options.expectations) {
    for (const std::string& pattern : entry.ops) {
      const auto matches = [&](const Op& op) { return GlobMatches(pattern, op.name.view()); };
      if (absl::StartsWith(pattern, "!") || std::ranges::any_of(options.ops, matches) ||
          !options.would_select(pattern))
        continue;
      for (size_t pair = 0; pair < sides.pairs().size(); ++pair) {
        if (!AppliesToPair(entry, options, sides, pair)) continue;
        const Finding& finding =
            result.findings.emplace_back(Finding{.op = pattern,
                                                 .kind = entry.kind.value_or(Kind::kCrash),
                                                 .meta = sides.MetaOf(pair).info().name,
                                                 .real = sides.RealOf(pair).info().name,
                                                 .status = FindingStatus::kStale,
                                                 .when = entry.when.ToString(),
                                                 .cause = entry.location,
                                                 .note = "there is no such op",
                                                 .reason = entry.reason,
                                                 .link = entry.link,
                                                 .location = entry.location});
        if (options.edits != nullptr)
          options.edits->push_back(
              {.op = pattern, .meta = finding.meta, .real = finding.real, .retire = {entry}});
      }
    }
  }
}

void CountUnrecorded(const RunOptions& options, const SidePairs& sides,
                     const std::vector<CheckedOp>& checked, Result& result) {
  const std::vector<Side*> distinct = DistinctSides(options);
  for (size_t i = 0; i < distinct.size(); ++i) {
    const Side* side = distinct[i];
    SideResult& described = result.sides[i];
    int64_t asked = 0;
    for (size_t s = 0; s < sides.answers().size(); ++s) {
      if (sides.answers()[s].side != side) continue;
      for (const CheckedOp& op : checked) {
        if (op.fallback != nullptr) continue;
        asked += op.asked[s];
        described.unrecorded += op.unrecorded[s];
      }
    }
    if (asked > 0 && described.unrecorded == asked)
      result.incomplete.push_back(absl::StrCat(described.name, " has none of the cases"));
  }
}

SideResult Described(const Side& side, const RunOptions& options) {
  const SideInfo& info = side.info();
  const auto label = options.side_labels.find(info.name);
  return {.name = info.name,
          .label = label != options.side_labels.end() ? label->second : "",
          .predicts = Contains(options.meta, &side),
          .status = info.recorded ? SideResult::kRecorded : SideResult::kRan,
          .version = info.version,
          .hardware = info.hardware,
          .origin = info.origin,
          .observes = info.observes};
}

}  // namespace

void DescribeSelection(const RunOptions& options, Result& result) {
  result.selection = {.shard = options.shard, .shards = options.shards};
  for (const Op& op : options.ops) result.selection.ops.push_back(op.name.str());
  result.metrics = MetricColumns(options);
  for (const Side* side : DistinctSides(options)) result.sides.push_back(Described(*side, options));
}

absl::StatusOr<Result> RunGate(const RunOptions& options) {
  if (options.shard < 1 || options.shard > options.shards) {
    return absl::InvalidArgumentError(
        absl::StrCat("there is no shard ", options.shard, " of ", options.shards));
  }
  const int64_t start = Profiler::NowNs();
  const SidePairs sides(options.meta, options.real, options.exact_strides);
  Result result;
  DescribeSelection(options, result);
  if (sides.pairs().empty()) {
    result.sides.clear();
    result.incomplete.emplace_back("a check needs a meta side and a real side that can run");
    return result;
  }

  METAGATE_ASSIGN_OR_RETURN(std::vector<CheckedOp> checked, CheckShard(options));
  METAGATE_RETURN_IF_ERROR(CheckCallees(options, checked));
  CountUnrecorded(options, sides, checked, result);
  for (CheckedOp& op : checked) {
    if (op.fallback != nullptr && !result.sides.back().fallback)
      result.sides.emplace_back(Described(*op.fallback, options)).fallback = true;
    result.counts += op.result.counts;
    result.ops.push_back(std::move(op.result));
    std::ranges::move(op.findings, std::back_inserter(result.findings));
    if (options.edits != nullptr) std::ranges::move(op.edits, std::back_inserter(*options.edits));
  }
  JudgeVanishedOps(options, sides, result);
  SortFindings(result.findings);
  result.seconds = static_cast<double>(Profiler::NowNs() - start) * 1e-9;
  return result;
}

}  // namespace metagate
