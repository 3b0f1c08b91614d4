#ifndef METAGATE_CLI_PLAN_H_
#define METAGATE_CLI_PLAN_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/cli/subjects.h"
#include "metagate/cli/torch/opinfo.h"
#include "metagate/gate/runner.h"
#include "metagate/samples/case_file.h"

namespace metagate::cli {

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

}  // namespace metagate::cli

#endif  // METAGATE_CLI_PLAN_H_
