#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "gtest/gtest.h"
#include "metagate/check/check.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/driver/commands.h"
#include "metagate/driver/plan.h"
#include "metagate/testing/library_subject.h"
#include "metagate/testing/setup.h"

namespace metagate {
namespace binding {
namespace {

// Gives the suites to run, which are `wanted` unless that is empty, and drops the ops that have
// none.
absl::StatusOr<std::vector<std::string>> ChooseSuites(const LibrarySubject& subject,
                                                      const std::vector<std::string>& wanted,
                                                      std::vector<Op>& ops) {
  std::vector<std::string> known;
  std::erase_if(ops, [&](const Op& op) {
    const std::vector<std::string> own = SuitesOf(subject.OpNamed(op.name));
    for (const std::string& suite : own) {
      if (!Contains(known, suite)) known.push_back(suite);
    }
    return !wanted.empty() && std::ranges::find_first_of(own, wanted) == own.end();
  });
  for (const std::string& suite : wanted) {
    if (!Contains(known, suite)) return BadInput(UnknownName("suite", suite, known));
  }
  return wanted.empty() ? known : wanted;
}

// One that names a suite is kept to that suite's cases.
absl::Status ExpectDecorations(const Library& library, const std::vector<ScopedEntry>& all,
                               const LibraryOp& op, const Options& options, RunOptions& run) {
  for (auto [entry, suite] : all) {
    if (!NamesOp(entry, op.name) ||
        (!suite.empty() && !options.suites.empty() && !Contains(options.suites, suite)))
      continue;
    if (suite == kExamplesSuite) {
      std::vector<std::string> others = options.suites.empty() ? SuitesOf(op) : options.suites;
      std::erase(others, suite);
      METAGATE_ASSIGN_OR_RETURN(entry.passing,
                                FixedCases(library, op, others, options.suite_options));
    } else if (!suite.empty()) {
      METAGATE_ASSIGN_OR_RETURN(entry.cases,
                                FixedCases(library, op, {suite}, options.suite_options));
    }
    if (!suite.empty() && options.command == "check" && options.cases.empty())
      entry.suites = {kAnyRun};
    run.policy.expectations.push_back(std::move(entry));
  }
  return absl::OkStatus();
}

absl::Status CompletePolicy(const Library& library, const LibrarySubject& subject,
                            const Options& options, RunOptions& run) {
  run.policy.default_real = false;  // Every op must have a kernel on every side.
  run.policy.expectations.clear();
  for (const std::string& path : options.expect) {
    if (access(path.c_str(), F_OK) != 0) continue;  // --update is about to write it.
    METAGATE_ASSIGN_OR_RETURN(const auto entries, LoadOwnEntries(library, path));
    std::ranges::copy(entries, std::back_inserter(run.policy.expectations));
  }
  METAGATE_ASSIGN_OR_RETURN(const std::vector<ScopedEntry> decorations,
                            CollectDecorations(library));
  for (const Op& op : run.plan.ops) {
    METAGATE_RETURN_IF_ERROR(
        ExpectDecorations(library, decorations, subject.OpNamed(op.name), options, run));
  }
  if (options.command != "check") return absl::OkStatus();
  run.instruments.metrics.insert(run.instruments.metrics.end(), library.metrics.begin(),
                                 library.metrics.end());
  for (const RealSide& side : options.real.empty() ? library.sides : std::vector<RealSide>()) {
    const auto is_it = [&](const Side* each) {
      return each->info().name == FullSideName(library, NameHere(side));
    };
    if (std::ranges::any_of(run.plan.real, is_it)) continue;
    for (size_t i = options.shard - 1; i < run.plan.ops.size(); i += options.shards) {
      if (auto missing = subject.MissingKernel(subject.OpNamed(run.plan.ops[i].name), side,
                                               run.policy.expectations))
        run.plan.known.findings.push_back(*std::move(missing));
    }
  }
  return absl::OkStatus();
}

// `PROGRAM COMMAND OPTION...`. Its exit codes are those of `metagate`.
absl::StatusOr<int> RunCommandLine(Library library, int argc, char** argv) {
  LibrarySubject subject(library);
  Options options = {.subject = library.name,
                     .suite_options = {.seed = library.seed},
                     .worker = {.timeout_seconds = library.timeout_seconds},
                     .exact_strides = library.exact_strides,
                     .checks_off = static_cast<CheckSet>(~ChecksWith(&CheckSpec::for_libraries)),
                     .test_program = argv[0],
                     .own_subject = &subject};
  if (!library.expectations.empty()) options.expect = {library.expectations};
  for (const Kind kind : library.fail_on) options.fail_on |= Bit(kind);
  METAGATE_ASSIGN_OR_RETURN(options, ParseFlags(argc, argv, options));
  if (options.command.empty()) return 0;
  METAGATE_RETURN_IF_ERROR(CheckOperandCount(options));
  options.jobs = 1;
  library.timeout_seconds = options.worker.timeout_seconds;
  if (!options.capability.empty()) library.capability = options.capability;
  METAGATE_RETURN_IF_ERROR(CollectDecorations(library).status());
  options.own_cases = [&](const Options& given, bool mixed_devices,
                          RunOptions& run) -> absl::Status {
    METAGATE_ASSIGN_OR_RETURN(const auto suites, ChooseSuites(subject, given.suites, run.plan.ops));
    run.policy.covers_default = given.suites.empty();
    if (given.ops.empty() && given.suites.empty())
      run.policy.would_select = [](absl::string_view /*pattern*/) { return true; };
    SuiteOptions suite_options = given.suite_options;
    suite_options.mixed_devices = mixed_devices;
    return AddCases(library, suites, suite_options, BudgetOf(given), run);
  };
  options.own_policy = [&](const Options& given, RunOptions& run) {
    return CompletePolicy(library, subject, given, run);
  };
  std::cerr << subject.Caveat();
  return RunCommand(options);
}

}  // namespace
}  // namespace binding

int Main(Library library, int argc, char** argv) {
  if (argc > 1 && argv[1][0] != '-')
    return ExitCode(argv[0], binding::RunCommandLine(std::move(library), argc, argv));
  ::testing::InitGoogleTest(&argc, argv);
  RegisterTests(std::move(library));
  return RUN_ALL_TESTS();
}

}  // namespace metagate
