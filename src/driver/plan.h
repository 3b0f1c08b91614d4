#ifndef METAGATE_DRIVER_PLAN_H_
#define METAGATE_DRIVER_PLAN_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "metagate/driver/subjects.h"
#include "metagate/samples/case_file.h"

namespace metagate {

// Which cases a command runs.
struct PlannedRun {
  RunOptions run;                       // With the ops, the sampler and what follows from them.
  std::shared_ptr<CaseFile> file;       // Of --cases, --examples or --opinfo.
  std::optional<uint64_t> file_digest;  // Of the cases of --cases or --examples.
  std::unique_ptr<OpInfoExamples> opinfo;
};

// The most variations of one op.
int BudgetOf(const Options& options);

// Reads the files first, so that bad input is refused before a worker starts. `mixed_devices` is
// asked after that whether the suites should have their mixed-device cases.
absl::StatusOr<PlannedRun> MakePlan(const Options& options, Subjects& subjects,
                                    absl::FunctionRef<absl::StatusOr<bool>()> mixed_devices);

// The plan of exactly one case.
absl::StatusOr<PlannedRun> PlanOneCase(const Options& options, Subjects& subjects,
                                       const Case& call);

// The shell command that shows a finding again, with only the options that it needs. `opinfo` may
// be null.
std::string RerunLine(const Finding& finding, const Options& options, const WorkerOptions& worker,
                      const Subject& subject, const OpInfoExamples* opinfo);

// The one that writes a meta function for the finding's op.
std::string SuggestLine(const Finding& finding, const Options& options);

}  // namespace metagate

#endif  // METAGATE_DRIVER_PLAN_H_
