#ifndef METAGATE_SIDES_WORKER_POOL_H_
#define METAGATE_SIDES_WORKER_POOL_H_

#include <atomic>
#include <cstdint>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "metagate/sides/worker/channel.h"
#include "metagate/sides/worker/process.h"
#include "metagate/sides/worker/protocol.h"
#include "metagate/sides/worker/subject.h"

namespace metagate {

// One process that speaks the protocol. Only Fork may be called from several threads.
class Worker : public std::enable_shared_from_this<Worker> {
 public:
  // A new process, for one side if that is not empty.
  static absl::StatusOr<std::shared_ptr<Worker>> Start(const WorkerOptions& options,
                                                       const std::string& side);
  // Has it load the user's ops.
  absl::Status Load(const WorkerOptions& options);
  // The worker that started us.
  static absl::StatusOr<std::shared_ptr<Worker>> Connect(const WorkerOptions& options);
  absl::StatusOr<std::shared_ptr<Worker>> Fork();
  ~Worker() { End(); }

  const Reply& greeting() const { return greeting_; }
  int64_t pid() const { return pid_; }
  Channel& channel() { return channel_; }

  // Sends a request that has one reply. kAborted, saying how, if the worker dies or hangs instead.
  absl::StatusOr<Reply> Ask(absl::string_view request, absl::Span<const int> descriptors = {});

  // Kills the process if it is ours and lives, and says how it ended: "SIGSEGV". Without
  // `wait`, a fork is left to die in its own time.
  std::string End(bool wait = true);
  bool ended() const { return ended_; }

 private:
  Worker() = default;
  absl::StatusOr<Reply> AwaitReply();

  std::mutex mutex_;  // For Ask.
  Channel channel_;
  Reply greeting_;
  double reply_seconds_ = 0;
  int64_t pid_ = 0;
  std::unique_ptr<ChildProcess> process_;  // If we started it.
  std::shared_ptr<Worker> parent_;         // If it was forked.
  std::atomic<bool> ended_ = false;
};

// Gives each job a worker of its own: a fork of one zygote, which itself calls no op.
class WorkerPool {
 public:
  // With a `side`, the zygote is started for that side, even where `options` have a connection.
  static absl::StatusOr<std::unique_ptr<WorkerPool>> Open(const WorkerOptions& options,
                                                          const std::string& side);

  // Has the zygote load the user's ops. Call it once, before any request but AskZygote.
  absl::Status Load();

  const Reply& greeting() const { return greeting_; }
  // Whether workers are ours to replace. If not, there is one, and callers take turns.
  bool isolated() const { return !connected_ || greeting_.forks.value_or(false); }
  // Whether the zygote started us, and so has the user's ops already.
  bool connected() const { return connected_; }

  // For a request that calls no op. What it imports is there for every later worker.
  absl::StatusOr<Reply> AskZygote(absl::string_view request);

  // Opens a side on the host, in the zygote and in any that replaces it.
  absl::StatusOr<Reply> OpenHostSide(const std::string& request);

  // Makes sure that workers can use an accelerator, which the zygote must never touch.
  absl::StatusOr<Reply> OpenDevice(absl::string_view request);

  // Calls `use` with the job's worker: a fresh one if the last has ended, has spoken out of turn or
  // served another visit. A job has a worker for each `owner`.
  absl::Status Use(const Batch& batch, absl::string_view owner,
                   absl::FunctionRef<absl::Status(Worker&)> use);

  // The same with a worker that is made for this alone.
  absl::Status UseFresh(absl::FunctionRef<absl::Status(Worker&)> use);

 private:
  struct Job {
    std::map<std::string, std::shared_ptr<Worker>> workers;  // By owner.
    int64_t generation = 0;
    // The next worker, forked while this one runs.
    std::future<absl::StatusOr<std::shared_ptr<Worker>>> spare;
  };

  WorkerPool(const WorkerOptions& options, std::string side)
      : options_(options), side_(std::move(side)) {}
  absl::StatusOr<std::shared_ptr<Worker>> StartWorker() const;
  absl::StatusOr<std::shared_ptr<Worker>> Zygote();
  absl::StatusOr<std::shared_ptr<Worker>> NewWorker();

  const WorkerOptions& options_;
  const std::string side_;
  const bool connected_ = options_.connection && side_.empty();
  Reply greeting_;
  std::atomic<bool> forks_ = false;
  std::mutex turn_;   // Held while a worker that is not isolated is in use.
  std::mutex mutex_;  // Guards what follows, but not the contents of a Job.
  std::shared_ptr<Worker> zygote_;
  std::vector<std::string> opened_;  // The requests of OpenHostSide.
  std::map<int, Job> jobs_;          // Last, as a spare in the making uses the members above.
};

}  // namespace metagate

#endif  // METAGATE_SIDES_WORKER_POOL_H_
