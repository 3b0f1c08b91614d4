
#include <algorithm>
#include <map>
#include <utility>

#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/samples/vary/bound_call.h"
#include "metagate/testing/function_side.h"
#include "metagate/testing/setup.h"

namespace metagate::binding {
namespace {

std::vector<Dtype> OwnDtypes(const Library& library) {
  std::vector<Dtype> dtypes = library.dtypes;
  std::erase_if(dtypes, IsStandard);
  return dtypes;
}

void AddPairs(vary::BoundCall call, vary::Slot a, vary::Slot b, const std::vector<Dtype>& dtypes,
              std::vector<Case>& cases) {
  for (const Dtype first : dtypes) {
    for (const Dtype second : dtypes) {
      vary::Retype(*TensorAt(call, a), first);
      vary::Retype(*TensorAt(call, b), second);
      cases.push_back(ToCase(call));
    }
  }
}

// For an op that is no ufunc.
absl::StatusOr<Part> MixedDtypesOfExamples(const Library& library, const LibraryOp& op) {
  METAGATE_ASSIGN_OR_RETURN(const std::vector<Case> examples, ParseExamples(op));
  const Op engine = EngineOp(op);
  std::vector<Case> cases;
  for (const Case& example : examples) {
    const vary::BoundCall call = vary::Bind(engine, example);
    std::vector<vary::Slot> slots = vary::MainSlots(call);
    std::erase_if(slots, [&](vary::Slot slot) {
      return !op.mixed->empty() && !Contains(*op.mixed, call.parameter(slot.parameter).name.view());
    });
    for (size_t j = 0; j < slots.size(); ++j) {
      for (size_t i = 0; i < j; ++i) AddPairs(call, slots[i], slots[j], library.dtypes, cases);
    }
  }
  if (cases.empty())
    return ErrorAt(op.site.ToString(), "MixedDtypes needs two tensors of an example");
  return MakePart("mixed-dtype", Part::kFixed, std::move(cases));
}

absl::StatusOr<std::vector<Part>> FixedParts(const Library& library, const LibraryOp& op,
                                             std::vector<std::string> suites,
                                             SuiteOptions options) {
  if (!op.ufunc) {
    if (!Contains(suites, "mixed-dtype")) return std::vector<Part>();
    METAGATE_ASSIGN_OR_RETURN(Part mixed, MixedDtypesOfExamples(library, op));
    return std::vector{std::move(mixed)};
  }
  // Each of these two is small, and joins its kin.
  if (Contains(suites, "layout")) suites.emplace_back("overlap");
  if (Contains(suites, "mixed-dtype")) suites.emplace_back("other-dtypes");
  options.other_dtypes = OwnDtypes(library);
  METAGATE_ASSIGN_OR_RETURN(const Sampler sampler, SuiteSampler(suites, options));
  const auto no_probe = [](absl::Span<const Case>) { return std::vector<Outcome>(); };
  METAGATE_ASSIGN_OR_RETURN(std::vector<Part> parts, sampler(EngineOp(op), no_probe));
  for (Part& part : parts) {
    part.emit = [emit = std::move(part.emit), &library](CaseSink sink) {
      return emit([&](const Case& call, absl::Span<const Symbol> traits) {
        if (IsWithin(call, library.dtypes, library.strides)) sink(call, traits);
      });
    };
  }
  return parts;
}

absl::StatusOr<Sampler> SamplerOf(const Library& library, const LibraryOp& op,
                                  std::vector<std::string> suites, const SuiteOptions& options,
                                  const VariationOptions& variations) {
  if (op.only_required) {
    return [](const Op& /*op*/, Probe /*probe*/) {
      return absl::NotFoundError(
          "the library has this op, and the gate has not; add it by AddOp or AddUfunc");
    };
  }
  const std::vector<std::string> own = SuitesOf(op);
  std::erase_if(suites, [&](const std::string& suite) { return !Contains(own, suite); });
  std::vector<Case> examples;
  if (std::erase(suites, kExamplesSuite) > 0) {
    METAGATE_ASSIGN_OR_RETURN(examples, ParseExamples(op));
  }
  for (const Case& example : examples) {
    if (!IsWithin(example, library.dtypes, library.strides))
      return ErrorAt(op.site.ToString(),
                     "an example has a dtype or strides that the library says it lacks");
  }
  METAGATE_ASSIGN_OR_RETURN(const std::vector<Part> fixed,
                            FixedParts(library, op, suites, options));
  return [=](const Op& engine, Probe probe) -> absl::StatusOr<std::vector<Part>> {
    if (examples.empty()) return fixed;
    METAGATE_ASSIGN_OR_RETURN(std::vector<Part> parts,
                              VaryExamples(engine, examples, variations, probe));
    parts.insert(parts.begin(), fixed.begin(), fixed.end());
    return parts;
  };
}

}  // namespace

absl::Status AddCases(const Library& library, const std::vector<std::string>& suites,
                      const SuiteOptions& options, int budget, RunOptions& run) {
  run.plan.variations = {
      .budget = budget, .other_dtypes = OwnDtypes(library), .strides = library.strides};
  std::map<Symbol, Sampler> samplers;
  for (const Op& op : run.plan.ops) {
    const LibraryOp& own = *std::ranges::find(library.ops, op.name.view(), &LibraryOp::name);
    METAGATE_ASSIGN_OR_RETURN(samplers[op.name],
                              SamplerOf(library, own, suites, options, run.plan.variations));
  }
  run.plan.sampler = [samplers = std::move(samplers)](const Op& op, Probe probe) {
    return samplers.at(op.name)(op, probe);
  };
  run.plan.known.selection.suites = suites;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Case>> FixedCases(const Library& library, const LibraryOp& op,
                                             const std::vector<std::string>& suites,
                                             const SuiteOptions& options) {
  METAGATE_ASSIGN_OR_RETURN(const std::vector<Part> parts,
                            FixedParts(library, op, suites, options));
  std::vector<Case> cases;
  for (const Part& part : parts) {
    METAGATE_RETURN_IF_ERROR(part.emit(
        [&](const Case& call, absl::Span<const Symbol> /*traits*/) { cases.push_back(call); }));
  }
  return cases;
}

}  // namespace metagate::binding
