#include "metagate/sides/worker/subject.h"

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "metagate/core/notation.h"
#include "metagate/core/profiler.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/sides/worker/pool.h"
#include "metagate/sides/worker/protocol.h"

namespace metagate {
namespace {

// A worker that cannot be replaced is waited for: its user may be in a debugger.
double CaseTimeout(const WorkerOptions& options, const WorkerPool& pool, double patience = 0) {
  if (!pool.isolated()) return std::numeric_limits<double>::infinity();
  return patience > 0 ? std::min(patience, options.timeout_seconds) : options.timeout_seconds;
}

// "cpu" of "torch:cpu".
std::string BareName(const SideInfo& side) { return side.name.substr(side.name.find(':') + 1); }

void DropStrides(Outcome& outcome) {
  for (Output& output : outcome.outputs) {
    auto* tensor = output.value.As<Tensor>();
    if (tensor == nullptr) continue;
    tensor->strides = DefaultStrides(tensor->sizes);
    tensor->offset = 0;
  }
}

class WorkerSide : public Side {
 public:
  WorkerSide(SideInfo info, const WorkerOptions& options, WorkerPool& pool, Side* twin)
      : info_(std::move(info)), options_(options), pool_(pool), twin_(twin) {}

  const SideInfo& info() const override { return info_; }
  Side* DeviceAwareTwin() override { return twin_; }

  absl::Status Run(const Batch& batch, absl::Span<Outcome> outcomes) override {
    const absl::string_view owner = batch.apart && !info_.predicts ? info_.name.c_str() : "";
    size_t most = batch.cases.size();
    int fruitless = 0;
    for (size_t done = 0; done < batch.cases.size();) {
      Batch rest = batch;
      rest.cases = batch.cases.subspan(done, most);
      rest.checks &= info_.checks;
      // Tracing and compiling take their time whatever the kernel's is.
      if (info_.predicts || std::ranges::any_of(rest.cases, ChecksOf)) rest.patience = 0;
      size_t answered = 0;
      absl::Status status = pool_.Use(rest, owner, [&](Worker& worker) {
        return RunOn(worker, rest, outcomes.subspan(done), answered);
      });
      done += answered;
      // Where a batch's lines were miscounted, only single cases show which is to blame.
      if (answered == 0) most = 1;
      fruitless = answered == 0 ? fruitless + 1 : 0;
      if (fruitless == 4) status.Update(absl::UnavailableError("the worker takes no requests"));
      if (absl::IsInvalidArgument(status)) return status;
      if (!status.ok()) {
        return absl::UnavailableError(absl::StrCat(PlainName(rest.cases[0].op.view()), " on ",
                                                   info_.name, ": ", status.message()));
      }
    }
    return absl::OkStatus();
  }

  Sources Locate(const Batch& batch) override {
    Sources sources;
    if (!pool_.greeting().has_sources) return sources;
    const std::string request = EncodeBatch(
        "locate", {{"side", BareName(info_)}, {"value_dirs", options_.value_dirs}}, batch);
    pool_
        .Use(batch, "",
             [&](Worker& worker) -> absl::Status {
               METAGATE_ASSIGN_OR_RETURN(Reply reply, worker.Ask(request));
               sources = std::move(reply.sources);
               return absl::OkStatus();
             })
        .IgnoreError();  // The findings stand without.
    return sources;
  }

 private:
  // Runs the cases up to and including the first that harms the worker, and counts them.
  absl::Status RunOn(Worker& worker, const Batch& batch, absl::Span<Outcome> outcomes,
                     size_t& answered) const {
    const std::string side = BareName(info_);
    Channel& channel = worker.channel();
    if (!channel.Send(
            EncodeBatch("run", {{"side", side}, {"value_dirs", options_.value_dirs}}, batch))) {
      worker.End();  // It died while idle, which is no case's fault.
      return absl::OkStatus();
    }

    // A line for each case, and then the reply.
    const size_t count = batch.cases.size();
    absl::StatusOr<absl::string_view> line;
    bool miscounted = false;
    for (;; ++answered) {
      line = channel.Receive(CaseTimeout(options_, pool_, batch.patience),
                             static_cast<int64_t>(count - answered));
      if (!line.ok()) break;
      if (IsReply(*line)) {
        const absl::StatusOr<Reply> reply = DecodeReply(*line);
        if (!reply.ok() && !absl::IsDataLoss(reply.status())) return reply.status();
        miscounted = reply.ok() && answered < count;
        if (!reply.ok() || miscounted) break;
        if (batch.profiler != nullptr) {
          batch.profiler->Add(
              {absl::StrCat(PlainName(batch.cases[0].op.view()), " on ", info_.name), "worker",
               batch.job, worker.pid(), reply->start_ns, reply->end_ns});
        }
        return absl::OkStatus();
      }
      absl::StatusOr<Outcome> said = ParseOutcome(*line);
      miscounted = said.ok() && answered == count;
      if (!said.ok() || miscounted) break;
      outcomes[answered] = *std::move(said);
      if (!pool_.greeting().features.strides) DropStrides(outcomes[answered]);
      if (outcomes[answered].died() && pool_.isolated()) {
        ++answered;
        worker.End();
        return absl::OkStatus();
      }
    }

    // What goes wrong after the last line is the last case's doing.
    const size_t blamed = std::min(answered, count - 1);
    const std::string ending = worker.End();
    if (!pool_.isolated()) {
      return absl::UnavailableError("the worker was lost at " + ToString(batch.cases[blamed]));
    }
    answered = miscounted && count > 1 ? 0 : blamed + 1;
    if (absl::IsDeadlineExceeded(line.status())) {
      outcomes[blamed].SetStatus(Outcome::kTimedOut);
    } else {
      outcomes[blamed].SetStatus(Outcome::kCrashed,
                                 line.ok() ? "the worker's reply is garbled" : ending);
    }
    return absl::OkStatus();
  }

