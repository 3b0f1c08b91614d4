#ifndef METAGATE_CLI_COMMANDS_H_
#define METAGATE_CLI_COMMANDS_H_

#include "absl/status/statusor.h"
#include "metagate/cli/options.h"

// The commands that show things. Each returns the exit code.
namespace metagate::cli {

absl::StatusOr<int> RunRecord(const Options& options);  // `metagate run`
absl::StatusOr<int> RunExplain(const Options& options);
absl::StatusOr<int> RunTable(const Options& options);
absl::StatusOr<int> RunList(const Options& options);

}  // namespace metagate::cli

#endif  // METAGATE_CLI_COMMANDS_H_
