#include "metagate/cli/check.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "metagate/cli/commands.h"
#include "metagate/cli/console.h"
#include "metagate/cli/expect.h"
#include "metagate/cli/options.h"
#include "metagate/cli/plan.h"
#include "metagate/cli/progress.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/expectations/text.h"
#include "metagate/io/dump_layout.h"
#include "metagate/io/file.h"
#include "metagate/io/interrupt.h"
#include "metagate/report/dump.h"
#include "metagate/report/formats.h"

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
    const auto found = std::ranges::find(known, absl::AsciiStrToLower(name));
    if (found == known.end()) return absl::InvalidArgumentError(UnknownName("metric", name, known));
    metrics.push_back(builtin[found - known.begin()]);
    if (!label.empty()) metrics.back().label = label;
  }
  return metrics;
}

absl::StatusOr<std::map<std::string, std::string>> ChooseLabels(
    const std::vector<std::string>& requests, Subjects& subjects, const ChosenSides& chosen) {
  std::vector<std::string> known;
  for (const std::vector<Side*>* sides : {&chosen.meta, &chosen.real}) {
    for (const Side* side : *sides) known.push_back(side->info().name);
  }
  for (const SideResult& side : chosen.not_run) known.push_back(side.name);
  std::map<std::string, std::string> labels;
  for (const std::string& request : requests) {
    const auto [side, label] = NameAndLabel(request);
    const auto found =
        std::ranges::find(known, CanonicalSide(subjects.FullName(side)),
                          [](const std::string& name) { return CanonicalSide(name); });
    if (found == known.end()) {
      return absl::InvalidArgumentError(UnknownName("side in --label", side, known));
    }
    labels[*found] = label;
  }
  return labels;
}

// What the JSON report says of the options that can change a verdict. Shards may run on other
// machines, so files go by their content or their bare name.
std::map<std::string, std::string> DescribeOptions(const Options& options, const Plan& plan) {
  const auto bare_names = [](const std::vector<std::string>& paths) {
    return absl::StrJoin(paths, ",", [](std::string* out, const std::string& path) {
      *out += std::filesystem::path(path).filename();
    });
  };
  const auto digest = [](std::optional<uint64_t> number) {
    return number ? absl::StrCat(absl::Hex(*number, absl::kZeroPad16)) : "";
  };
  std::vector<absl::string_view> fail_on;
  for (int k = 0; k < kKindCount; ++k) {
    if ((options.fail_on >> k & 1) != 0) fail_on.push_back(Name(static_cast<Kind>(k)));
  }
  Case entries;
  for (const Expectation& entry : plan.run.expectations)
    entries.args.push_back({.value = PrintExpectation(entry)});
  return {{"budget", absl::StrCat(BudgetOf(options))},
          {"random-cases", absl::StrCat(options.suite_options.random_cases)},
          {"strides", options.exact_strides ? "exact" : "significant"},
          {"fail-on", absl::StrJoin(fail_on, ",")},
          {"checks", ChecksText(options)},
          {"domain", absl::StrJoin(options.domains, "\n")},
          {"time-limit", options.time_limit > 0 ? absl::StrCat(options.time_limit) : ""},
          {"timeout", absl::StrCat(options.worker.timeout_seconds)},
          {"real", options.real.empty() ? "default" : "named"},
          {"fall-back", options.fall_back ? "yes" : ""},
          {"capability", CapabilityOf(options)},
          {"import", bare_names(options.worker.imports)},
          {"load", bare_names(options.worker.loads)},
          {"opinfo", options.opinfo ? absl::StrJoin(options.ops, ",") : ""},
          {"model", options.model.empty()
                        ? ""
                        : absl::StrCat(bare_names({options.model}), options.vary ? " varied" : "")},
          {"size", absl::StrJoin(options.sizes, ",")},
          {"cases", options.cases.empty() ? "" : digest(plan.file_digest)},
          {"examples", options.cases.empty() ? digest(plan.file_digest) : ""},
          // Each shard of an update finds the file as the last one left it.
          {"expect", options.update           ? "updated"
                     : options.expect.empty() ? ""
                                              : digest(Fingerprint(entries))}};
}

