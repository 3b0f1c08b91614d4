#ifndef METAGATE_CLI_COMMANDS_H_
#define METAGATE_CLI_COMMANDS_H_

#include "absl/status/statusor.h"
#include "metagate/cli/options.h"

// The commands of docs/cli.md. Each returns the exit code.
namespace metagate::cli {

absl::StatusOr<int> RunCheck(const Options& options);
absl::StatusOr<int> RunRecord(const Options& options);  // `metagate run`
absl::StatusOr<int> RunExplain(const Options& options);
absl::StatusOr<int> RunTable(const Options& options);
absl::StatusOr<int> RunList(const Options& options);
absl::StatusOr<int> RunMerge(const Options& options);
absl::StatusOr<int> RunConvert(const Options& options);
// The code is the captured command's if that is not 0, else 3 if nothing was captured.
absl::StatusOr<int> RunCapture(const Options& options);

}  // namespace metagate::cli

#endif  // METAGATE_CLI_COMMANDS_H_