  const SideInfo info_;
  const WorkerOptions& options_;
  WorkerPool& pool_;
  Side* twin_;
};

class WorkerSubject : public Subject {
 public:
  WorkerSubject(const WorkerOptions& options, std::unique_ptr<WorkerPool> pool)
      : options_(options), pool_(std::move(pool)) {}

  std::string name() const override { return pool_->greeting().subject; }
  Features features() const override { return pool_->greeting().features; }
  std::string version() const override { return pool_->greeting().version; }
  std::vector<Op> Ufuncs() const override {
    std::vector<Op> ops = pool_->greeting().ufuncs;
    std::ranges::sort(ops, [](const Op& a, const Op& b) { return a.name < b.name; });
    return ops;
  }
  std::vector<std::string> OtherDtypes() const override { return pool_->greeting().dtypes; }
  std::vector<SideName> Sides() const override { return pool_->greeting().sides; }

  absl::StatusOr<std::vector<Op>> FindOps(absl::string_view pattern) override {
    const std::lock_guard lock(mutex_);
    if (overloads_.empty() && pool_->greeting().has_schemas) {
      METAGATE_ASSIGN_OR_RETURN(Reply reply, pool_->AskZygote(EncodeRequest("names")));
      overloads_ = std::move(reply.names);
    }
    std::vector<std::string> names;
    for (const std::string& name : overloads_) {
      // As in a path, a wildcard does not reach into a namespace.
      if (HasNamespace(name) == HasNamespace(pattern) && GlobMatches(pattern, PlainName(name)))
        names.push_back(name);
    }
    if (names.empty()) return std::vector<Op>();
    METAGATE_ASSIGN_OR_RETURN(Reply reply,
                              pool_->AskZygote(EncodeRequest("schemas", {{"names", names}})));
    std::map<Symbol, std::vector<Schema>> schemas;
    for (Schema& schema : reply.schemas) {
      schemas[Symbol(PlainName(schema.name.view()))].push_back(std::move(schema));
    }
    std::vector<Op> ops;
    ops.reserve(schemas.size());
    for (auto& [name, list] : schemas) ops.push_back({.name = name, .schemas = std::move(list)});
    return ops;
  }

  std::vector<std::string> DefaultOps() const override { return pool_->greeting().default_ops; }

  absl::StatusOr<OwnCases> CasesOf(const Op& op) override {
    if (DefaultOps().empty()) return OwnCases();
    OwnCases own;
    const absl::Status status = pool_->UseFresh([&](Worker& worker) -> absl::Status {
      METAGATE_ASSIGN_OR_RETURN(const Reply reply,
                                worker.Ask(EncodeRequest("cases", {{"op", op.name.str()}})));
      own.exact = reply.exact;
      for (const std::string& line : reply.cases) {
        METAGATE_ASSIGN_OR_RETURN(own.cases.emplace_back(), ParseCase(line, features().letters));
      }
      return absl::OkStatus();
    });
    if (status.ok()) return own;
    return absl::UnavailableError(
        absl::StrCat("the worker's cases of ", op.name.view(), ": ", status.message()));
  }

  absl::StatusOr<Side*> OpenSide(absl::string_view name) override {
    const std::lock_guard lock(mutex_);
    return OpenSideLocked(std::string(name));
  }

