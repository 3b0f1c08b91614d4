#ifndef METAGATE_SIDES_WORKER_PROCESS_H_
#define METAGATE_SIDES_WORKER_PROCESS_H_

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "metagate/io/descriptor.h"

namespace metagate {

struct PipeEnds {
  Descriptor read;
  Descriptor write;
};

// Neither end is inherited by a program that we start. With `socket`, it is a Unix socket, which
// can carry descriptors and can be written to without the risk of SIGPIPE.
absl::StatusOr<PipeEnds> OpenPipe(bool socket = false);

// A status of waitpid in words: "SIGSEGV", "exit status 3".
std::string DescribeExit(int wait_status);

// `moves` are pairs of our descriptor and the child's. Returns 0 or the errno.
int SpawnProgram(const std::vector<std::string>& argv,
                 const std::vector<std::pair<int, int>>& moves, bool new_session,
                 std::vector<std::string> variables, pid_t& pid);

// A program that does not outlive this object, nor the engine, however that dies.
class ChildProcess {
 public:
  enum Mode : uint8_t {
    // It has our terminal and standard streams, and is ended by SIGTERM.
    kForeground,
    // It has a session of its own, all of which is ended by SIGKILL. It reads no input, and the
    // start of what it prints goes to our standard error.
    kBackground
  };

  // The program has `inherited` as its descriptors 3, 4 and so on, and `variables`, each
  // NAME=VALUE, in its environment. kUnavailable, with the system's reason as the message, if it
  // cannot be started.
  static absl::StatusOr<std::unique_ptr<ChildProcess>> Start(
      const std::vector<std::string>& argv, absl::Span<const int> inherited, Mode mode,
      std::vector<std::string> variables = {});
  explicit ChildProcess(pid_t forked) : pid_(forked) {}
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  pid_t pid() const { return pid_; }

  // Both return the status of waitpid. Kill gives a program that is already dying its own, and
  // spares the rest of its session until this object goes.
  int Wait();
  int Kill();

 private:
  ChildProcess() = default;

  pid_t pid_ = 0;
  std::optional<int> wait_status_;
  PipeEnds lifeline_;
  std::thread relay_;
};

}  // namespace metagate

#endif  // METAGATE_SIDES_WORKER_PROCESS_H_
