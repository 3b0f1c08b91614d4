#ifndef METAGATE_SIDES_TORCH_H_
#define METAGATE_SIDES_TORCH_H_

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/core/subject.h"

namespace metagate {

struct TorchOptions {
  // The interpreter that has PyTorch. Left empty: $METAGATE_PYTHON, or else python3 on PATH.
  std::string python;
  std::vector<std::string> imports;     // Modules or Python files that register the user's ops.
  std::vector<std::string> loads;       // Shared libraries that do.
  std::vector<std::string> value_dirs;  // Where HASH.json is looked for, for a tensor marked ~HASH.
  double timeout_seconds = 30;          // For one case.
  // The descriptors to read from and write to a worker that started the engine. Such a worker
  // cannot be replaced and runs one batch at a time.
  std::optional<std::pair<int, int>> connection;
};

// The subject `torch`. kUnavailable if there is no such interpreter or it lacks PyTorch;
// kInvalidArgument if an import or a library is absent or raises.
absl::StatusOr<std::unique_ptr<Subject>> OpenTorch(const TorchOptions& options);

}  // namespace metagate

#endif  // METAGATE_SIDES_TORCH_H_
