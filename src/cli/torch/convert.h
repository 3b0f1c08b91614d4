#ifndef METAGATE_CLI_TORCH_CONVERT_H_
#define METAGATE_CLI_TORCH_CONVERT_H_

#include "absl/status/statusor.h"
#include "metagate/cli/options.h"

namespace metagate::cli {

// `metagate convert`: checks the ops of an optests failures dict, and writes what really fails to
// the file of --expect. Returns the exit code.
absl::StatusOr<int> RunConvert(const Options& options);

}  // namespace metagate::cli

#endif  // METAGATE_CLI_TORCH_CONVERT_H_
