#include "metagate/testing/library_subject.h"

#include <algorithm>
#include <utility>

#include "metagate/check/check.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/testing/cuda_watch.h"
#include "metagate/testing/function_side.h"
#include "metagate/testing/isolation.h"
#include "metagate/testing/setup.h"

namespace metagate::binding {

LibrarySubject::LibrarySubject(const Library& library)
    : library_(library),
      isolated_(library.isolation == Isolation::kAlways ||
                (library.isolation == Isolation::kWhereSafe && !HasOtherThreads())) {}

absl::StatusOr<std::vector<Op>> LibrarySubject::FindOps(absl::string_view pattern) {
  std::vector<Op> ops;
  for (const LibraryOp& op : library_.ops) {
    if (!GlobMatches(pattern, op.name)) continue;
    ops.emplace_back(EngineOp(op)).rule = library_.promotion ? &*library_.promotion : nullptr;
  }
  return ops;
}

const LibraryOp& LibrarySubject::OpNamed(Symbol name) const {
  return *std::ranges::find(library_.ops, name.view(), &LibraryOp::name);
}

std::vector<SideName> LibrarySubject::Sides() const {
  std::vector<SideName> sides = {{.name = "meta", .predicts = true, .by_default = true}};
  for (const RealSide& side : library_.sides)
    sides.push_back({.name = NameHere(side), .by_default = true, .required = side.required});
  return sides;
}

absl::StatusOr<Side*> LibrarySubject::OpenSide(absl::string_view name) {
  if (name == "meta")
    return AddSide({.name = FullSideName(library_, name), .predicts = true}, nullptr);
  for (const RealSide& side : library_.sides) {
    const bool is_dry = NameHere(side) != side.name;
    if (is_dry && absl::EqualsIgnoreCase(name, side.name))
      return Unavailable("this program is linked to the stand-in CUDA runtime");
    if (!is_dry && IsOfCuda(side) && absl::EqualsIgnoreCase(name, side.name + "-dry"))
      return Unavailable("this program is not linked to metagate::dry");
    if (!absl::EqualsIgnoreCase(name, NameHere(side))) continue;
    if (is_dry) METAGATE_RETURN_IF_ERROR(StartDryRuntime(library_.capability));
    // Under isolation not even a probe runs here, since a copy of a process that has begun to use
    // CUDA cannot use it.
    const absl::Status status = !side.probe ? absl::OkStatus()
                                : isolated_ ? ProbeInWorker(side.probe, library_.timeout_seconds)
                                            : side.probe();
    if (!status.ok()) return Unavailable(status.message());
    SideInfo info = {.name = FullSideName(library_, NameHere(side)),
                     .device = Symbol(side.device.empty() ? side.name : side.device)};
    info.observes.values = info.observes.writes = !is_dry;
    info.observes.launches = IsOfCuda(side) && HasCudaRuntime();
    return AddSide(std::move(info), &side);
  }
  return BadInput(UnknownName("side", name, RealSideNames(library_)));
}

Side* LibrarySubject::AddSide(SideInfo info, const RealSide* real) {
  info.isolated = isolated_;
  info.checks = ChecksOfPlainCalls();
  info.version = library_.version;
  Functions functions;
  for (const LibraryOp& op : library_.ops) {
    if (real == nullptr) {
      functions[op.name] = Named(op, op.meta);
    } else if (const auto kernels = op.kernels.find(real->name); kernels != op.kernels.end()) {
      functions[op.name] = Named(op, kernels->second);
    }
  }
  std::unique_ptr<Side> side =
      MakeFunctionSide(std::move(info), std::move(functions), library_.dtypes, library_.strides);
  if (isolated_)
    side =
        Isolate(std::move(side), real != nullptr ? real->probe : nullptr, library_.timeout_seconds);
  return sides_.emplace_back(std::move(side)).get();
}

std::vector<std::string> LibrarySubject::OtherDtypes() const {
  std::vector<std::string> names;
  for (const Dtype dtype : library_.dtypes) {
    if (!IsStandard(dtype)) names.emplace_back(Name(dtype));
  }
  return names;
}

std::vector<std::string> LibrarySubject::Lacks() const {
  std::vector<std::string> names;
  for (const Dtype dtype : kStandardDtypes) {
    if (!Contains(library_.dtypes, dtype)) names.emplace_back(Name(dtype));
  }
  if (!library_.strides) names.emplace_back("strides");
  return names;
}

std::optional<Finding> LibrarySubject::MissingKernel(const LibraryOp& op, const RealSide& side,
                                                     absl::Span<const Expectation> entries) const {
  if (op.kernels.contains(side.name) || op.only_required) return std::nullopt;
  Finding finding = {.op = op.name,
                     .kind = Kind::kMissing,
                     .meta = FullSideName(library_, "meta"),
                     .real = FullSideName(library_, NameHere(side)),
                     .cause = "no kernel",
                     .note = "no kernel is registered for this side",
                     .source = op.site.ToString()};
  for (const Expectation& entry : entries) {
    if (!NamesOp(entry, op.name) || !NamesSides(entry, finding.meta, finding.real) ||
        !NamesVersion(entry, library_.version) || !entry.when.ToString().empty() ||
        !(entry.kind == Kind::kMissing || (!entry.kind && !entry.real.empty())))
      continue;
    finding.status = FindingStatus::kXfail;
    finding.reason = entry.reason;
    finding.location = entry.location;
  }
  return finding;
}

std::string LibrarySubject::Caveat() const {
  if (isolated_ || library_.isolation == Isolation::kNever) return "";
  return "note: this process has other threads, so the ops ran in it, with no isolation\n";
}

}  // namespace metagate::binding
