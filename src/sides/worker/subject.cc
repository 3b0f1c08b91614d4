#include "metagate/sides/worker/subject.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/sides/worker/side.h"

namespace metagate {
namespace {

// Empty if the worker has none.
std::string FallbackOf(const WorkerPool& pool) {
  const std::vector<SideName>& sides = pool.greeting().sides;
  const auto found = std::ranges::find_if(sides, &SideName::fallback);
  return found == sides.end() ? "" : found->name;
}

// A pool whose workers have the user's ops.
absl::StatusOr<std::unique_ptr<WorkerPool>> OpenPool(const WorkerOptions& options,
                                                     const std::string& side) {
  METAGATE_ASSIGN_OR_RETURN(std::unique_ptr<WorkerPool> pool, WorkerPool::Open(options, side));
  absl::Status loaded = pool->Load();
  if (loaded.ok()) return pool;
  // A library for a GPU may not even be imported without one.
  const std::string fallback = FallbackOf(*pool);
  if (!side.empty() || !options.falls_back || fallback.empty()) return loaded;
  const auto reply = pool->AskZygote(EncodeRequest("open", {{"side", fallback}}));
  if (!reply.ok() || !reply->own_worker) return loaded;
  absl::StatusOr<std::unique_ptr<WorkerPool>> other = OpenPool(options, fallback);
  if (other.ok() || other.status().message() == loaded.message()) return other;
  return absl::Status(loaded.code(), absl::StrCat(loaded.message(), "\nand for ", fallback, ": ",
                                                  other.status().message()));
}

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
    std::map<Symbol, std::vector<Schema>> schemas;
    METAGATE_RETURN_IF_ERROR(AddSchemas(*pool_, pattern, schemas));
    // A library may register some of its ops, or all, only where it sees their device.
    const bool has_users_code = !options_.imports.empty() || !options_.loads.empty();
    const bool may_lack = schemas.empty() || (IsGlob(pattern) && names_[pool_.get()].partial);
    const std::string fallback = FallbackOf(*pool_);
    if (may_lack && has_users_code && options_.falls_back && HasNamespace(pattern) &&
        !fallback.empty() && OpenSideIn(*pool_, fallback).ok() && own_pools_.contains(fallback))
      METAGATE_RETURN_IF_ERROR(AddSchemas(*own_pools_[fallback], pattern, schemas));
    std::vector<Op> ops;
    ops.reserve(schemas.size());
    for (auto& [name, list] : schemas) ops.push_back({.name = name, .schemas = std::move(list)});
    return ops;
  }

  std::vector<std::string> NamesOfOps(absl::string_view pattern) override {
    const std::lock_guard lock(mutex_);
    std::set<std::string> found;
    for (const auto& [pool, reply] : names_) {
      for (const std::string& name : reply.names) {
        if (GlobMatches(pattern, PlainName(name))) found.emplace(PlainName(name));
      }
    }
    return std::vector(found.begin(), found.end());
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
    return Unavailable("the worker's cases of ", op.name.view(), ": ", status.message());
  }

  absl::StatusOr<Side*> OpenSide(absl::string_view name) override {
    const std::lock_guard lock(mutex_);
    return OpenSideIn(*pool_, std::string(name));
  }

  std::optional<Reproducer> Reproduce(const Case& call, const SideInfo& meta, const SideInfo& real,
                                      absl::string_view kind) override {
    WorkerSide* side = OwnSide(real);
    if (side == nullptr || OwnSide(meta) == nullptr) return std::nullopt;
    const Symbol target = meta.predicts && !meta.device.empty() ? meta.device : real.device;
    return side->Reproduce(call, BareName(meta), target.empty() ? CpuDevice() : target, kind);
  }

  std::pair<std::string, std::string> TryCompiled(const Case& call, const SideInfo& real) override {
    WorkerSide* side = pool_->greeting().has_compiler ? OwnSide(real) : nullptr;
    return side != nullptr ? side->TryCompiled(call) : Subject::TryCompiled(call, real);
  }

 private:
  // "fake" of "SUBJECT:fake@cuda".
  static std::string BareName(const SideInfo& side) {
    const std::string name = side.name.substr(side.name.find(':') + 1);
    return name.substr(0, name.find('@'));
  }

  // Null for another subject's side.
  WorkerSide* OwnSide(const SideInfo& side) {
    if (!absl::StartsWith(side.name, name() + ":")) return nullptr;
    const std::lock_guard lock(mutex_);
    return OpenSideIn(*pool_, BareName(side)).value_or(nullptr);
  }

  // The methods below need the mutex held.

