#include "metagate/sides/worker/pool.h"

#include <fcntl.h>

#include <algorithm>
#include <limits>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/profiler.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"

namespace metagate {
namespace {

// An import may compile an extension, so starting may take much longer than a case.
double StartSeconds(const WorkerOptions& options) {
  return std::max(120.0, 20 * options.timeout_seconds);
}

absl::StatusOr<std::unique_ptr<ChildProcess>> StartProcess(const WorkerOptions& options,
                                                           const std::string& side, int requests,
                                                           int replies) {
  std::vector<std::string> variables = {"METAGATE_SIDE=" + side};
  if (options.command.empty()) return options.start({requests, replies}, variables);
  variables.emplace_back("METAGATE_FDS=3,4");
  // A simple command takes the shell's place, so that the signal that it dies of is seen.
  const bool simple = options.command.find_first_of(";&|(\n") == std::string::npos &&
                      !absl::StartsWith(options.command, "exec ");
  return ChildProcess::Start({"/bin/sh", "-c", (simple ? "exec env " : "") + options.command},
                             {requests, replies}, ChildProcess::kBackground, variables);
}

}  // namespace

absl::StatusOr<std::shared_ptr<Worker>> Worker::Start(const WorkerOptions& options,
                                                      const std::string& side) {
  std::shared_ptr<Worker> worker(new Worker);
  worker->reply_seconds_ = StartSeconds(options);
  {
    METAGATE_ASSIGN_OR_RETURN(PipeEnds requests, OpenPipe(/*socket=*/true));
    METAGATE_ASSIGN_OR_RETURN(PipeEnds replies, OpenPipe());
    METAGATE_ASSIGN_OR_RETURN(
        worker->process_, StartProcess(options, side, requests.read.get(), replies.write.get()));
    worker->channel_ = Channel(std::move(replies.read), std::move(requests.write));
  }
  worker->pid_ = worker->process_->pid();

  absl::StatusOr<Reply> greeting = worker->AwaitReply();
  if (absl::IsAborted(greeting.status())) {
    return Unavailable(options.command.empty()
                           ? options.no_greeting
                           : "the worker " + Excerpt(options.command) + " sent no greeting",
                       ": ", greeting.status().message());
  }
  METAGATE_ASSIGN_OR_RETURN(worker->greeting_, std::move(greeting));
  if (worker->greeting_.protocol == 0) return Unavailable("the worker sent no greeting");
  return worker;
}

absl::Status Worker::Load(const WorkerOptions& options) {
  const auto load = [this](absl::string_view flag, absl::string_view field,
                           const std::string& name) -> absl::Status {
    const absl::StatusOr<Reply> reply = Ask(EncodeRequest("load", {{field, name}}));
    if (reply.ok() && reply->forks == false) greeting_.forks = false;
    if (!absl::IsAborted(reply.status())) return reply.status();
    return BadInput(flag, " ", name, ": ", reply.status().message());
  };
  // Libraries come first: a module often registers the fakes of a library's ops.
  for (const std::string& path : options.loads)
    METAGATE_RETURN_IF_ERROR(load("--load", "library", path));
  for (const std::string& name : options.imports)
    METAGATE_RETURN_IF_ERROR(load("--import", "import", name));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Worker>> Worker::Connect(const WorkerOptions& options) {
  const auto [read_fd, write_fd] = *options.connection;
  Descriptor replies(fcntl(read_fd, F_DUPFD_CLOEXEC, 0));
  Descriptor requests(fcntl(write_fd, F_DUPFD_CLOEXEC, 0));
  if (!replies.valid() || !requests.valid()) {
    return BadInput("the worker's descriptors ", read_fd, " and ", write_fd, " are not open");
  }
  std::shared_ptr<Worker> worker(new Worker);
  worker->reply_seconds_ = std::numeric_limits<double>::infinity();
  worker->channel_ = Channel(std::move(replies), std::move(requests));
  METAGATE_ASSIGN_OR_RETURN(worker->greeting_, worker->AwaitReply());
  if (worker->greeting_.protocol == 0) return Unavailable("the worker sent no greeting");
  worker->pid_ = worker->greeting_.pid;
  if (worker->greeting_.forks == true) worker->reply_seconds_ = StartSeconds(options);
  return worker;
}

absl::StatusOr<std::shared_ptr<Worker>> Worker::Fork() {
  METAGATE_ASSIGN_OR_RETURN(PipeEnds requests, OpenPipe(/*socket=*/true));
  METAGATE_ASSIGN_OR_RETURN(PipeEnds replies, OpenPipe());
  METAGATE_ASSIGN_OR_RETURN(const Reply reply,
                            Ask(EncodeRequest("fork"), {requests.read.get(), replies.write.get()}));
  std::shared_ptr<Worker> child(new Worker);
  child->reply_seconds_ = reply_seconds_;
  child->channel_ = Channel(std::move(replies.read), std::move(requests.write));
  child->pid_ = reply.pid;
  child->parent_ = shared_from_this();
  return child;
}

absl::StatusOr<Reply> Worker::Ask(absl::string_view request, absl::Span<const int> descriptors) {
  const std::lock_guard lock(mutex_);
  if (ended_) return absl::AbortedError("the worker has ended");
  channel_.Send(request, descriptors);  // If this fails, so does the reply.
  return AwaitReply();
}

absl::StatusOr<Reply> Worker::AwaitReply() {
  const absl::StatusOr<absl::string_view> line = channel_.Receive(reply_seconds_);
  if (line.ok()) return DecodeReply(*line);
  const std::string ending = End();
  if (absl::IsDeadlineExceeded(line.status())) {
    return absl::AbortedError(
        absl::StrCat("no answer after ", reply_seconds_, " s; a longer --timeout waits longer"));
  }
  return absl::AbortedError(absl::StrCat("the process ended without an answer (", ending, ")"));
}

std::string Worker::End(bool wait) {
  if (!ended_.exchange(true)) {
    if (process_ != nullptr) return DescribeExit(process_->Kill());
    if (parent_ != nullptr) {
      const absl::StatusOr<Reply> reply =
          parent_->Ask(EncodeRequest("end", {{"pid", pid_}, {"wait", int64_t{wait}}}));
      if (reply.ok()) return DescribeExit(static_cast<int>(reply->status));
    }
  }
  return "the worker was lost";
}

absl::StatusOr<std::unique_ptr<WorkerPool>> WorkerPool::Open(const WorkerOptions& options,
                                                             const std::string& side) {
  std::unique_ptr<WorkerPool> pool(new WorkerPool(options, side));
  METAGATE_ASSIGN_OR_RETURN(
      pool->zygote_, pool->connected_ ? Worker::Connect(options) : Worker::Start(options, side));
  pool->greeting_ = pool->zygote_->greeting();
  return pool;
}

absl::Status WorkerPool::Load() {
  if (!connected_) METAGATE_RETURN_IF_ERROR(zygote_->Load(options_));
  forks_ = zygote_->greeting().forks.value_or(false);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Worker>> WorkerPool::StartWorker() const {
  METAGATE_ASSIGN_OR_RETURN(std::shared_ptr<Worker> worker, Worker::Start(options_, side_));
  METAGATE_RETURN_IF_ERROR(worker->Load(options_));
  return worker;
}

absl::StatusOr<std::shared_ptr<Worker>> WorkerPool::Zygote() {
  const std::lock_guard lock(mutex_);
  if (zygote_->ended() && !connected_) {
    METAGATE_ASSIGN_OR_RETURN(zygote_, StartWorker());
    // A failure here shows again when the side is used.
    for (const std::string& request : opened_) zygote_->Ask(request).IgnoreError();
  }
  return zygote_;
}

absl::StatusOr<std::shared_ptr<Worker>> WorkerPool::NewWorker() {
  if (!forks_) return StartWorker();
  for (bool retried = false;; retried = true) {  // Something may have killed the zygote.
    METAGATE_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> zygote, Zygote());
    absl::StatusOr<std::shared_ptr<Worker>> worker = zygote->Fork();
    if (retried || !absl::IsAborted(worker.status())) return worker;
  }
}

absl::StatusOr<Reply> WorkerPool::AskZygote(absl::string_view request) {
  const std::lock_guard turn(turn_);
  METAGATE_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> zygote, Zygote());
  return zygote->Ask(request);
}

absl::StatusOr<Reply> WorkerPool::OpenHostSide(const std::string& request) {
  absl::StatusOr<Reply> reply = AskZygote(request);
  const std::lock_guard lock(mutex_);
  opened_.push_back(request);
  return reply;
}

absl::StatusOr<Reply> WorkerPool::OpenDevice(absl::string_view request) {
  absl::StatusOr<Reply> reply;
  METAGATE_RETURN_IF_ERROR(UseFresh([&](Worker& worker) {
    reply = worker.Ask(request);
    return absl::OkStatus();
  }));
  if (!forks_ || connected_ || (reply.ok() ? !reply->retry : !absl::IsAborted(reply.status())))
    return reply;

  // A fork cannot use a device that the user's import has started. A new process can.
  METAGATE_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker, StartWorker());
  reply = worker->Ask(request);
  if (reply.ok() && reply->unavailable.empty()) forks_ = false;
  return reply;
}

