#ifndef METAGATE_CLI_TORCH_PYTHON_H_
#define METAGATE_CLI_TORCH_PYTHON_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "metagate/sides/worker/subject.h"

// The `metagate` Python package is part of the binary, so it runs in any interpreter without being
// installed there.
namespace metagate {

struct PythonSource {
  absl::string_view path;  // As in "metagate/worker/__init__.py".
  absl::string_view text;
};
absl::Span<const PythonSource> PythonSources();

// `python` if it is not empty, else $METAGATE_PYTHON, else "python3".
std::string ChoosePython(absl::string_view python);

// Does what `python -m MODULE ARGS` would if the package were installed, and waits. The child has
// our standard streams and does not outlive us. Returns its exit status, or 128 plus the signal
// that killed it; kUnavailable if the interpreter cannot be started.
absl::StatusOr<int> RunPythonModule(absl::string_view python, absl::string_view module,
                                    const std::vector<std::string>& args);

inline constexpr char kTorchSubject[] = "torch";

// Makes the PyTorch worker, in this interpreter, the one that `options` start.
void UseBuiltinWorker(const std::string& python, WorkerOptions& options);

}  // namespace metagate

#endif  // METAGATE_CLI_TORCH_PYTHON_H_
