#ifndef METAGATE_SIDES_WORKER_SUBJECT_H_
#define METAGATE_SIDES_WORKER_SUBJECT_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/core/subject.h"
#include "metagate/sides/worker/process.h"

namespace metagate {

struct WorkerOptions {
  std::string command;                  // For a shell. Left empty: `start`.
  std::vector<std::string> imports;     // Modules or Python files that register the user's ops.
  std::vector<std::string> loads;       // Shared libraries that do.
  std::vector<std::string> value_dirs;  // Where HASH.json is looked for, for a tensor marked ~HASH.
  double timeout_seconds = 30;          // For one case.
  // The descriptors to read from and write to a worker that started the engine. Unless it
  // forks, such a worker cannot be replaced and runs one batch at a time.
  std::optional<std::pair<int, int>> connection;

  // The side that the first worker is started for, if the run needs no other. Else a side that asks
  // for a worker of its own gets one when it is opened.
  std::string side;
  // Whether ops that only the fallback side's worker can import or has are looked for there.
  bool falls_back = false;

  // Starts the built-in worker on the descriptors of requests and replies, with these variables in
  // its environment; and what to say if it does not greet.
  std::function<absl::StatusOr<std::unique_ptr<ChildProcess>>(absl::Span<const int> descriptors,
                                                              std::vector<std::string> variables)>
      start;
  std::string no_greeting;
  std::string subject;  // The name that it will give.
};

// The subject that the worker declares; `options` must outlive it. kUnavailable if the worker does
// not start; kInvalidArgument if an import or a library is absent or raises.
absl::StatusOr<std::unique_ptr<Subject>> OpenWorker(const WorkerOptions& options);

}  // namespace metagate

#endif  // METAGATE_SIDES_WORKER_SUBJECT_H_