absl::Status WorkerPool::Use(const Batch& batch, absl::string_view owner,
                             absl::FunctionRef<absl::Status(Worker&)> use) {
  if (!isolated()) return UseFresh(use);
  Job& job = [&]() -> Job& {
    const std::lock_guard lock(mutex_);
    return jobs_[batch.job];
  }();
  const int64_t start_ns = Profiler::NowNs();
  if (std::exchange(job.generation, batch.generation) != batch.generation) {
    for (const auto& [name, worker] : job.workers) {
      if (worker != nullptr) worker->End(/*wait=*/false);
    }
  }
  std::shared_ptr<Worker>& worker = job.workers[std::string(owner)];
  if (worker == nullptr || worker->ended() || !worker->channel().IsQuiet()) {
    METAGATE_ASSIGN_OR_RETURN(worker, forks_ && job.spare.valid() ? job.spare.get() : NewWorker());
    if (forks_) job.spare = std::async(std::launch::async, &WorkerPool::NewWorker, this);
    if (batch.profiler != nullptr) {
      batch.profiler->Add(
          {"start", "worker", batch.job, worker->pid(), start_ns, Profiler::NowNs()});
    }
  }
  return use(*worker);
}

absl::Status WorkerPool::UseFresh(absl::FunctionRef<absl::Status(Worker&)> use) {
  if (!isolated()) {
    const std::lock_guard turn(turn_);
    return use(*zygote_);
  }
  METAGATE_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker, NewWorker());
  return use(*worker);
}

}  // namespace metagate
