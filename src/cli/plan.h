#ifndef METAGATE_CLI_PLAN_H_
#define METAGATE_CLI_PLAN_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/cli/subjects.h"
#include "metagate/gate/runner.h"
#include "metagate/io/scratch_dir.h"
#include "metagate/samples/case_file.h"

namespace metagate::cli {

struct OpInfoExamples {
  std::string examples_file;  // Its values are beside it, in FILE.values/.
  std::vector<SourceResult> sources;
  std::unique_ptr<ScratchDir> folder;  // Holds the files, which go with it.
};

// Turns the samples of PyTorch's OpInfo entries into examples of the dispatcher ops that they
// reach. No globs means every entry. kInvalidArgument if a glob matches no entry; kUnavailable if
// the database cannot be imported.
absl::StatusOr<std::unique_ptr<OpInfoExamples>> CollectOpInfo(const Options& options);

// Which cases a command runs.
struct Plan {
  RunOptions run;                   // With the ops, the sampler and what follows from them.
  std::vector<std::string> suites;  // For the report.
  std::vector<std::string> incomplete;
  std::shared_ptr<CaseFile> file;       // Of --cases, --examples or --opinfo.
  std::optional<uint64_t> file_digest;  // Of the cases of --cases or --examples.
  std::unique_ptr<OpInfoExamples> opinfo;
};

// The most variations of one op.
int BudgetOf(const Options& options);

// Reads the files first, so that bad input is refused before PyTorch starts. `mixed_devices` is
// asked after that whether the suites should have their mixed-device cases.
absl::StatusOr<Plan> MakePlan(const Options& options, Subjects& subjects,
                              absl::FunctionRef<absl::StatusOr<bool>()> mixed_devices);

// The plan of exactly one case.
absl::StatusOr<Plan> PlanOneCase(const Options& options, Subjects& subjects, const Case& call);

// The shell command that shows a finding again, with only the options that it needs. `opinfo` may
// be null.
std::string RerunLine(const Finding& finding, const Options& options, const WorkerOptions& worker,
                      const Subject& subject, const OpInfoExamples* opinfo);

}  // namespace metagate::cli

#endif  // METAGATE_CLI_PLAN_H_
