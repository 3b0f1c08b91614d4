#ifndef METAGATE_CLI_TORCH_CAPTURE_H_
#define METAGATE_CLI_TORCH_CAPTURE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace metagate::cli {

struct CaptureOptions {
  std::string output;
  std::vector<std::string> ops;  // Names or globs; none means every custom op.
  std::vector<std::string> command;
};

// Runs the command and writes the dispatcher calls of its Python processes as an examples file.
// Returns the exit status: the command's if that is not 0, else 3 if nothing was captured.
absl::StatusOr<int> RunCapture(const CaptureOptions& options);

}  // namespace metagate::cli

#endif  // METAGATE_CLI_TORCH_CAPTURE_H_
