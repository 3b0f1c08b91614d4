#include "metagate/driver/check.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/driver/commands.h"
#include "metagate/driver/expect.h"
#include "metagate/driver/options.h"
#include "metagate/driver/plan.h"
#include "metagate/driver/progress.h"
#include "metagate/expectations/text.h"
#include "metagate/io/dump_layout.h"
#include "metagate/io/file.h"
#include "metagate/io/interrupt.h"
#include "metagate/report/dump.h"
#include "metagate/report/formats.h"

namespace metagate {
namespace {

std::pair<std::string, std::string> NameAndLabel(const std::string& text) {
  return absl::StrSplit(text, absl::MaxSplits('=', 1));
}

absl::StatusOr<std::vector<Metric>> ChooseMetrics(const std::vector<std::string>& requests) {
  const std::vector<Metric> builtin = BuiltinMetrics();
  const std::vector<std::string> known = Mapped(builtin, &Metric::name);
  std::vector<Metric> metrics;
  for (const std::string& request : requests) {
    const auto [name, label] = NameAndLabel(request);
    const auto found = std::ranges::find(known, absl::AsciiStrToLower(name));
    if (found == known.end()) return BadInput(UnknownName("metric", name, known));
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
      return BadInput(UnknownName("side in --label", side, known));
    }
    labels[*found] = label;
  }
  return labels;
}

// What the JSON report says of the options that can change a verdict. Shards may run on other
// machines, so files go by their content or their bare name.
std::map<std::string, std::string> DescribeOptions(const Options& options,
                                                   const PlannedRun& planned) {
  const auto bare_names = [](const std::vector<std::string>& paths) {
    return absl::StrJoin(paths, ",", [](std::string* out, const std::string& path) {
      *out += std::filesystem::path(path).filename();
    });
  };
  const auto digest = [](std::optional<uint64_t> number) {
    return number ? absl::StrCat(absl::Hex(*number, absl::kZeroPad16)) : "";
  };
  std::vector<absl::string_view> fail_on;
  for (const Kind kind : kKinds) {
    if (Has(options.fail_on, kind)) fail_on.push_back(Name(kind));
  }
  Case entries;
  for (const Expectation& entry : planned.run.policy.expectations)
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
          {"no-other-overloads", options.no_other_overloads ? "yes" : ""},
          {"fall-back", options.fall_back ? "yes" : ""},
          {"capability", options.capability_in_use},
          {"config", options.configuration},
          {"import", bare_names(options.worker.imports)},
          {"load", bare_names(options.worker.loads)},
          {"opinfo", options.opinfo ? absl::StrJoin(options.ops, ",") : ""},
          {"model", options.model.empty()
                        ? ""
                        : absl::StrCat(bare_names({options.model}), options.vary ? " varied" : "")},
          {"size", absl::StrJoin(options.sizes, ",")},
          {"cases", options.cases.empty() ? "" : digest(planned.file_digest)},
          {"examples", options.cases.empty() ? digest(planned.file_digest) : ""},
          // Each shard of an update finds the file as the last one left it.
          {"expect", options.update           ? "updated"
                     : options.expect.empty() ? ""
                                              : digest(Fingerprint(entries))}};
}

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
    METAGATE_ASSIGN_OR_RETURN(planned_, PlanOneCase(options_, subjects_, *only));
    METAGATE_RETURN_IF_ERROR(open_sides().status());
  } else {
    METAGATE_ASSIGN_OR_RETURN(planned_, MakePlan(options_, subjects_, open_sides));
  }
  METAGATE_ASSIGN_OR_RETURN(Subject * subject, subjects_.MainSubject());
  if (!options_.own_policy)
    METAGATE_RETURN_IF_ERROR(CheckSidesOf(expectations, subjects_, chosen_));

  RunOptions& run = planned_.run;
  run.policy.default_real = options_.real.empty();
  run.plan.meta = chosen_.meta;
  run.plan.real = chosen_.real;
  run.plan.fallback = subjects_.Fallback(chosen_);
  run.plan.asks_fallback = options_.real.empty();
  for (const SideName& side : subject->Sides()) {
    if (!side.third) continue;
    if (const absl::StatusOr<Side*> opened = subjects_.OpenSide(side.name); opened.ok())
      run.plan.third_sides.push_back(*opened);
  }
  run.plan.jobs = options_.jobs;
  run.policy.exact_strides = options_.exact_strides;
  run.policy.fail_on = options_.fail_on;
  run.plan.time_limit = options_.time_limit;
  run.policy.impact = options_.impact;
  run.plan.checks = options_.checks;
  run.plan.checks_off = options_.checks_off;
  run.plan.variations.value_dirs = subjects_.worker().value_dirs;
  run.plan.subject = subject;
  run.policy.expectations = std::move(expectations);
  run.policy.subject_version = subject->version();
  run.instruments.metrics = std::move(metrics);
  METAGATE_ASSIGN_OR_RETURN(run.instruments.side_labels,
                            ChooseLabels(options_.labels, subjects_, chosen_));
  run.instruments.profiler = options_.profile.empty() ? nullptr : &profiler_;
  if (options_.own_policy) METAGATE_RETURN_IF_ERROR(options_.own_policy(options_, run));

  Result& known = run.plan.known;
  std::vector<std::string> unselected = std::move(known.selection.unselected);
  known.selection = SelectionOf(known.selection.suites);
  known.selection.unselected = std::move(unselected);
  known.selection.lacks = subject->Lacks();
  known.selection.options = DescribeOptions(options_, planned_);
  known.sides = chosen_.not_run;
  known.incomplete.insert(known.incomplete.begin(), chosen_.incomplete.begin(),
                          chosen_.incomplete.end());
  return absl::OkStatus();
}

