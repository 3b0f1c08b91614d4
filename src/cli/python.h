#ifndef METAGATE_CLI_PYTHON_H_
#define METAGATE_CLI_PYTHON_H_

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

// This program's own file, beside which Python finds the stand-in CUDA runtime.
std::string EnginePath();

// Does what `python -m MODULE ARGS` would if the package were installed, and waits. The child has
// our standard streams and does not outlive us. Returns its exit status, or 128 plus the signal
// that killed it; kUnavailable if the interpreter cannot be started.
absl::StatusOr<int> RunPythonModule(absl::string_view python, absl::string_view module,
                                    const std::vector<std::string>& args);

// The subject that --import, --load and --opinfo imply.
inline constexpr absl::string_view kMainWorker = "torch";
inline constexpr absl::string_view kDrySide = "cuda-dry";

// A subject whose worker is the module `metagate.NAME`.
struct BuiltinSubject {
  absl::string_view name;
  absl::string_view library;  // What its interpreter must have.
  bool takes_models = false;  // It has --model, --size and --vary.
};

inline constexpr BuiltinSubject kBuiltinSubjects[] = {{kMainWorker, "PyTorch"},
                                                      {"onnx", "ONNX", true}};

// Null if there is none of this name.
const BuiltinSubject* FindBuiltinSubject(absl::string_view name);

// Makes this subject's worker, in this interpreter and with these arguments, the one that `options`
// start.
void UseBuiltinWorker(const BuiltinSubject& subject, const std::string& python,
                      const std::vector<std::string>& args, WorkerOptions& options);

}  // namespace metagate

#endif  // METAGATE_CLI_PYTHON_H_