// Keeps an observer's first error from the runner, so that a full disk does not cost the findings.
class TolerantObserver : public FindingObserver {
 public:
  explicit TolerantObserver(std::unique_ptr<FindingObserver> inner) : inner_(std::move(inner)) {}

  absl::Status Observe(const Finding& finding, const SideInfo& meta, const SideInfo& real,
                       absl::Span<const Difference> witnesses) override {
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

absl::Status PreparedCheck::Prepare(const Case* only) {
  METAGATE_RETURN_IF_ERROR(CheckNoInputIsOverwritten(options_));
  METAGATE_RETURN_IF_ERROR(CheckOutputs(options_.outputs));
  if (!options_.profile.empty()) METAGATE_RETURN_IF_ERROR(CheckWritable(options_.profile));
  METAGATE_ASSIGN_OR_RETURN(std::vector<Metric> metrics, ChooseMetrics(options_.metrics));
  METAGATE_ASSIGN_OR_RETURN(const Letters letters, subjects_.MainLetters());
  METAGATE_ASSIGN_OR_RETURN(std::vector<Expectation> expectations,
                            ReadExpectations(options_, letters));
  for (const std::string& path : options_.expect) {
    const std::string values = absl::StrCat(path, kValuesSuffix);
    if (access(values.c_str(), F_OK) == 0) subjects_.AddValueDirs({values});
  }
  const auto open_sides = [this]() -> absl::StatusOr<bool> {
    METAGATE_ASSIGN_OR_RETURN(chosen_, subjects_.OpenSides());
    return std::ranges::any_of(chosen_.real, IsOnAccelerator);
  };
  if (only != nullptr) {
    METAGATE_ASSIGN_OR_RETURN(plan_, PlanOneCase(options_, subjects_, *only));
    METAGATE_RETURN_IF_ERROR(open_sides().status());
  } else {
    METAGATE_ASSIGN_OR_RETURN(plan_, MakePlan(options_, subjects_, open_sides));
  }
  METAGATE_ASSIGN_OR_RETURN(Subject * subject, subjects_.MainSubject());
  METAGATE_RETURN_IF_ERROR(CheckSidesOf(expectations, subjects_, chosen_));

  RunOptions& run = plan_.run;
  run.default_real = options_.real.empty();
  run.meta = chosen_.meta;
  run.real = chosen_.real;
  run.fallback = subjects_.Fallback(chosen_);
  run.consults_fallback = options_.real.empty();
  for (const SideName& side : subject->Sides()) {
    if (!side.consulted) continue;
    if (const absl::StatusOr<Side*> opened = subjects_.OpenSide(side.name); opened.ok())
      run.consulted.push_back(*opened);
  }
  run.shard = options_.shard;
  run.shards = options_.shards;
  run.jobs = options_.jobs;
  run.exact_strides = options_.exact_strides;
  run.fail_on = options_.fail_on;
  run.time_limit = options_.time_limit;
  if (options_.impact) {
    run.try_compiled = [subject](const Case& example, const SideInfo& real, Finding& finding) {
      const auto [impact, detail] = subject->TryCompiled(example, real);
      finding.impact = ParseImpact(impact).value_or(Impact::kNotTried);
      finding.impact_detail = detail;
    };
  }
  run.checks = options_.checks;
  run.checks_off = options_.checks_off;
  run.variations.value_dirs = subjects_.worker().value_dirs;
  run.find_op = [subject](absl::string_view name) -> std::optional<Op> {
    std::vector<Op> ops = subject->FindOps(name).value_or(std::vector<Op>());
    return ops.empty() ? std::nullopt : std::optional(std::move(ops[0]));
  };
  run.expectations = std::move(expectations);
  run.subject_version = subject->version();
  run.metrics = std::move(metrics);
  METAGATE_ASSIGN_OR_RETURN(run.side_labels, ChooseLabels(options_.labels, subjects_, chosen_));
  run.profiler = options_.profile.empty() ? nullptr : &profiler_;
  run.rerun = [this, subject](const Finding& finding) {
    return RerunLine(finding, options_, subjects_.worker(), *subject, plan_.opinfo.get());
  };
  return absl::OkStatus();
}

absl::StatusOr<Result> PreparedCheck::Run(std::vector<ExpectationEdit>* edits) {
  RunOptions run = plan_.run;
  run.edits = edits;
  std::optional<TolerantObserver> dumper;
  if (!options_.dump.empty()) {
    std::vector<std::string> ops;
    for (size_t i = run.shard - 1; i < run.ops.size(); i += run.shards)
      ops.push_back(run.ops[i].name.str());
    METAGATE_ASSIGN_OR_RETURN(Subject * subject, subjects_.MainSubject());
    METAGATE_ASSIGN_OR_RETURN(
        std::unique_ptr<FindingObserver> writer,
        MakeDumper(options_.dump, subject, subjects_.worker().value_dirs, ops));
    run.observer = &dumper.emplace(std::move(writer));
  }
  // Under --update, what fails now is about to be expected.
  ProgressDisplay display(/*shows_findings=*/edits == nullptr && !options_.worker.connection);
  run.started = [&](absl::string_view op) { display.Started(op); };
  run.progress = [&](const Progress& progress) { display.Finished(progress); };
  const auto so_far = [&](absl::string_view why) {
    Result result = display.SoFar(why);
    DescribeSelection(run, result);
    return Completed(std::move(result));
  };
  const OnInterrupt save([&] {
    const Result result = so_far("the run was stopped");
    if (options_.command == "check" && !result.ops.empty())
      Publish(result, options_.outputs).IgnoreError();
  });
  absl::StatusOr<Result> result = RunGate(run);
  if (dumper) NoteWrite(dumper->first_error());
  if (absl::IsUnavailable(result.status()) && edits == nullptr && options_.command == "check")
    return so_far(result.status().message());
  METAGATE_RETURN_IF_ERROR(result.status());
  return Completed(*std::move(result));
}

Result PreparedCheck::Completed(Result result) {
  const RunOptions& run = plan_.run;
  result.selection.subject = subjects_.MainName();
  result.selection.suites = plan_.suites;
  result.selection.seed = options_.suite_options.seed;
  result.selection.options = DescribeOptions(options_, plan_);
  if (run.meta.empty() || run.real.empty()) {
    if (!chosen_.incomplete.empty()) result.incomplete.clear();
    for (const Side* side : run.meta.empty() ? run.real : run.meta) {
      result.sides.push_back({.name = side->info().name,
                              .predicts = run.real.empty(),
                              .status = SideResult::kNotRun,
                              .reason = "no side to hold it against"});
    }
  }
  result.sides.insert(result.sides.end(), chosen_.not_run.begin(), chosen_.not_run.end());
  result.incomplete.insert(result.incomplete.end(), chosen_.incomplete.begin(),
                           chosen_.incomplete.end());
  result.incomplete.insert(result.incomplete.end(), plan_.incomplete.begin(),
                           plan_.incomplete.end());
  if (plan_.opinfo != nullptr) result.sources = plan_.opinfo->sources;
  return result;
}

absl::StatusOr<int> PreparedCheck::Conclude(const absl::StatusOr<Result>& result) {
  if (absl::IsInvalidArgument(result.status())) return result.status();
  if (!result.ok()) {
    const std::string reason(result.status().message());
    Result unchecked{.selection = {.subject = subjects_.MainName(),
                                   .ops = options_.ops,
                                   .suites = options_.suites,
                                   .seed = options_.suite_options.seed,
                                   .shard = options_.shard,
                                   .shards = options_.shards},
                     .incomplete = {reason}};
    for (const std::vector<std::string>* names : {&options_.meta, &options_.real}) {
      for (const std::string& name : *names) {
        unchecked.sides.push_back({.name = subjects_.FullName(name),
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
  PreparedCheck check(options);
  if (const absl::Status prepared = check.Prepare(); !prepared.ok())
    return check.Conclude(prepared);
  std::vector<ExpectationEdit> edits;
  absl::StatusOr<Result> result = check.Run(options.update ? &edits : nullptr);
  if (options.update && result.ok() && (result->counts.accepted > 0 || !edits.empty())) {
    absl::Status updated = UpdateFile(options, check.subjects(), edits, *result);
    if (absl::IsInvalidArgument(updated)) return updated;
    check.NoteWrite(updated);
  }
  return check.Conclude(result);
}

}  // namespace metagate::cli
