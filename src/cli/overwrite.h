#ifndef METAGATE_CLI_OVERWRITE_H_
#define METAGATE_CLI_OVERWRITE_H_

#include "absl/status/status.h"
#include "metagate/cli/options.h"

namespace metagate::cli {

// Refuses a command line on which one file is both read and replaced by an output.
absl::Status CheckNoInputIsOverwritten(const Options& options);

}  // namespace metagate::cli

#endif  // METAGATE_CLI_OVERWRITE_H_