Selection PreparedCheck::SelectionOf(std::vector<std::string> suites) {
  return {.subject = subjects_.MainName(),
          .suites = std::move(suites),
          .seed = options_.suite_options.seed,
          .shard = options_.shard,
          .shards = options_.shards};
}

absl::StatusOr<Result> PreparedCheck::Run(std::vector<ExpectationEdit>* edits) {
  RunOptions run = planned_.run;
  run.instruments.edits = edits;
  std::unique_ptr<FindingObserver> dumper;
  if (!options_.dump.empty()) {
    std::vector<std::string> ops;
    for (size_t i = options_.shard - 1; i < run.plan.ops.size(); i += options_.shards)
      ops.push_back(run.plan.ops[i].name.str());
    METAGATE_ASSIGN_OR_RETURN(dumper, MakeDumper(options_.dump, run.plan.subject,
                                                 subjects_.worker().value_dirs, ops, writes_));
    run.instruments.observer = dumper.get();
  }
  // Under --update, what fails now is about to be expected. A test program forks its workers, and
  // so must have no other thread.
  ProgressDisplay display(
      EmptyResult(run), /*live=*/options_.test_program.empty(),
      /*shows_findings=*/edits == nullptr && options_.command == "check" &&
          !options_.worker.connection,
      ReportInColor(options_.outputs, STDERR_FILENO),
      [&](const Finding& finding) {
        return RerunLine(finding, options_, subjects_.worker(), *run.plan.subject,
                         planned_.opinfo.get());
      },
      [&](const Finding& finding) { return SuggestLine(finding, options_); });
  run.instruments.listener = &display;
  const OnInterrupt save([&] {
    Result result = display.SoFar("the run was stopped");
    if (options_.update && !result.ops.empty())
      UpdateFile(options_, subjects_, display.EditsSoFar(), result).IgnoreError();
    if (options_.command == "check" && !result.ops.empty())
      Publish(result, options_.outputs).IgnoreError();
  });
  absl::StatusOr<Result> result = RunGate(run);
  if (absl::IsUnavailable(result.status()) && edits == nullptr && options_.command == "check")
    return display.SoFar(result.status().message());
  return result;
}

absl::StatusOr<int> PreparedCheck::Conclude(const absl::StatusOr<Result>& result) {
  if (absl::IsInvalidArgument(result.status())) return result.status();
  if (!result.ok()) {
    const std::string reason(result.status().message());
    Result unchecked{.selection = SelectionOf(options_.suites), .incomplete = {reason}};
    unchecked.selection.ops = options_.ops;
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
    absl::Status updated = UpdateFile(options, check.subjects(), std::move(edits), *result);
    if (absl::IsInvalidArgument(updated)) return updated;
    check.NoteWrite(updated);
  }
  return check.Conclude(result);
}

}  // namespace metagate
