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
#include "metagate/gate/steps.h"

namespace metagate {
namespace {

struct CheckedOp {
  OpResult result;
  std::vector<Finding> findings;
  std::vector<ExpectationEdit> edits;
  std::vector<int64_t> asked;
  std::vector<int64_t> unrecorded;
  std::string incomplete;
  std::vector<Case> calls;         // Of custom ops, by its backward.
  const Side* fallback = nullptr;  // If it ran there.
};

// One op's way from its first pass to its findings.
absl::StatusOr<CheckedOp> Conclude(OpContext& context, OpRun& run) {
  METAGATE_RETURN_IF_ERROR(FindGaps(context, run));
  METAGATE_RETURN_IF_ERROR(SetAsideInvalidCalls(context, run));
  METAGATE_RETURN_IF_ERROR(WeighRefusals(context, run));
  METAGATE_RETURN_IF_ERROR(RunChecks(context, run));
  METAGATE_RETURN_IF_ERROR(BlameMissingMeta(context, run));
  FindFlaws(context, run);
  CaseLookup lookup(context, run);
  METAGATE_RETURN_IF_ERROR(lookup.Gather());
  Judgement judgement = JudgeOp(context, run, lookup);
  CheckedOp checked{.asked = run.asked, .unrecorded = run.unrecorded, .incomplete = run.incomplete};
  METAGATE_ASSIGN_OR_RETURN(const Sources sources, NoteUnreached(context, run));
  METAGATE_ASSIGN_OR_RETURN(checked.findings,
                            MakeFindings(context, run, judgement.groups, sources));
  if (context.instruments().edits != nullptr) {
    METAGATE_ASSIGN_OR_RETURN(checked.edits, ReviseExpectations(context, run, lookup, judgement));
  }
  if (context.instruments().answers) {
    METAGATE_ASSIGN_OR_RETURN(std::vector<KernelAnswer> answers, GatherAnswers(context, run));
    context.instruments().answers(context.op(), std::move(answers));
  }
  for (const auto& [call, said] : run.remarks) {
    if (!said.As<remark::Calls>()) continue;
    // The callee would take such a call for valid, which nothing has shown.
    if (run.relations && HasEmptyTensor(call) && run.relations->Of(call).firm) continue;
    METAGATE_ASSIGN_OR_RETURN(checked.calls.emplace_back(),
                              ParseCase(said.As<remark::Calls>()->call));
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
  if (!options.plan.fallback || !NeedsFallback(op, run)) return Conclude(context, run);

  const absl::StatusOr<Side*> fallback = options.plan.fallback();
  if (!fallback.ok()) {
    METAGATE_ASSIGN_OR_RETURN(CheckedOp checked, Conclude(context, run));
    for (Finding& finding : checked.findings) {
      if (finding.kind == Kind::kMissing && finding.status == FindingStatus::kFail)
        finding.AddNote(fallback.status().message());
    }
    return checked;
  }
  const RunOptions own_options = WithFallback(context, run, *fallback);
  Job own_job{job.number,
              SidePairs(own_options.plan.meta, own_options.plan.real, options.policy.exact_strides),
              job.generation};
  OpContext own_context(own_options, op, own_job, seconds);
  METAGATE_ASSIGN_OR_RETURN(OpRun own_run, RunOp(own_context));
  const bool better = FallbackDidBetter(run, own_context, own_run);
  METAGATE_ASSIGN_OR_RETURN(CheckedOp checked,
                            better ? Conclude(own_context, own_run) : Conclude(context, run));
  job.generation = std::max(job.generation, own_job.generation);
  if (!better) return checked;
  checked.fallback = *fallback;
  KeepUsualColumns(options, own_options, checked);
  return checked;
}

// The jobs that the options ask for, and that every side has room for.
int64_t JobsOf(const RunOptions& options) {
  int jobs = options.plan.jobs;
  for (const Side* side : options.plan.real) {
    if (side->info().most_jobs > 0) jobs = std::min(jobs, side->info().most_jobs);
  }
  return jobs;
}

// Checks this shard's ops, each on whichever job is free. Nothing of an op's result depends on
// which.
absl::StatusOr<std::vector<CheckedOp>> CheckShard(const RunOptions& options) {
  const int64_t run_start = Profiler::NowNs();
  std::vector<size_t> mine;
  const Selection& selection = options.plan.known.selection;
  Listener* const listener = options.instruments.listener;
  for (size_t i = selection.shard - 1; i < options.plan.ops.size(); i += selection.shards)
    mine.push_back(i);
  std::vector<CheckedOp> checked(mine.size());
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  absl::Status status;
  Progress progress{.ops = std::ssize(mine)};

  const auto work = [&](int number) {
    Job job{number, SidePairs(options.plan.meta, options.plan.real, options.policy.exact_strides)};
    for (size_t i = next++; i < mine.size(); i = next++) {
      const int64_t start = Profiler::NowNs();
      // A kernel that checks nothing may corrupt its worker, so an op has its own. Trusted ops
      // go on in the one that confirmed the last finding, and save its cost.
      const int own_worker = options.plan.ops[mine[i]].shares_worker ? 0 : 1;
      job.generation += own_worker;
      // What earlier ops have left is shared among the rounds that are still to come.
      const double left = options.plan.time_limit - Profiler::SecondsSince(run_start);
      const double rounds = std::max(1.0, static_cast<double>(mine.size() - i) / JobsOf(options));
      const double share = options.plan.time_limit > 0 ? std::max(left / rounds, 1e-9) : 0;
      if (const std::lock_guard lock(mutex); listener != nullptr)
        listener->Started(options.plan.ops[mine[i]].name.view());
      absl::StatusOr<CheckedOp> op = CheckOp(options, options.plan.ops[mine[i]], job, share);
      job.generation += own_worker;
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
      progress.edits = checked[i].edits;
      if (listener != nullptr) listener->Finished(progress);
      if (options.instruments.profiler != nullptr)
        options.instruments.profiler->AddSince(start, progress.op, "op", number);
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
  callees.plan.ops.clear();
  std::map<Symbol, std::vector<Case>> calls;
  std::vector<std::string> callers;
  for (const CheckedOp& caller : checked) {
    for (const Case& call : caller.calls) {
      const Symbol name(PlainName(call.op.view()));
      if (options.plan.subject == nullptr || Contains(options.plan.checked_apart, name.view()) ||
          std::ranges::count(options.plan.ops, name, &Op::name) > 0)
        continue;
      if (!calls.contains(name)) {
        for (Op& op : options.plan.subject->FindOps(name.view()).value_or(std::vector<Op>())) {
          callees.plan.ops.push_back(std::move(op));
          callers.push_back(caller.result.op);
        }
      }
      calls[name].push_back(call);
    }
  }
  if (callees.plan.ops.empty()) return absl::OkStatus();
  callees.plan.sampler = [&](const Op& op, Probe /*probe*/) {
    return std::vector{MakePart("examples", Part::kExample, calls.at(op.name))};
  };
  callees.plan.known = {};
  callees.policy.examples_were_made = true;
  callees.plan.time_limit = 0;
  callees.plan.variations.budget = 0;
  callees.policy.covers_default = false;
  callees.policy.no_valid_sample =
      FindingStatus::kWarn;  // The values that made a call valid are not kept.
  callees.plan.checks_off |= kAllChecks & ~ChecksWith(&CheckSpec::for_callees);
  METAGATE_ASSIGN_OR_RETURN(std::vector<CheckedOp> more, CheckShard(callees));
  for (size_t i = 0; i < more.size(); ++i) {
    more[i].result.called_by = callers[i];
    // Few programs take a second derivative.
    std::erase_if(more[i].findings,
                  [](const Finding& each) { return each.kind == Kind::kNoBackward; });
    checked.push_back(std::move(more[i]));
  }
  return absl::OkStatus();
}

// Finds the entries for ops that no longer exist.
void JudgeVanishedOps(const RunOptions& options, const SidePairs& sides, Result& result) {
  // A run that accepted nothing has no grounds to call an entry stale.
  if (!options.policy.would_select || result.selection.shard != 1 || result.counts.accepted == 0)
    return;
  for (const Expectation& entry : options.policy.expectations) {
    for (const std::string& pattern : entry.ops) {
      const auto matches = [&](const Op& op) { return GlobMatches(pattern, op.name.view()); };
      if (absl::StartsWith(pattern, "!") || std::ranges::any_of(options.plan.ops, matches) ||
          !options.policy.would_select(pattern))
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
        if (options.instruments.edits != nullptr)
          options.instruments.edits->push_back(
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
  const auto label = options.instruments.side_labels.find(info.name);
  return {.name = info.name,
          .label = label != options.instruments.side_labels.end() ? label->second : "",
          .predicts = Contains(options.plan.meta, &side),
          .status = info.recorded ? SideResult::kRecorded : SideResult::kRan,
          .version = info.version,
          .hardware = info.hardware,
          .origin = info.origin,
          .observes = info.observes};
}

}  // namespace

Result EmptyResult(const RunOptions& options) {
  Result result = options.plan.known;
  for (const Op& op : options.plan.ops) result.selection.ops.push_back(op.name.str());
  result.metrics = MetricColumns(options);
  std::vector<SideResult> sides;
  const bool paired = !options.plan.meta.empty() && !options.plan.real.empty();
  for (const Side* side : DistinctSides(options)) {
    sides.push_back(Described(*side, options));
    if (paired) continue;
    sides.back().status = SideResult::kNotRun;
    sides.back().reason = "no side to hold it against";
  }
  result.sides.insert(result.sides.begin(), sides.begin(), sides.end());
  if (!paired && result.incomplete.empty())
    result.incomplete.emplace_back("a check needs a meta side and a real side that can run");
  return result;
}

absl::StatusOr<Result> RunGate(const RunOptions& options) {
  const int64_t start = Profiler::NowNs();
  Result result = EmptyResult(options);
  if (const Selection& own = result.selection; own.shard < 1 || own.shard > own.shards)
    return BadInput("there is no shard ", own.shard, " of ", own.shards);
  const SidePairs sides(options.plan.meta, options.plan.real, options.policy.exact_strides);
  if (sides.pairs().empty()) return result;

  METAGATE_ASSIGN_OR_RETURN(std::vector<CheckedOp> checked, CheckShard(options));
  METAGATE_RETURN_IF_ERROR(CheckCallees(options, checked));
  CountUnrecorded(options, sides, checked, result);
  for (CheckedOp& op : checked) {
    if (op.fallback != nullptr && std::ranges::none_of(result.sides, &SideResult::fallback)) {
      const auto after_those_that_ran = result.sides.end() - std::ssize(options.plan.known.sides);
      result.sides.insert(after_those_that_ran, Described(*op.fallback, options))->fallback = true;
    }
    if (!op.incomplete.empty()) result.incomplete.push_back(op.incomplete);
    result.counts += op.result.counts;
    result.ops.push_back(std::move(op.result));
    std::ranges::move(op.findings, std::back_inserter(result.findings));
    if (options.instruments.edits != nullptr)
      std::ranges::move(op.edits, std::back_inserter(*options.instruments.edits));
  }
  JudgeVanishedOps(options, sides, result);
  SortFindings(result.findings);
  result.seconds = Profiler::SecondsSince(start);
  return result;
}

}  // namespace metagate
