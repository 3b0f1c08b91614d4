#ifndef METAGATE_CLI_FLAGS_H_
#define METAGATE_CLI_FLAGS_H_

#include "absl/status/statusor.h"
#include "metagate/cli/options.h"

namespace metagate::cli {

// After --help or --version, which it prints, the command is empty.
absl::StatusOr<Options> ParseFlags(int argc, const char* const* argv);

}  // namespace metagate::cli

#endif  // METAGATE_CLI_FLAGS_H_
