#include "metagate/sides/worker/side.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "metagate/core/notation.h"
#include "metagate/core/profiler.h"
#include "metagate/core/status.h"
#include "metagate/sides/worker/own_time.h"

namespace metagate {
namespace {

void DropStrides(Outcome& outcome) {
  for (Output& output : outcome.outputs) {
    auto* tensor = output.value.As<Tensor>();
    if (tensor == nullptr) continue;
    tensor->strides = DefaultStrides(tensor->sizes);
    tensor->offset = 0;
  }
}

}  // namespace

// A worker that cannot be replaced is waited for: its user may be in a debugger.
double WorkerSide::Timeout(double timeout) const {
  if (!pool_.isolated()) return std::numeric_limits<double>::infinity();
  return timeout > 0 ? std::min(timeout, options_.timeout_seconds) : options_.timeout_seconds;
}

std::string WorkerSide::Request(absl::string_view request, const Batch& batch, int filling,
                                std::vector<RequestField> fields) const {
  fields.emplace_back("side", info_.name.substr(info_.name.find(':') + 1));
  fields.emplace_back("value_dirs", options_.value_dirs);
  if (filling > 0) fields.emplace_back("filling", int64_t{filling});
  return EncodeBatch(request, fields, batch);
}

int WorkerSide::FillingOf(const Case& call) {
  const std::lock_guard lock(mutex_);
  const auto found = fillings_.find(Fingerprint(call));
  return found == fillings_.end() ? 0 : found->second;
}

absl::Status WorkerSide::Run(const Batch& batch, absl::Span<Outcome> outcomes) {
  size_t most = batch.cases.size();
  int fruitless = 0;
  for (size_t done = 0; done < batch.cases.size();) {
    Batch rest = batch;
    rest.cases = batch.cases.subspan(done, most);
    const size_t before_hang = BeforeKnownHang(rest.cases);
    if (before_hang == 0) {
      outcomes[done++].SetStatus(Outcome::kTimedOut);
      continue;
    }
    rest.cases = rest.cases.first(before_hang);
    rest.checks &= info_.checks;
    // Tracing and compiling take their time whatever the kernel's is. An accelerator's kernel is
    // quick, but may be compiled for each new dtype.
    if (info_.predicts || IsOnAccelerator(this) || std::ranges::any_of(rest.cases, ChecksOf))
      rest.timeout = 0;
    Answered answered;
    absl::Status status = RunFrom(0, rest, outcomes.subspan(done), answered);
    done += answered.cases;
    if (status.ok() && answered.next_filling > 0 && answered.cases > 0) {
      rest.cases = batch.cases.subspan(done - 1, 1);
      status = TryOtherFillings(answered.next_filling, rest, outcomes[done - 1]);
    } else if (status.ok() && answered.cases > 0 && outcomes[done - 1].died()) {
      rest.cases = batch.cases.subspan(done - 1, 1);
      status = TryAgain(rest, outcomes[done - 1]);
    }
    // Where a batch's lines were miscounted, only single cases show which is to blame.
    if (answered.cases == 0) most = 1;
    fruitless = answered.cases == 0 ? fruitless + 1 : 0;
    if (fruitless == 4) status.Update(Unavailable("the worker takes no requests"));
    if (absl::IsInvalidArgument(status)) return status;
    if (!status.ok()) {
      return Unavailable(PlainName(rest.cases[0].op.view()), " on ", info_.name, ": ",
                         status.message());
    }
  }
  return absl::OkStatus();
}

size_t WorkerSide::BeforeKnownHang(absl::Span<const Case> cases) {
  const std::lock_guard lock(mutex_);
  if (deaths_.empty()) return cases.size();
  return std::ranges::find_if(cases,
                              [&](const Case& call) {
                                const auto known = deaths_.find(Fingerprint(call));
                                return known != deaths_.end() &&
                                       known->second == Outcome::kTimedOut;
                              }) -
         cases.begin();
}

// The machine may have killed or stalled the worker, or an earlier case damaged it.
absl::Status WorkerSide::TryAgain(Batch batch, Outcome& outcome) {
  const uint64_t fingerprint = Fingerprint(batch.cases[0]);
  const bool hung = outcome.status == Outcome::kTimedOut;
  if (const std::lock_guard lock(mutex_);
      !pool_.isolated() || batch.evidence || deaths_.contains(fingerprint) ||
      (hung && batch.attempt == Batch::kBrief && batch.timeout > 0))
    return absl::OkStatus();
  if (batch.attempt != Batch::kLast) {
    // Often, for an op that dies of what its own earlier calls left behind.
    const std::vector<Case> repeats(hung || !batch.cases[0].with.empty() ? 2 : 64, batch.cases[0]);
    std::vector<Outcome> again(repeats.size());
    Answered answered;
    batch.cases = repeats;
    METAGATE_RETURN_IF_ERROR(RunFrom(0, batch, absl::MakeSpan(again), answered));
    if (answered.cases == repeats.size() && !again.back().died()) {
      if (again[0].ok() && !hung && outcome.message != "SIGKILL") {
        again[0].remarks.emplace_back(remark::Notes{absl::StrCat(
            "a call died once (", outcome.message, "), and not when it was tried again")});
      }
      outcome = std::move(again[0]);
      return absl::OkStatus();
    }
  }
  const std::lock_guard lock(mutex_);
  deaths_[fingerprint] = outcome.status;
  return absl::OkStatus();
}

// A device's assert is its way to refuse values, but takes a new worker for each that is tried.
absl::Status WorkerSide::TryOtherFillings(int filling, Batch batch, Outcome& outcome) {
  filling = std::max(filling, FillingOf(batch.cases[0]));
  while (true) {
    Outcome other = {.status = Outcome::kNotApplicable};
    Answered answered;
    METAGATE_RETURN_IF_ERROR(RunFrom(filling, batch, {&other, 1}, answered));
    if (other.ok()) {
      outcome = std::move(other);
      const std::lock_guard lock(mutex_);
      fillings_[Fingerprint(batch.cases[0])] = filling;
    }
    if (answered.next_filling <= filling) return absl::OkStatus();
    filling = answered.next_filling;
  }
}

absl::Status WorkerSide::RunFrom(int filling, const Batch& batch, absl::Span<Outcome> outcomes,
                                 Answered& answered) {
  const absl::string_view owner = batch.apart && !info_.predicts ? info_.name.c_str() : "";
  return pool_.Use(batch, owner, [&](Worker& worker) {
    return RunOn(worker, filling, batch, outcomes, answered);
  });
}

// Runs the cases up to and including the first that harms the worker.
absl::Status WorkerSide::RunOn(Worker& worker, int filling, const Batch& batch,
                               absl::Span<Outcome> outcomes, Answered& answered) const {
  Channel& channel = worker.channel();
  const double queued = batch.own_seconds != nullptr ? SecondsInRunQueue(worker.pid()) : 0;
  if (!channel.Send(Request("run", batch, filling))) {
    worker.End();  // It died while idle, which is no case's fault.
    return absl::OkStatus();
  }

  // A line for each case, and then the reply.
  const size_t count = batch.cases.size();
  size_t& done = answered.cases;
  absl::StatusOr<absl::string_view> line;
  std::optional<Outcome> draft;  // It stands if the worker is lost in this case.
  bool miscounted = false;
  while (true) {
    line = ReceiveInOwnTime(channel, worker.pid(), Timeout(batch.timeout),
                            static_cast<int64_t>(count - done));
    if (!line.ok()) break;
    if (IsReply(*line)) {
      const absl::StatusOr<Reply> reply = DecodeReply(*line);
      if (!reply.ok() && !absl::IsDataLoss(reply.status())) return reply.status();
      if (reply.ok() && reply->draft) {
        const absl::StatusOr<Outcome> said = ParseOutcome(*reply->draft);
        if (!said.ok()) break;
        draft = *said;
        answered.next_filling = reply->next_filling;
        continue;
      }
      miscounted = reply.ok() && done < count;
      if (!reply.ok() || miscounted) break;
      if (batch.own_seconds != nullptr && reply->end_ns > 0) {
        const double took = static_cast<double>(reply->end_ns - reply->start_ns) * 1e-9;
        *batch.own_seconds += std::max(took - (SecondsInRunQueue(worker.pid()) - queued), 1e-6);
      }
      if (batch.profiler != nullptr) {
        batch.profiler->Add({absl::StrCat(PlainName(batch.cases[0].op.view()), " on ", info_.name),
                             "worker", batch.job, worker.pid(), reply->start_ns, reply->end_ns});
      }
      return absl::OkStatus();
    }
    absl::StatusOr<Outcome> said = ParseOutcome(*line);
    miscounted = said.ok() && done == count;
    if (!said.ok() || miscounted) break;
    draft.reset();
    Outcome& outcome = outcomes[done++] = *std::move(said);
    if (!pool_.greeting().features.strides) DropStrides(outcome);
    if (outcome.died() && pool_.isolated()) {
      worker.End();
      return absl::OkStatus();
    }
  }

  // What goes wrong after the last line is the last case's doing.
  const size_t blamed = std::min(done, count - 1);
  const std::string ending = worker.End();
  if (!pool_.isolated())
    return Unavailable("the worker was lost at " + ToString(batch.cases[blamed]));
  done = miscounted && count > 1 ? 0 : blamed + 1;
  if (draft) {
    outcomes[blamed] = *std::move(draft);
  } else if (absl::IsDeadlineExceeded(line.status())) {
    outcomes[blamed].SetStatus(Outcome::kTimedOut);
  } else {
    outcomes[blamed].SetStatus(Outcome::kCrashed,
                               line.ok() ? "the worker's reply is garbled" : ending);
  }
  return absl::OkStatus();
}

Sources WorkerSide::Locate(const Batch& batch) {
  Sources sources;
  if (!pool_.greeting().has_sources) return sources;
  const auto ask = [&](Worker& worker) -> absl::Status {
    METAGATE_ASSIGN_OR_RETURN(Reply reply, worker.Ask(Request("locate", batch, 0)));
    sources = std::move(reply.sources);
    return absl::OkStatus();
  };
  pool_.Use(batch, "", ask).IgnoreError();  // The findings stand without.
  return sources;
}

std::optional<Reproducer> WorkerSide::Reproduce(const Case& call, const std::string& meta,
                                                Symbol target, absl::string_view kind) {
  if (!pool_.greeting().has_reproducers) return std::nullopt;
  const std::vector<std::string> none;
  const std::string request = Request(
      "reproduce", {.cases = {&call, 1}, .target = target, .checks = info_.checks}, FillingOf(call),
      {{"meta", meta},
       {"kind", std::string(kind)},
       {"case", ToString(call)},
       {"timeout", options_.timeout_seconds},
       {"imports", pool_.connected() ? none : options_.imports},
       {"loads", pool_.connected() ? none : options_.loads}});
  std::optional<Reproducer> reproducer;
  const absl::Status status = pool_.UseFresh([&](Worker& worker) -> absl::Status {
    worker.channel().Send(request);
    while (true) {
      METAGATE_ASSIGN_OR_RETURN(const auto line, worker.channel().Receive(Timeout()));
      METAGATE_ASSIGN_OR_RETURN(Reply reply, DecodeReply(line));
      if (!reply.draft) return absl::OkStatus();
      reproducer = {"reproduce.py", *std::move(reply.draft)};
    }
  });
  status.IgnoreError();  // If the case killed the worker, the last draft does the same.
  return reproducer;
}

std::pair<std::string, std::string> WorkerSide::TryCompiled(const Case& call) {
  const std::string request =
      Request("compile", {.cases = {&call, 1}, .target = info_.device}, FillingOf(call));
  absl::StatusOr<Reply> reply;
  pool_.UseFresh([&](Worker& worker) { return (reply = worker.Ask(request)).status(); })
      .IgnoreError();
  if (reply.ok()) return {reply->impact, reply->detail};
  return {absl::IsAborted(reply.status()) ? "error" : "", std::string(reply.status().message())};
}

}  // namespace metagate
