#include "metagate/cli/check.h"

#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "metagate/check/dumper.h"
#include "metagate/check/expectation_file.h"
#include "metagate/cli/console.h"
#include "metagate/cli/overwrite.h"
#include "metagate/cli/rerun.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/io/file.h"
#include "metagate/report/trace.h"

namespace metagate::cli {
namespace {

std::pair<std::string, std::string> NameAndLabel(const std::string& text) {
  return absl::StrSplit(text, absl::MaxSplits('=', 1));
}

absl::StatusOr<std::vector<Metric>> ChooseMetrics(const std::vector<std::string>& requests) {
  const std::vector<Metric> builtin = BuiltinMetrics();
  std::vector<std::string> known;
  known.reserve(builtin.size());
  for (const Metric& metric : builtin) known.push_back(metric.name);
  std::vector<Metric> metrics;
  for (const std::string& request : requests) {
    const auto [name, label] = NameAndLabel(request);
    const auto found = std::find(known.begin(), known.end(), absl::AsciiStrToLower(name));
    if (found == known.end()) return absl::InvalidArgumentError(UnknownName("metric", name, known));
    metrics.push_back(builtin[found - known.begin()]);
    if (!label.empty()) metrics.back().label = label;
  }
  return metrics;
}

absl::StatusOr<std::map<std::string, std::string>> ChooseLabels(
    const std::vector<std::string>& requests, const Workbench& bench, const Lineup& lineup) {
  std::vector<std::string> known;
  for (const std::vector<Side*>* sides : {&lineup.meta, &lineup.real}) {
    for (const Side* side : *sides) known.push_back(side->info().name);
  }
  for (const SideResult& side : lineup.not_run) known.push_back(side.name);
  std::map<std::string, std::string> labels;
  for (const std::string& request : requests) {
    const auto [side, label] = NameAndLabel(request);
    if (std::find(known.begin(), known.end(), bench.FullName(side)) == known.end()) {
      return absl::InvalidArgumentError(UnknownName("side in --label", side, known));
    }
    labels[bench.FullName(side)] = label;
  }
  return labels;
}

absl::StatusOr<std::vector<Expectation>> ReadExpectations(const Options& options) {
  std::vector<Expectation> all;
  for (const std::string& path : options.expect) {
    if (options.update) METAGATE_RETURN_IF_ERROR(CheckWritable(path));
    if (options.update && access(path.c_str(), F_OK) != 0) {
      if (!absl::StripAsciiWhitespace(options.reason).empty()) continue;
      return absl::InvalidArgumentError(
          "--update needs --reason TEXT, for the entries that it adds");
    }
    METAGATE_ASSIGN_OR_RETURN(const std::vector<Expectation> entries, LoadExpectations(path));
    all.insert(all.end(), entries.begin(), entries.end());
  }
  return all;
}

// Applies the edits, and makes the result say what the file now expects.
absl::Status UpdateFile(const Options& options, const std::vector<ExpectationEdit>& edits,
                        Result& result) {
  const std::string& path = options.expect[0];
  METAGATE_ASSIGN_OR_RETURN(const std::vector<std::string> changes,
                            UpdateExpectations(path, edits, options.reason));
  std::string text;
  for (const std::string& change : changes) absl::StrAppend(&text, change, "\n");
  absl::StrAppend(&text, path,
                  changes.empty() ? " is up to date"
                                  : absl::StrCat(": ", Counted(std::ssize(changes), "change")),
                  "\n\n");
  std::erase_if(result.findings, [](const Finding& finding) {
    return IsRed(finding.status) && finding.status != FindingStatus::kFail;
  });
  for (Finding& finding : result.findings) {
    if (finding.status != FindingStatus::kFail) continue;
    finding.status = FindingStatus::kXfail;
    if (finding.reason.empty()) finding.reason = options.reason;
  }
  SortFindings(result.findings);
  return PrintBeside(options.outputs, text);
}

// Keeps an observer's first error from the runner, so that a full disk does not cost the findings.
class TolerantObserver : public FindingObserver {
 public:
  explicit TolerantObserver(std::unique_ptr<FindingObserver> inner) : inner_(std::move(inner)) {}

  absl::Status Observe(const Finding& finding, const SideInfo& meta, const SideInfo& real,
                       absl::Span<const Witness> witnesses) override {
    const absl::Status status = inner_->Observe(finding, meta, real, witnesses);
    const std::lock_guard lock(mutex_);
    first_error_.Update(status);
    return absl::OkStatus();
  }

  // For when the run is over.
  const absl::Status& first_error() const { return first_error_; }

