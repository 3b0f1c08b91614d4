#include "metagate/gate/triage/case_lookup.h"

#include <algorithm>

#include "metagate/core/status.h"
#include "metagate/expectations/symptom.h"

namespace metagate {
namespace {

// It leaves the op's name out, so that ops with one fault have equal pins.
uint32_t PinDigest(const Case& call) {
  const uint64_t hash = FingerprintArguments(call) * (IsInplaceName(call.op.view()) ? 3 : 1);
  return static_cast<uint32_t>(hash ^ hash >> 32);
}

}  // namespace

absl::Status CaseLookup::Gather() {
  const std::vector<const Expectation*>& entries = context_.entries();
  const bool pinning =
      context_.instruments().edits != nullptr ||
      std::ranges::any_of(entries, [](auto* entry) { return !entry->pins.empty(); });
  const bool differing = std::ranges::any_of(run_.pairs, &PairRun::AnyDiffer);
  if (!differing && entries.empty()) return absl::OkStatus();
  METAGATE_RETURN_IF_ERROR(run_.cases.Replay([&](size_t /*index*/, const Case& call) {
    if (differing) finder_.Add(call);
    if (pinning) digests_.push_back(PinDigest(call));
    table_.Add(call);
  }));
  for (const Expectation* entry : entries) covers_[entry] = table_.CoverOf(*entry);
  return absl::OkStatus();
}

CaseSet CaseLookup::ExpectedBy(size_t pair, const Expectation& entry) const {
  const PairRun& sets = run_.pairs[pair];
  CaseSet expected;
  for (const Kind kind : kKinds) {
    if (entry.skip || !NamesKind(entry, kind)) continue;
    const CaseSet failing = sets.differing[kind] & CoverOf(entry);
    if (entry.symptoms.empty()) {
      expected |= failing;
      continue;
    }
    for (const size_t index : failing.Members()) {
      if (ShowsSymptoms(context_.op(), kind, sets.seen.at(index), entry.symptoms))
        expected.Insert(index);
    }
  }
  return expected;
}

std::vector<Region> CaseLookup::Regions(size_t pair, Kind kind, const CaseSet& cases) const {
  if (cases.empty()) return {};
  const CaseSet passing = run_.pairs[pair].Passing(kind);
  if (passing.empty() && (kind == Kind::kMissing || run_.cases.size() == 1))
    return {{.cases = cases}};
  return finder_.Find(cases, passing, passing - run_.pairs[pair].both_ok);
}

Region CaseLookup::OneRegion(size_t pair, Kind kind, const CaseSet& cases) const {
  constexpr size_t kMostAlternatives = 2;
  const std::vector<Region> regions = Regions(pair, kind, cases);
  const CaseSet passing = run_.pairs[pair].Passing(kind);
  Region region{regions[0].when, cases};
  for (size_t i = 1; i < regions.size(); ++i) region.when = region.when.Or(regions[i].when);
  if (regions.size() > kMostAlternatives) region.when = finder_.Bound(cases, passing);
  region.passing_inside = finder_.Where(region.when).CountCommon(passing);
  return region;
}

Pins CaseLookup::PinsOf(size_t pair, const CaseSet& cover, const CaseSet& failing) const {
  Pins pins;
  for (const SampledPart& sampled : run_.cases.parts()) {
    const CaseSet inside = cover & sampled.members;
    // A recording that lacks some of the cases cannot say whether they fail.
    if (sampled.origin == Part::kRandom || sampled.origin == Part::kWitness ||
        sampled.origin == Part::kCheck || inside.empty() ||
        inside.CountCommon(run_.pairs[pair].unrecorded) > 0)
      continue;
    Pin& pin = pins[sampled.name];
    const CaseSet pinned = inside & failing;
    for (size_t index = 0; index < digests_.size(); ++index) {
      if (!pinned.Contains(index)) continue;
      ++pin.count;
      pin.digest += digests_[index];
    }
  }
  return pins;
}

}  // namespace metagate
