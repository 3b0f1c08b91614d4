#include "metagate/testing/isolation.h"

#include <algorithm>
#include <sstream>
#include <string>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/testing/fork.h"

namespace metagate::binding {
namespace {

// The notation has no negative sizes or strides, which a function may well return. So the numbers
// of each tensor follow the outcome, on a line of their own.
std::string EncodeOutcome(Outcome outcome) {
  std::string numbers;
  for (Output& output : outcome.outputs) {
    Tensor* tensor = output.value.As<Tensor>();
    if (tensor == nullptr) continue;
    absl::StrAppend(&numbers, " ", tensor->offset, " ", tensor->rank(), " ",
                    absl::StrJoin(tensor->sizes, " "), " ", absl::StrJoin(tensor->strides, " "));
    *tensor = {.dtype = tensor->dtype, .device = tensor->device};
  }
  return absl::StrCat(ToString(outcome), "\n", numbers);
}

absl::StatusOr<Outcome> DecodeOutcome(const std::string& text) {
  std::istringstream in(text);
  std::string line;
  std::getline(in, line);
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

class IsolatedSide final : public Side {
 public:
  IsolatedSide(std::unique_ptr<Side> inner, SideProbe probe, double timeout_seconds)
      : inner_(std::move(inner)), probe_(std::move(probe)), timeout_seconds_(timeout_seconds) {}

  const SideInfo& info() const override { return inner_->info(); }

  absl::Status Run(const Batch& batch, absl::Span<Outcome> outcomes) override {
    const auto settings = [](const Batch& of) {
      return std::tuple(of.visit, of.target, of.checks);
    };
    if (settings(batch) != settings(started_for_)) worker_ = nullptr;
    const double seconds =
        batch.patience > 0 ? std::min(batch.patience, timeout_seconds_) : timeout_seconds_;
    for (size_t next = 0; next < batch.cases.size();) {
      if (worker_ == nullptr) {
        started_for_ = batch;
        METAGATE_ASSIGN_OR_RETURN(worker_, Fork::Start([this](Fork& parent) { Serve(parent); }));
      }
      worker_->Send(absl::StrJoin(batch.cases.subspan(next), "\n",
                                  [](std::string* out, const Case& c) { AppendCase(c, *out); }));
      while (worker_ != nullptr && next < batch.cases.size()) outcomes[next++] = Await(seconds);
    }
    return absl::OkStatus();
  }

 private:
  // A message from the parent has a case a line, and each is answered as soon as it has run.
  void Serve(Fork& parent) {
    if (probe_) probe_().IgnoreError();  // If it fails now, so will the kernels.
    for (absl::StatusOr<std::string> request; (request = parent.Receive(0)).ok();) {
      for (const absl::string_view line : absl::StrSplit(*request, '\n')) {
        Outcome outcome;
        const absl::StatusOr<Case> call = ParseCase(line, Letters::kKept);
        const absl::Status status =
            call.ok() ? RunOne(*inner_, *call, started_for_, outcome) : call.status();
        if (!status.ok()) outcome.SetStatus(Outcome::kNotApplicable, status.message());
        parent.Send(EncodeOutcome(std::move(outcome)));
      }
    }
  }

  Outcome Await(double seconds) {
    const absl::StatusOr<std::string> reply = worker_->Receive(seconds);
    Outcome outcome = {.status = Outcome::kCrashed};
    if (absl::IsDeadlineExceeded(reply.status())) {
      outcome.status = Outcome::kTimedOut;
    } else if (!reply.ok()) {
      outcome.message = worker_->End();
    } else if (absl::StatusOr<Outcome> said = DecodeOutcome(*reply); said.ok()) {
      outcome = *std::move(said);
    } else {
      outcome.message = absl::StrCat("the result cannot be spelled: ", said.status().message());
    }
    if (outcome.died()) worker_ = nullptr;
    return outcome;
  }

  const std::unique_ptr<Side> inner_;
  const SideProbe probe_;
  const double timeout_seconds_;
  std::unique_ptr<Fork> worker_;
  Batch started_for_;  // The worker has its own copy, and runs every case with these settings.
};

}  // namespace

absl::Status ProbeInWorker(const SideProbe& probe, double timeout_seconds) {
  METAGATE_ASSIGN_OR_RETURN(const std::unique_ptr<Fork> worker, Fork::Start([&](Fork& parent) {
                              const absl::Status status = probe();
                              parent.Send(absl::StrCat(status.ok() ? "+" : "-", status.message()));
                            }));
  const absl::StatusOr<std::string> reply = worker->Receive(timeout_seconds);
  if (absl::IsDeadlineExceeded(reply.status())) return absl::AbortedError("its probe timed out");
  if (!reply.ok()) return absl::AbortedError(absl::StrCat("its probe crashed: ", worker->End()));
  return *reply == "+" ? absl::OkStatus() : absl::UnavailableError(reply->substr(1));
}

std::unique_ptr<Side> Isolate(std::unique_ptr<Side> inner, SideProbe probe,
                              double timeout_seconds) {
  return std::make_unique<IsolatedSide>(std::move(inner), std::move(probe), timeout_seconds);
}

}  // namespace metagate::binding
