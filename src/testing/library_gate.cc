#include "metagate/testing/library_gate.h"

#include <algorithm>
#include <map>
#include <utility>

#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/samples/suites.h"
#include "metagate/samples/variations.h"
#include "metagate/testing/fork.h"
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

LibraryGate::LibraryGate(const Library& library, std::vector<const LibraryOp*> ops)
    : library_(library),
      ops_(std::move(ops)),
      isolated_(library.isolation == Isolation::kAlways ||
                (library.isolation == Isolation::kWhereSafe && !HasOtherThreads())) {}

// Under isolation not even a probe runs here, since a copy of a process that has begun to use CUDA
// cannot use it.
absl::Status LibraryGate::Probe(const RealSide& side) const {
  if (!side.probe) return absl::OkStatus();
  return isolated_ ? ProbeInWorker(side.probe, library_.timeout_seconds) : side.probe();
}

std::unique_ptr<Side> LibraryGate::MetaSide() const {
  return MakeSide({.name = FullSideName(library_, "meta"), .predicts = true}, nullptr);
}

std::unique_ptr<Side> LibraryGate::KernelSide(const RealSide& side) const {
  return MakeSide({.name = FullSideName(library_, side.name),
                   .device = Symbol(side.device.empty() ? side.name : side.device)},
                  &side);
}

std::unique_ptr<Side> LibraryGate::MakeSide(SideInfo info, const RealSide* real) const {
  info.isolated = isolated_;
  info.checks = Bit(Check::kSchema);
  info.version = library_.version;
  Functions functions;
  for (const LibraryOp* op : ops_) {
    if (real == nullptr) {
      functions[op->name] = Named(*op, op->meta);
    } else if (const auto kernels = op->kernels.find(real->name); kernels != op->kernels.end()) {
      functions[op->name] = Named(*op, kernels->second);
    }
  }
  std::unique_ptr<Side> side = MakeFunctionSide(std::move(info), std::move(functions));
  if (!isolated_) return side;
  return Isolate(std::move(side), real != nullptr ? real->probe : nullptr,
                 library_.timeout_seconds);
}

absl::StatusOr<RunOptions> LibraryGate::Options(const std::vector<std::string>& suites, Side& meta,
                                                std::vector<Side*> real) const {
  const bool mixed_devices = std::ranges::any_of(
      real, [](const Side* side) { return side->info().device != CpuDevice(); });
  RunOptions options = {.meta = {&meta},
                        .real = std::move(real),
                        .exact_strides = library_.exact_strides,
                        .subject_version = library_.version};
  // The others ask for a compiler or a gradient, or for data that no adapter is given.
  options.checks_off = kAllChecks & ~(Bit(Check::kSchema) | Bit(Check::kEdges));
  for (const Kind kind : library_.fail_on) options.fail_on |= Bit(kind);
  std::map<Symbol, Sampler> samplers;
  for (const LibraryOp* op : ops_) {
    METAGATE_ASSIGN_OR_RETURN(
        samplers[Symbol(op->name)],
        SamplerOf(*op, suites, {.seed = library_.seed, .mixed_devices = mixed_devices}));
    options.ops.push_back(EngineOp(*op));
  }
  options.sampler = [samplers = std::move(samplers)](const Op& op, metagate::Probe probe) {
    return samplers.at(op.name)(op, probe);
  };
  return options;
}

absl::StatusOr<Result> LibraryGate::Run(const RunOptions& options,
                                        std::vector<std::string> suites) const {
  METAGATE_ASSIGN_OR_RETURN(Result result, RunGate(options));
  result.selection.subject = library_.name;
  result.selection.suites = std::move(suites);
  result.selection.seed = library_.seed;
  return result;
}

std::string LibraryGate::Caveat() const {
  if (isolated_ || library_.isolation == Isolation::kNever) return "";
  return "note: this process has other threads, so the ops ran in it, with no isolation\n";
}

}  // namespace metagate::binding
