#include "metagate/testing/isolation.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <sstream>
#include <string>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/sides/worker/channel.h"
#include "metagate/sides/worker/process.h"

namespace metagate::binding {
namespace {

constexpr double kForever = 1e9;
// An outcome that no function gives stands for an error that ends the run.
constexpr Outcome::Status kEndsTheRun = Outcome::kUnrecorded;

constexpr char kDiedInDoubt[] = "the op died on an answer that a dry run could not give";

int worker_replies = -1;

// What is buffered when a process forks would be printed twice, and when it is killed, never.
void FlushOutput() {
  std::cout.flush();
  std::fflush(nullptr);
}

// A copy of this process, which outlives neither this object nor the process.
struct Fork {
  // The copy runs `body`, and exits.
  static absl::StatusOr<std::unique_ptr<Fork>> Start(absl::FunctionRef<void(Channel&)> body) {
    METAGATE_ASSIGN_OR_RETURN(PipeEnds requests, OpenPipe(/*socket=*/true));
    METAGATE_ASSIGN_OR_RETURN(PipeEnds replies, OpenPipe(/*socket=*/true));
    FlushOutput();
    const pid_t child = fork();
    if (child < 0) return Unavailable("cannot start a worker: ", std::strerror(errno));
    if (child > 0)
      return std::unique_ptr<Fork>(
          new Fork{ChildProcess(child), {std::move(replies.read), std::move(requests.write)}});
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const rlimit no_core_file = {};
    setrlimit(RLIMIT_CORE, &no_core_file);
    worker_replies = replies.write.get();
    Channel parent(std::move(requests.read), std::move(replies.write));
    [&]() noexcept { body(parent); }();  // An exception must not unwind into the parent's code.
    _exit(0);
  }

  // The next outcome that the copy sends, or how it died.
  Outcome Await(double seconds);

  ChildProcess process;
  Channel channel;
};

// The notation has no negative sizes or strides, which a function may well return. So the numbers
// of each tensor follow the outcome, after a tab.
void SendOutcome(Outcome outcome, Channel& parent) {
  std::string numbers;
  for (Output& output : outcome.outputs) {
    Tensor* tensor = output.value.As<Tensor>();
    if (tensor == nullptr) continue;
    absl::StrAppend(&numbers, " ", tensor->offset, " ", tensor->rank(), " ",
                    absl::StrJoin(tensor->sizes, " "), " ", absl::StrJoin(tensor->strides, " "));
    *tensor = {.dtype = tensor->dtype, .device = tensor->device};
  }
  FlushOutput();
  parent.Send(absl::StrCat(ToString(outcome), "\t", numbers, "\n"));
}

absl::StatusOr<Outcome> DecodeOutcome(const std::string& text) {
  std::istringstream in(text);
  std::string line;
  std::getline(in, line, '\t');
  METAGATE_ASSIGN_OR_RETURN(Outcome outcome, ParseOutcome(line));
  for (Output& output : outcome.outputs) {
    Tensor* tensor = output.value.As<Tensor>();
    if (tensor == nullptr) continue;
    int rank = 0;
    in >> tensor->offset >> rank;
    for (Dims* dims : {&tensor->sizes, &tensor->strides}) {
      for (int d = 0; d < rank && in; ++d) in >> dims->emplace_back();
    }
  }
  if (!in) return absl::DataLossError("its numbers are cut short");
  return outcome;
}

Outcome Fork::Await(double seconds) {
  const absl::StatusOr<absl::string_view> reply = channel.Receive(seconds > 0 ? seconds : kForever);
  if (reply.ok() && *reply == absl::StripSuffix(kDiedOfADoubt, "\n")) {
    Outcome next = Await(seconds);
    if (!next.died()) return next;
    process.Kill();
    return {.status = Outcome::kNotApplicable, .message = kDiedInDoubt};
  }
  if (absl::IsDeadlineExceeded(reply.status())) return {.status = Outcome::kTimedOut};
  if (!reply.ok()) return {.status = Outcome::kCrashed, .message = DescribeExit(process.Kill())};
  absl::StatusOr<Outcome> said = DecodeOutcome(std::string(*reply));
  if (said.ok()) return *std::move(said);
  return {.status = Outcome::kCrashed,
          .message = absl::StrCat("the result cannot be spelled: ", said.status().message())};
}

class IsolatedSide final : public Side {
 public:
  IsolatedSide(std::unique_ptr<Side> inner, SideProbe probe, double timeout_seconds)
      : inner_(std::move(inner)), probe_(std::move(probe)), timeout_seconds_(timeout_seconds) {}

