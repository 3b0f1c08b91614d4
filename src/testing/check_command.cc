#include "metagate/testing/check_command.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/driver/check.h"
#include "metagate/driver/console.h"
#include "metagate/testing/library_subject.h"
#include "metagate/testing/setup.h"

namespace metagate::binding {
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
    if (!Contains(known, suite))
      return absl::InvalidArgumentError(UnknownName("suite", suite, known));
  }
  return wanted.empty() ? known : wanted;
}

// The engine cannot limit an entry to some of the suites that it runs together.
absl::Status ExpectDecorations(const std::vector<ScopedEntry>& all, const LibraryOp& op,
                               RunOptions& run) {
  std::vector<std::string> suites = SuitesOf(op);
  std::erase_if(suites, [&](const std::string& suite) {
    return !Contains(run.plan.known.selection.suites, suite);
  });
  for (const auto& [entry, suite] : all) {
    if (!NamesOp(entry, op.name) || (!suite.empty() && !Contains(suites, suite))) continue;
    if (!suite.empty() && suites.size() > 1) {
      return ErrorAt(entry.location,
                     "the decoration is for one suite, which must then run alone; "
                     "give --suite, or narrow it by .when in place of .suite");
    }
    run.policy.expectations.push_back(entry);
    if (!suite.empty()) run.policy.expectations.back().suites = {kAnyRun};
  }
  return absl::OkStatus();
}

absl::StatusOr<int> CheckLibrary(Library library, int argc, char** argv) {
  LibrarySubject subject(library);
  Options options = {.subject = library.name,
                     .suite_options = {.seed = library.seed},
                     .test_program = argv[0],
                     .own_subject = &subject};
  if (!library.expectations.empty()) options.expect = {library.expectations};
  METAGATE_ASSIGN_OR_RETURN(options, ParseFlags(argc, argv, options));
  if (options.command.empty()) return 0;
  if (!options.expect.empty()) library.expectations = options.expect.back();
  METAGATE_ASSIGN_OR_RETURN(const std::vector<ScopedEntry> decorations,
                            CollectDecorations(library));
  options.own_cases = [&](RunOptions& run) -> absl::Status {
    METAGATE_ASSIGN_OR_RETURN(const auto suites,
                              ChooseSuites(subject, options.suites, run.plan.ops));
    METAGATE_RETURN_IF_ERROR(subject.AddCases(suites, run));
    if (access(library.expectations.c_str(), F_OK) == 0) {
      METAGATE_ASSIGN_OR_RETURN(run.policy.expectations, LoadOwnEntries(library));
    }
    for (const Op& op : run.plan.ops)
      METAGATE_RETURN_IF_ERROR(ExpectDecorations(decorations, subject.OpNamed(op.name), run));
    run.policy.covers_default = options.suites.empty();
    if (options.ops.empty() && options.suites.empty())
      run.policy.would_select = [](absl::string_view /*pattern*/) { return true; };
    return absl::OkStatus();
  };
  std::cerr << subject.Caveat();
  return RunCheck(options);
}

}  // namespace

int RunCheckCommand(Library library, int argc, char** argv) {
  return ExitCode(argv[0], CheckLibrary(std::move(library), argc, argv));
}

}  // namespace metagate::binding
