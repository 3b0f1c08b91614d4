#ifndef METAGATE_TESTING_ISOLATION_H_
#define METAGATE_TESTING_ISOLATION_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "metagate/core/case.h"
#include "metagate/core/side.h"

// Runs a user's code in a worker, which is a copy of this process, so that a crash or a hang is an
// answer like any other.
namespace metagate::binding {

// A copy of a process has none of its other threads, and cannot use what they serve: a CUDA context
// and OpenMP's pool are such things.
bool HasOtherThreads();

// In a worker, the descriptor of its replies; else -1. If this line is written there, the case is
// not applicable should the worker die in it.
int WorkerReplies();
inline constexpr char kDiedOfADoubt[] = "doubt\n";

using SideProbe = std::function<absl::Status()>;

absl::Status ProbeInWorker(const SideProbe& probe, double timeout_seconds);

// A side that has `inner` answer in a worker. Each new worker first calls `probe`, if there is one.
// It serves one job.
std::unique_ptr<Side> Isolate(std::unique_ptr<Side> inner, SideProbe probe, double timeout_seconds);

// A function that crashes without isolation takes the test's process with it. While
// a note lives, a fatal signal first prints the case that its thread was running.
class CrashNote {
 public:
  CrashNote();
  ~CrashNote();
  CrashNote(const CrashNote&) = delete;
  CrashNote& operator=(const CrashNote&) = delete;

  void Set(absl::string_view side, const Case& call);

 private:
  std::string text_;
};

}  // namespace metagate::binding

#endif  // METAGATE_TESTING_ISOLATION_H_