  absl::Status AddSchemas(WorkerPool& pool, absl::string_view pattern,
                          std::map<Symbol, std::vector<Schema>>& schemas) {
    if (!names_.contains(&pool) && pool.greeting().has_schemas) {
      METAGATE_ASSIGN_OR_RETURN(names_[&pool], pool.AskZygote(EncodeRequest("names")));
    }
    std::vector<std::string> names;
    for (const std::string& name : names_[&pool].names) {
      // As in a path, a wildcard does not reach into a namespace.
      if (HasNamespace(name) == HasNamespace(pattern) && GlobMatches(pattern, PlainName(name)))
        names.push_back(name);
    }
    if (names.empty()) return absl::OkStatus();
    METAGATE_ASSIGN_OR_RETURN(Reply reply,
                              pool.AskZygote(EncodeRequest("schemas", {{"names", names}})));
    for (Schema& schema : reply.schemas) {
      std::vector<Schema>& known = schemas[Symbol(PlainName(schema.name.view()))];
      if (std::ranges::count(known, schema.name, &Schema::name) == 0)
        known.push_back(std::move(schema));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<WorkerSide*> OpenSideIn(WorkerPool& pool, const std::string& name,
                                         bool is_device_aware = false) {
    const std::pair key(&pool, name);
    if (!opened_.contains(key)) opened_.emplace(key, MakeSide(pool, name, is_device_aware));
    return opened_.at(key);
  }

  absl::StatusOr<WorkerSide*> MakeSide(WorkerPool& pool, const std::string& name,
                                       bool is_device_aware) {
    SideName side{.device = Symbol(name.substr(0, name.find(':')))};
    std::vector<std::string> known;
    for (const SideName& declared : Sides()) {
      known.push_back(declared.name);
      // Any device can do what the declared ones can.
      if (side.name.empty() && !declared.predicts && !declared.fallback) {
        side.checks = declared.checks;
        if (declared.device == side.device) side.observes = declared.observes;
      }
      if (declared.name == name) side = declared;
    }
    absl::Status unknown = BadInput(UnknownName("side", name, known));
    if (side.name.empty() && !features().devices) return unknown;

    const bool predicts = side.predicts;
    const bool on_host =
        !side.name.empty() && (predicts || side.device == CpuDevice() || !side.observes.values);
    const std::string request = EncodeRequest("open", {{"side", name}});
    const absl::StatusOr<Reply> reply =
        on_host ? pool.OpenHostSide(request) : pool.OpenDevice(request);
    if (absl::IsInvalidArgument(reply.status())) return unknown;
    if (!reply.ok()) return Unavailable(reply.status().message());
    if (!reply->unavailable.empty()) return Unavailable(reply->unavailable);
    if (reply->own_worker && &pool == pool_.get()) {
      absl::StatusOr<std::unique_ptr<WorkerPool>> own = OpenPool(options_, name);
      if (!own.ok()) return Unavailable(own.status().message());
      return OpenSideIn(*(own_pools_[name] = *std::move(own)), name);
    }

    SideInfo info = {.name = absl::StrCat(this->name(), ":", name),
                     .device = predicts ? Symbol() : side.device,
                     .predicts = predicts,
                     .isolated = pool.isolated(),
                     .version = version(),
                     .hardware = reply->hardware,
                     .other_data = predicts ? 0 : pool.greeting().other_data,
                     .checks = side.checks,
                     .observes = side.observes,
                     .most_jobs = reply->most_jobs};
    Side* device_aware = side.device_aware.empty() || side.device_aware == name || is_device_aware
                             ? nullptr
                             : OpenSideIn(pool, side.device_aware, true).value_or(nullptr);
    const auto beside = [this, &pool](Side* meta) -> Side* {
      const std::lock_guard lock(mutex_);
      const auto is_it = [&](const auto& own) { return own.get() == meta; };
      if (!meta->info().predicts || std::ranges::none_of(sides_, is_it)) return meta;
      const absl::StatusOr<WorkerSide*> here = OpenSideIn(pool, BareName(meta->info()));
      return here.ok() ? *here : meta;
    };
    return sides_
        .emplace_back(
            std::make_unique<WorkerSide>(std::move(info), options_, pool, device_aware, beside))
        .get();
  }

  const WorkerOptions& options_;
  const std::unique_ptr<WorkerPool> pool_;
  std::mutex mutex_;                                              // Guards what follows.
  std::map<std::string, std::unique_ptr<WorkerPool>> own_pools_;  // By the side that asked for it.
  std::vector<std::unique_ptr<WorkerSide>> sides_;
  std::map<std::pair<WorkerPool*, std::string>, absl::StatusOr<WorkerSide*>> opened_;
  std::map<WorkerPool*, Reply> names_;  // The replies to `names`, once they are needed.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Subject>> OpenWorker(const WorkerOptions& options) {
  METAGATE_ASSIGN_OR_RETURN(std::unique_ptr<WorkerPool> pool, OpenPool(options, options.side));
  return std::make_unique<WorkerSubject>(options, std::move(pool));
}

}  // namespace metagate