  std::optional<Reproducer> Reproduce(const Case& call, const SideInfo& meta, const SideInfo& real,
                                      absl::string_view kind) override {
    absl::string_view meta_name = meta.name;
    absl::string_view real_name = real.name;
    const std::string prefix = name() + ":";
    if (!pool_->greeting().has_reproducers || !absl::ConsumePrefix(&meta_name, prefix) ||
        !absl::ConsumePrefix(&real_name, prefix)) {
      return std::nullopt;
    }
    const Symbol target = meta.predicts && !meta.device.empty() ? meta.device : real.device;
    const std::string request =
        EncodeBatch("reproduce",
                    {{"side", std::string(real_name.substr(0, real_name.find('@')))},
                     {"meta", std::string(meta_name.substr(0, meta_name.find('@')))},
                     {"kind", std::string(kind)},
                     {"case", ToString(call)},
                     {"timeout", options_.timeout_seconds},
                     {"imports", options_.imports},
                     {"loads", options_.loads},
                     {"value_dirs", options_.value_dirs}},
                    {.cases = {&call, 1},
                     .target = target.empty() ? CpuDevice() : target,
                     .checks = real.checks});

    std::optional<Reproducer> reproducer;
    const absl::Status status = pool_->UseFresh([&](Worker& worker) -> absl::Status {
      worker.channel().Send(request);
      while (true) {
        METAGATE_ASSIGN_OR_RETURN(const auto line,
                                  worker.channel().Receive(CaseTimeout(options_, *pool_)));
        METAGATE_ASSIGN_OR_RETURN(Reply reply, DecodeReply(line));
        if (!reply.draft) return absl::OkStatus();
        reproducer = {"reproduce.py", *std::move(reply.draft)};
      }
    });
    status.IgnoreError();  // If the case killed the worker, the last draft does the same.
    return reproducer;
  }

  std::pair<std::string, std::string> TryCompiled(const Case& call, const SideInfo& real) override {
    if (!pool_->greeting().has_compiler || !absl::StartsWith(real.name, name() + ":"))
      return Subject::TryCompiled(call, real);
    const std::string request =
        EncodeBatch("compile", {{"side", BareName(real)}, {"value_dirs", options_.value_dirs}},
                    {.cases = {&call, 1}, .target = real.device});
    absl::StatusOr<Reply> reply;
    pool_->UseFresh([&](Worker& worker) { return (reply = worker.Ask(request)).status(); })
        .IgnoreError();
    if (reply.ok()) return {reply->impact, reply->detail};
    return {absl::IsAborted(reply.status()) ? "error" : "", std::string(reply.status().message())};
  }

 private:
  absl::StatusOr<Side*> OpenSideLocked(const std::string& name, bool is_twin = false) {
    if (const auto found = sides_.find(name); found != sides_.end()) return found->second.get();
    SideName side{.device = Symbol(name.substr(0, name.find(':')))};
    std::vector<std::string> known;
    for (const SideName& declared : Sides()) {
      known.push_back(declared.name);
      // Any device can do what the declared ones can.
      if (side.name.empty() && !declared.predicts) side.checks = declared.checks;
      if (declared.name == name) side = declared;
    }
    absl::Status unknown = absl::InvalidArgumentError(UnknownName("side", name, known));
    if (side.name.empty() && !features().devices) return unknown;

    const bool predicts = side.predicts;
    const bool on_host = !side.name.empty() && (predicts || side.device == CpuDevice());
    const std::string request = EncodeRequest("open", {{"side", name}});
    const absl::StatusOr<Reply> reply =
        on_host ? pool_->OpenHostSide(request) : pool_->OpenDevice(request);
    if (absl::IsInvalidArgument(reply.status())) return unknown;
    if (!reply.ok()) return absl::UnavailableError(reply.status().message());
    if (!reply->unavailable.empty()) return absl::UnavailableError(reply->unavailable);

    SideInfo info = {.name = absl::StrCat(this->name(), ":", name),
                     .device = predicts ? Symbol() : side.device,
                     .predicts = predicts,
                     .isolated = pool_->isolated(),
                     .version = version(),
                     .hardware = reply->hardware,
                     .other_data = predicts ? 0 : pool_->greeting().other_data,
                     .checks = side.checks};
    Side* twin = side.twin.empty() || side.twin == name || is_twin
                     ? nullptr
                     : OpenSideLocked(side.twin, true).value_or(nullptr);
    return (sides_[name] = std::make_unique<WorkerSide>(std::move(info), options_, *pool_, twin))
        .get();
  }

  const WorkerOptions& options_;
  const std::unique_ptr<WorkerPool> pool_;
  std::mutex mutex_;  // Guards what follows.
  std::map<std::string, std::unique_ptr<WorkerSide>> sides_;
  std::vector<std::string> overloads_;  // The dispatcher's, once they are needed.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Subject>> OpenWorker(const WorkerOptions& options) {
  METAGATE_ASSIGN_OR_RETURN(std::unique_ptr<WorkerPool> pool, WorkerPool::Open(options));
  return std::make_unique<WorkerSubject>(options, std::move(pool));
}

}  // namespace metagate
