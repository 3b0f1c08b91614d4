#include "metagate/gate/update/probing.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/gate/steps.h"
#include "metagate/samples/variations.h"

namespace metagate {
namespace {

constexpr int kProbeRounds = 2;
constexpr int kProbesOfARound = 200;  // For all kinds together.
constexpr size_t kProbeSeeds = 24;

absl::Status RunVariations(OpContext& context, const CaseSet& seeds, int budget, OpRun& run) {
  if (seeds.empty()) return absl::OkStatus();
  VariationOptions options = context.plan().variations;
  options.budget = budget;
  METAGATE_ASSIGN_OR_RETURN(std::vector<Case> examples, run.cases.Collect(seeds));
  // A fault that shows only under a check is probed under it, and less, as that is slow.
  const std::vector<Setting> with = std::ranges::min(examples, {}, ChecksOf).with;
  const auto is_slow = [](const Setting& setting) {
    return SpecOf(setting.check).slow || setting.value.As<List>() != nullptr;
  };
  if (std::ranges::any_of(with, is_slow)) return absl::OkStatus();
  if (!with.empty()) options.budget /= 4;
  for (Case& example : examples) example.with.clear();
  METAGATE_ASSIGN_OR_RETURN(
      std::vector<Part> parts,
      VaryExamples(context.op(), examples, options,
                   [&](absl::Span<const Case> cases) { return context.Probe(cases); }));
  const size_t start = run.cases.size();
  METAGATE_RETURN_IF_ERROR(ExtendRun(context, std::move(parts), run));
  if (with.empty()) return absl::OkStatus();
  CaseSet valid;
  for (const PairRun& sets : run.pairs) valid |= sets.real_ok - sets.differing[Kind::kRejects];
  METAGATE_ASSIGN_OR_RETURN(examples, run.cases.Collect(valid - CaseSet::FirstOf(start)));
  for (Case& call : examples) call.with = with;
  return ExtendRun(context, {MakePart("probes", Part::kCheck, std::move(examples))}, run);
}

// The valid cases from `start` on that show the request's fault.
CaseSet FailuresSince(size_t start, const OpContext& context, const OpRun& run,
                      const EntryRequest& request) {
  const PairRun& sets = run.pairs[request.pair];
  CaseSet failures;
  for (const size_t index :
       ((sets.differing[request.kind] & sets.real_ok) - CaseSet::FirstOf(start)).Members()) {
    const auto expects = [&](const Expectation* entry) {
      return Expects(*entry, context.op(), request.kind, sets.seen.at(index));
    };
    if (std::ranges::none_of(request.kept, expects)) failures.Insert(index);
  }
  return failures;
}

}  // namespace

absl::StatusOr<Probing> ProbeFailures(OpContext& context, const OpRun& run,
                                      absl::Span<const EntryRequest> requests) {
  Probing probing{run};
  if (!run.cases.Has(Part::kExample)) return probing;
  // More cases would teach nothing of what is missing, and each that hangs costs a whole timeout.
  const auto pointless = [&](const EntryRequest& request) {
    return request.kind == Kind::kMissing || request.kind == Kind::kNoBackward ||
           (request.kind == Kind::kCrash &&
            std::ranges::any_of(run.pairs[request.pair].seen, [](const auto& seen) {
              return seen.second.predicted.status == Outcome::kTimedOut ||
                     seen.second.real.status == Outcome::kTimedOut;
            }));
  };
  if (std::ranges::all_of(requests, pointless)) return probing;

  OpRun& all = probing.run;
  if (std::ranges::any_of(run.cases.parts(), [](const auto& s) { return s.reduced; })) {
    context.Announce("running the default budget, for --update");
    METAGATE_RETURN_IF_ERROR(
        RunVariations(context, run.cases.Of(Part::kExample), VariationOptions().budget, all));
    METAGATE_RETURN_IF_ERROR(SetAsideInvalidCalls(context, all));
    METAGATE_RETURN_IF_ERROR(RunChecks(context, all));
  }
  size_t start = 0;
  for (int round = 0; round < kProbeRounds; ++round) {
    std::map<Kind, CaseSet> failures;
    for (const EntryRequest& request : requests) {
      if (!pointless(request))
        failures[request.kind] |= FailuresSince(start, context, all, request);
    }
    start = all.cases.size();
    context.Announce(absl::StrCat("probing its failures, round ", round + 1, " of ", kProbeRounds,
                                  ", after ", Counted(start, "case")));
    for (auto& [kind, cases] : failures) {
      if (!cases.IsIn(all.unusual)) cases -= all.unusual;
      METAGATE_RETURN_IF_ERROR(RunVariations(context, cases.Spread(kProbeSeeds),
                                             kProbesOfARound / std::ssize(failures), all));
    }
    METAGATE_RETURN_IF_ERROR(SetAsideInvalidCalls(context, all));
  }
  probing.held_out = CaseSet::FirstOf(all.cases.size()) - CaseSet::FirstOf(start);
  return probing;
}

}  // namespace metagate
