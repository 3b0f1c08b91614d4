#include "metagate/check/evidence.h"

#include <algorithm>

namespace metagate {
namespace {

// It leaves the op's name out, so that ops with one fault have equal pins.
uint32_t PinDigest(const Case& call) {
  const uint64_t hash = FingerprintArguments(call) * (IsInplaceName(call.op.view()) ? 3 : 1);
  return static_cast<uint32_t>(hash ^ hash >> 32);
}

}  // namespace

absl::Status Evidence::Gather() {
  bool pinning = context_.options().edits != nullptr;
  bool differing = false;
  for (size_t pair = 0; pair < survey_.pairs.size(); ++pair) {
    differing |= survey_.pairs[pair].AnyDiffer();
    for (const Expectation* entry : context_.EntriesOf(pair)) {
      CaseSet& cover = covers_[entry];
      if (!entry->skip) cover.Insert(survey_.cases.size());  // The op itself, for `missing`.
      pinning |= !entry->pins.empty();
    }
  }
  if (!differing && covers_.empty()) return absl::OkStatus();
  return survey_.cases.Replay([&](size_t index, const Case& call) {
    if (differing) finder_.Add(call);
    if (pinning) digests_.push_back(PinDigest(call));
    for (auto& [entry, cover] : covers_) {
      if (Covers(*entry, context_.op(), call)) cover.Insert(index);
    }
  });
}

std::vector<Cause> Evidence::Causes(size_t pair, Kind kind, const CaseSet& cases) const {
  if (cases.empty()) return {};
  const CaseSet passing = survey_.pairs[pair].Passing(kind);
  if (passing.empty() && (kind == Kind::kMissing || survey_.cases.size() == 1))
    return {{.cases = cases}};
  return finder_.Find(cases, passing, passing - survey_.pairs[pair].both_ok);
}

Pins Evidence::PinsOf(size_t pair, const CaseSet& cover, const CaseSet& failing) const {
  Pins pins;
  for (const OpCases::Stretch& stretch : survey_.cases.stretches()) {
    const CaseSet inside = cover & stretch.members;
    // A recording that lacks some of the cases cannot say whether they fail.
    if (stretch.part.origin == Part::kRandom || inside.empty() ||
        inside.CountCommon(survey_.pairs[pair].unrecorded) > 0)
      continue;
    Pin& pin = pins[stretch.part.name];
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
