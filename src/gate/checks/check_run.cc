#include "metagate/gate/checks/check_run.h"

#include <algorithm>

#include "metagate/core/status.h"
#include "metagate/gate/checks/telling.h"

namespace metagate {

absl::Status CheckRun::Start() {
  constexpr size_t kMostExamples = 256;
  constexpr size_t kMostOthers = 2048;
  CaseSet usable;
  CaseSet doubtful = run.cases.Of(Part::kWitness);
  for (size_t pair = 0; pair < run.pairs.size(); ++pair) {
    const PairRun& sets = run.pairs[pair];
    doubtful |= sets.under_checks | sets.Differing(Kind::kLaunch);
    if (!Has(context.sides().ChecksOfPair(pair, /*with_recordings=*/false), check_)) continue;
    const bool needs_meta = !Has(kKernelChecks | Bit(Check::kEdges), check_);
    usable |= needs_meta ? sets.both_ok : sets.real_ok - sets.Differing(Kind::kRejects);
  }
  // Only the values of the other checks' cases are worth a look of their own.
  if (check_ != Check::kValues) doubtful |= run.cases.Of(Part::kCheck);
  usable -= doubtful;
  const CaseSet own = run.cases.Of(Part::kExample) | run.cases.Of(Part::kListed);
  METAGATE_ASSIGN_OR_RETURN(examples, run.cases.Collect((usable & own).Spread(kMostExamples)));
  METAGATE_ASSIGN_OR_RETURN(valid, run.cases.Collect((usable - own).Spread(kMostOthers)));
  valid.insert(valid.begin(), examples.begin(), examples.end());
  return absl::OkStatus();
}

absl::Status CheckRun::Run(std::vector<Case> cases) {
  if (cases.empty()) return absl::OkStatus();
  return ExtendRun(context, {MakePart(std::string(Name(check_)), Part::kCheck, std::move(cases))},
                   run);
}

absl::Status CheckRun::RunTelling(absl::Span<const Case> cases, int aspects, size_t most,
                                  const Value& setting) {
  constexpr size_t kMoreIfFailing = 6;
  for (const size_t count : {most, kMoreIfFailing * most}) {
    std::vector<Case> telling = TellingCases(cases, aspects, count);
    for (Case& call : telling) call = With(std::move(call), check_, setting);
    METAGATE_RETURN_IF_ERROR(Run(std::move(telling)));
    CaseSet failing;
    for (const PairRun& sets : run.pairs) {
      for (int kind = 0; kind < kKindCount; ++kind)
        failing |= sets.differing[kind] - sets.warning[kind];
    }
    if (failing.CountCommon(Own()) == 0) break;
  }
  return absl::OkStatus();
}

bool CheckRun::Shows(Kind kind, const CaseSet& cases) const {
  return std::ranges::any_of(
      run.pairs, [&](const PairRun& sets) { return sets.Differing(kind).CountCommon(cases) > 0; });
}

CaseSet CheckRun::Own() const {
  return CaseSet::FirstOf(run.cases.size()) - CaseSet::FirstOf(start_);
}

std::string CheckRun::WhyNoCase() const {
  if (valid.empty()) return "not run: no case was valid on both sides";
  const auto silent = run.why_silent.lower_bound(start_);
  return silent == run.why_silent.end() ? "" : "not run: " + silent->second;
}

bool CheckRun::MayVary() const {
  return run.cases.Has(Part::kExample) && context.options().variations.budget > 0;
}

}  // namespace metagate