  const SideInfo& info() const override { return inner_->info(); }

  absl::Status Run(const Batch& batch, absl::Span<Outcome> outcomes) override {
    const auto settings = [](const Batch& of) {
      return std::tuple(of.generation, of.target, of.checks);
    };
    if (settings(batch) != settings(started_for_)) worker_ = nullptr;
    const double seconds =
        batch.timeout > 0 ? std::min(batch.timeout, timeout_seconds_) : timeout_seconds_;
    for (size_t next = 0; next < batch.cases.size();) {
      if (worker_ == nullptr) {
        started_for_ = batch;
        METAGATE_ASSIGN_OR_RETURN(worker_, Fork::Start([this](Channel& parent) { Serve(parent); }));
      }
      worker_->channel.Send(
          absl::StrJoin(batch.cases.subspan(next), "\t",
                        [](std::string* out, const Case& c) { AppendCase(c, *out); }) +
          "\n");
      for (; worker_ != nullptr && next < batch.cases.size(); ++next) {
        outcomes[next] = worker_->Await(seconds);
        const Outcome& said = outcomes[next];
        if (said.died() || said.status == kEndsTheRun || said.message == kDiedInDoubt)
          worker_ = nullptr;
        if (said.status == kEndsTheRun) return BadInput(said.message);
      }
    }
    return absl::OkStatus();
  }

 private:
  // A line from the parent has cases parted by tabs, and each is answered as soon as it has run.
  void Serve(Channel& parent) {
    if (probe_) probe_().IgnoreError();  // If it fails now, so will the kernels.
    for (absl::StatusOr<absl::string_view> request; (request = parent.Receive(kForever)).ok();) {
      for (const absl::string_view line : absl::StrSplit(*request, '\t')) {
        Outcome outcome;
        const absl::StatusOr<Case> call = ParseCase(line, Letters::kKept);
        if (call.ok()) started_for_.cases = {&*call, 1};
        const absl::Status status =
            call.ok() ? inner_->Run(started_for_, {&outcome, 1}) : call.status();
        if (!status.ok())
          outcome.SetStatus(call.ok() ? kEndsTheRun : Outcome::kNotApplicable, status.message());
        SendOutcome(std::move(outcome), parent);
      }
    }
  }

  const std::unique_ptr<Side> inner_;
  const SideProbe probe_;
  const double timeout_seconds_;
  std::unique_ptr<Fork> worker_;
  Batch started_for_;  // The worker has its own copy, and runs every case with these settings.
};

}  // namespace

int WorkerReplies() { return worker_replies; }

bool HasOtherThreads() {
  std::error_code error;
  return std::distance(std::filesystem::directory_iterator("/proc/self/task", error), {}) != 1;
}

absl::Status ProbeInWorker(const SideProbe& probe, double timeout_seconds) {
  const auto tell = [&](Channel& parent) {
    const absl::Status status = probe();
    SendOutcome({.status = status.ok() ? Outcome::kOk : Outcome::kRejected,
                 .message = std::string(status.message())},
                parent);
  };
  METAGATE_ASSIGN_OR_RETURN(const std::unique_ptr<Fork> worker, Fork::Start(tell));
  const Outcome said = worker->Await(timeout_seconds);
  if (said.status == Outcome::kTimedOut) return absl::AbortedError("its probe timed out");
  if (said.died()) return absl::AbortedError("its probe crashed: " + said.message);
  return said.ok() ? absl::OkStatus() : Unavailable(said.message);
}

std::unique_ptr<Side> Isolate(std::unique_ptr<Side> inner, SideProbe probe,
                              double timeout_seconds) {
  return std::make_unique<IsolatedSide>(std::move(inner), std::move(probe), timeout_seconds);
}

}  // namespace metagate::binding
