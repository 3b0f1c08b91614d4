#include "metagate/testing/library_subject.h"

#include <algorithm>
#include <map>
#include <utility>

#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/samples/suites.h"
#include "metagate/samples/variations.h"
#include "metagate/testing/function_side.h"
#include "metagate/testing/isolation.h"
#include "metagate/testing/schema.h"
#include "metagate/testing/setup.h"

namespace metagate::binding {
namespace {

absl::StatusOr<Sampler> SamplerOf(const LibraryOp& op, std::vector<std::string> suites,
                                  const SuiteOptions& options) {
  const std::vector<std::string> own = SuitesOf(op);
  std::erase_if(suites, [&](const std::string& suite) { return !Contains(own, suite); });
  std::vector<Case> examples;
  if (std::erase(suites, kExamplesSuite) > 0) {
    METAGATE_ASSIGN_OR_RETURN(examples, ParseExamples(op));
  }
  // `overlap` is a handful of layouts, and joins that suite.
  if (Contains(suites, "layout")) suites.emplace_back("overlap");
  METAGATE_ASSIGN_OR_RETURN(const Sampler fixed, SuiteSampler(suites, options));
  return [fixed, examples](const Op& engine, Probe probe) -> absl::StatusOr<std::vector<Part>> {
    METAGATE_ASSIGN_OR_RETURN(std::vector<Part> parts, fixed(engine, probe));
    if (examples.empty()) return parts;
    METAGATE_ASSIGN_OR_RETURN(const auto varied, VaryExamples(engine, examples, {}, probe));
    parts.insert(parts.end(), varied.begin(), varied.end());
    return parts;
  };
}

}  // namespace

LibrarySubject::LibrarySubject(const Library& library)
    : library_(library),
      isolated_(library.isolation == Isolation::kAlways ||
                (library.isolation == Isolation::kWhereSafe && !HasOtherThreads())) {}

absl::StatusOr<std::vector<Op>> LibrarySubject::FindOps(absl::string_view pattern) {
  std::vector<Op> ops;
  for (const LibraryOp& op : library_.ops) {
    if (GlobMatches(pattern, op.name)) ops.push_back(EngineOp(op));
  }
  return ops;
}

const LibraryOp& LibrarySubject::OpNamed(Symbol name) const {
  return *std::ranges::find(library_.ops, name.view(), &LibraryOp::name);
}

std::vector<SideName> LibrarySubject::Sides() const {
  std::vector<SideName> sides = {{.name = "meta", .predicts = true, .by_default = true}};
  for (const RealSide& side : library_.sides)
    sides.push_back({.name = side.name, .by_default = true, .required = side.required});
  return sides;
}

absl::StatusOr<Side*> LibrarySubject::OpenSide(absl::string_view name) {
  if (name == "meta")
    return AddSide({.name = FullSideName(library_, name), .predicts = true}, nullptr);
  for (const RealSide& side : library_.sides) {
    if (!absl::EqualsIgnoreCase(name, side.name)) continue;
    // Under isolation not even a probe runs here, since a copy of a process that has begun to use
    // CUDA cannot use it.
    const absl::Status status = !side.probe ? absl::OkStatus()
                                : isolated_ ? ProbeInWorker(side.probe, library_.timeout_seconds)
                                            : side.probe();
    if (!status.ok()) return absl::UnavailableError(status.message());
    return AddSide({.name = FullSideName(library_, side.name),
                    .device = Symbol(side.device.empty() ? side.name : side.device)},
                   &side);
  }
  return absl::InvalidArgumentError(UnknownName("side", name, RealSideNames(library_)));
}

Side* LibrarySubject::AddSide(SideInfo info, const RealSide* real) {
  info.isolated = isolated_;
  info.checks = Bit(Check::kSchema);
  info.version = library_.version;
  Functions functions;
  for (const LibraryOp& op : library_.ops) {
    if (real == nullptr) {
      functions[op.name] = Named(op, op.meta);
    } else if (const auto kernels = op.kernels.find(real->name); kernels != op.kernels.end()) {
      functions[op.name] = Named(op, kernels->second);
    }
  }
  std::unique_ptr<Side> side = MakeFunctionSide(std::move(info), std::move(functions));
  if (isolated_)
    side =
        Isolate(std::move(side), real != nullptr ? real->probe : nullptr, library_.timeout_seconds);
  return sides_.emplace_back(std::move(side)).get();
}

absl::Status LibrarySubject::AddCases(const std::vector<std::string>& suites,
                                      RunOptions& run) const {
  const SuiteOptions options = {
      .seed = library_.seed, .mixed_devices = std::ranges::any_of(run.plan.real, IsOnAccelerator)};
  std::map<Symbol, Sampler> samplers;
  for (const Op& op : run.plan.ops) {
    METAGATE_ASSIGN_OR_RETURN(samplers[op.name], SamplerOf(OpNamed(op.name), suites, options));
  }
  run.plan.sampler = [samplers = std::move(samplers)](const Op& op, Probe probe) {
    return samplers.at(op.name)(op, probe);
  };
  // The others ask for a compiler or a gradient, or for data that no adapter is given.
  run.plan.checks_off = kAllChecks & ~(Bit(Check::kSchema) | Bit(Check::kEdges));
  run.plan.jobs = 1;
  run.plan.known.selection = {.subject = name(), .suites = suites, .seed = library_.seed};
  run.policy = {.exact_strides = library_.exact_strides, .subject_version = version()};
  for (const Kind kind : library_.fail_on) run.policy.fail_on |= Bit(kind);
  return absl::OkStatus();
}

std::string LibrarySubject::Caveat() const {
  if (isolated_ || library_.isolation == Isolation::kNever) return "";
  return "note: this process has other threads, so the ops ran in it, with no isolation\n";
}

}  // namespace metagate::binding