 private:
  const std::unique_ptr<FindingObserver> inner_;
  std::mutex mutex_;
  absl::Status first_error_;
};

}  // namespace

absl::Status Check::Prepare(const Case* only) {
  METAGATE_RETURN_IF_ERROR(CheckNoInputIsOverwritten(options_));
  METAGATE_RETURN_IF_ERROR(CheckOutputs(options_.outputs));
  if (!options_.profile.empty()) METAGATE_RETURN_IF_ERROR(CheckWritable(options_.profile));
  METAGATE_ASSIGN_OR_RETURN(std::vector<Metric> metrics, ChooseMetrics(options_.metrics));
  METAGATE_ASSIGN_OR_RETURN(std::vector<Expectation> expectations, ReadExpectations(options_));
  const auto open_sides = [this]() -> absl::StatusOr<bool> {
    METAGATE_ASSIGN_OR_RETURN(lineup_, bench_.OpenLineup());
    return std::any_of(lineup_.real.begin(), lineup_.real.end(), [](const Side* side) {
      return !side->info().device.empty() && side->info().device != CpuDevice();
    });
  };
  if (only != nullptr) {
    METAGATE_ASSIGN_OR_RETURN(plan_, PlanOneCase(options_, bench_, *only));
    METAGATE_RETURN_IF_ERROR(open_sides().status());
  } else {
    METAGATE_ASSIGN_OR_RETURN(plan_, MakePlan(options_, bench_, open_sides));
  }
  METAGATE_ASSIGN_OR_RETURN(const Subject* subject, bench_.MainSubject());

  RunOptions& run = plan_.run;
  run.meta = lineup_.meta;
  run.real = lineup_.real;
  run.shard = options_.shard;
  run.shards = options_.shards;
  run.jobs = options_.jobs;
  run.exact_strides = options_.exact_strides;
  run.fail_on = options_.fail_on;
  run.expectations = std::move(expectations);
  run.subject_version = subject->version();
  run.metrics = std::move(metrics);
  METAGATE_ASSIGN_OR_RETURN(run.side_labels, ChooseLabels(options_.labels, bench_, lineup_));
  run.profiler = options_.profile.empty() ? nullptr : &profiler_;
  run.rerun = [this, subject](const Finding& finding) {
    return RerunLine(finding, options_, bench_.torch(), *subject, plan_.harvest.get());
  };
  return absl::OkStatus();
}

absl::StatusOr<Result> Check::Run(std::vector<ExpectationEdit>* edits) {
  RunOptions run = plan_.run;
  run.edits = edits;
  std::optional<TolerantObserver> dumper;
  if (!options_.dump.empty()) {
    std::vector<std::string> ops;
    for (size_t i = run.shard - 1; i < run.ops.size(); i += run.shards)
      ops.push_back(run.ops[i].name.str());
    METAGATE_ASSIGN_OR_RETURN(Subject * subject, bench_.MainSubject());
    METAGATE_ASSIGN_OR_RETURN(std::unique_ptr<FindingObserver> writer,
                              MakeDumper(options_.dump, subject, bench_.torch().value_dirs, ops));
    run.observer = &dumper.emplace(std::move(writer));
  }
  ProgressDisplay display;
  run.progress = [&](const Progress& progress) { display.Show(progress); };
  METAGATE_ASSIGN_OR_RETURN(Result result, RunGate(run));
  if (dumper) NoteWrite(dumper->first_error());

  result.selection.subject = options_.subject;
  result.selection.suites = plan_.suites;
  result.selection.seed = options_.suite_options.seed;
  if (run.meta.empty() || run.real.empty()) {
    if (!lineup_.incomplete.empty()) result.incomplete.clear();
    for (const Side* side : run.meta.empty() ? run.real : run.meta) {
      result.sides.push_back({.name = side->info().name,
                              .predicts = run.real.empty(),
                              .status = SideResult::kNotRun,
                              .reason = "no side to hold it against"});
    }
  }
  result.sides.insert(result.sides.end(), lineup_.not_run.begin(), lineup_.not_run.end());
  result.incomplete.insert(result.incomplete.end(), lineup_.incomplete.begin(),
                           lineup_.incomplete.end());
  result.incomplete.insert(result.incomplete.end(), plan_.incomplete.begin(),
                           plan_.incomplete.end());
  if (plan_.harvest != nullptr) result.sources = plan_.harvest->sources;
  return result;
}

absl::StatusOr<int> Check::Conclude(const absl::StatusOr<Result>& result) {
  if (absl::IsInvalidArgument(result.status())) return result.status();
  if (!result.ok()) {
    const std::string reason(result.status().message());
    Result unchecked{.selection = {.subject = options_.subject,
                                   .ops = options_.ops,
                                   .suites = options_.suites,
                                   .seed = options_.suite_options.seed,
                                   .shard = options_.shard,
                                   .shards = options_.shards},
                     .incomplete = {reason}};
    for (const std::vector<std::string>* names : {&options_.meta, &options_.real}) {
      for (const std::string& name : *names) {
        unchecked.sides.push_back({.name = bench_.FullName(name),
                                   .predicts = names == &options_.meta,
                                   .status = SideResult::kNotRun,
                                   .reason = reason});
      }
    }
    return Publish(unchecked, options_.outputs);
  }
  if (!options_.profile.empty()) {
    const std::vector<Profiler::Span> spans = profiler_.spans();
    NoteWrite(WriteAtomically(options_.profile, TraceJson(spans)));
    NoteWrite(PrintBeside(options_.outputs, SlowestOps(spans) + "\n"));
  }
  METAGATE_ASSIGN_OR_RETURN(const int code, Publish(*result, options_.outputs));
  METAGATE_RETURN_IF_ERROR(writes_);
  return code;
}

absl::StatusOr<int> RunCheck(const Options& options) {
  Check check(options);
  if (const absl::Status prepared = check.Prepare(); !prepared.ok())
    return check.Conclude(prepared);
  std::vector<ExpectationEdit> edits;
  absl::StatusOr<Result> result = check.Run(options.update ? &edits : nullptr);
  // A run that accepted nothing has no grounds to call an entry stale.
  if (options.update && result.ok() && result->counts.accepted > 0) {
    absl::Status updated = UpdateFile(options, edits, *result);
    if (absl::IsInvalidArgument(updated)) return updated;
    check.NoteWrite(updated);
  }
  return check.Conclude(result);
}

}  // namespace metagate::cli
