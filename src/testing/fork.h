#ifndef METAGATE_TESTING_FORK_H_
#define METAGATE_TESTING_FORK_H_

#include <sys/types.h>

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "metagate/io/descriptor.h"

namespace metagate::binding {

// A copy of a process has none of its other threads, and cannot use what they serve: a CUDA context
// and OpenMP's pool are such things.
bool HasOtherThreads();

// One end of the connection between this process and a copy of it. The copy outlives neither the
// parent's end nor the parent.
class Fork {
 public:
  // The copy runs `body` with its own end, and exits.
  static absl::StatusOr<std::unique_ptr<Fork>> Start(absl::FunctionRef<void(Fork&)> body);
  Fork(const Fork&) = delete;
  Fork& operator=(const Fork&) = delete;
  ~Fork() { End(); }

  // If the other end is gone, the next Receive says so.
  void Send(absl::string_view message);

  // kDeadlineExceeded if no message comes in time, and kAborted if none can. With no positive
  // limit it waits for ever.
  absl::StatusOr<std::string> Receive(double timeout_seconds);

  // Ends the copy, and says how it ended: "SIGSEGV", "exit status 3".
  std::string End();

 private:
  Fork(pid_t child, Descriptor socket) : child_(child), socket_(std::move(socket)) {}

  pid_t child_;  // 0 in the copy, and after End.
  Descriptor socket_;
};

}  // namespace metagate::binding

#endif  // METAGATE_TESTING_FORK_H_
