#include "metagate/samples/vary/mixer.h"

#include <algorithm>

namespace metagate::vary {
namespace {

struct MixStep {
  Change::Family family;
  int percent;
};

// Sizes come before ranks, which move them, and layouts last, since the others reset strides.
constexpr MixStep kMixSteps[] = {
    {Change::kArgument, 50}, {Change::kSize, 70},     {Change::kSize, 25},  {Change::kRank, 35},
    {Change::kArgument, 60}, {Change::kArgument, 30}, {Change::kDtype, 65}, {Change::kDtype, 25},
    {Change::kLayout, 70},   {Change::kLayout, 25}};

int Tickets(const ChangeTable::Entry& entry) {
  if (entry.change.role == Change::kNeverCombined) return 0;
  const int worth = 1 << (3 - entry.change.tier);
  switch (entry.state) {
    case ChangeTable::Entry::kValid:
      return 8 * worth;
    case ChangeTable::Entry::kUntried:
      return 2 * worth;
    case ChangeTable::Entry::kRefused:  // It may be valid beside another change.
      return entry.change.guess ? 0 : worth / 4;
    default:
      return 0;
  }
}

}  // namespace

int Mixer::Pick(const Variant& variant, const std::vector<int>& urn) {
  constexpr int kDraws = 4;
  int best = -1;
  double best_novelty = -1;
  for (int draw = 0; draw < kDraws; ++draw) {
    const int id = urn[random_.Below(urn.size())];
    const Change& change = table_[id].change;
    const bool undoes = std::ranges::any_of(variant.changes, [&](int made) {
      const Change& other = table_[made].change;
      return other.family == change.family && other.role != Change::kGiven &&
             (other.slot == change.slot || change.slot == Slot{-1});
    });
    if (undoes || !table_.Affordable(variant, id)) continue;
    double novelty = 0;
    for (const int made : variant.changes) {
      const auto pair = tried_.find(std::pair<int, int>(std::minmax(made, id)));
      novelty += pair == tried_.end() ? 1.0 : 0.5 / pair->second;
    }
    if (novelty > best_novelty) best = id, best_novelty = novelty;
  }
  for (const int made : variant.changes) {
    if (best >= 0) ++tried_[std::minmax(made, best)];
  }
  return best;
}

std::vector<Variant> Mixer::Mix(const Variant& seed, int count) {
  constexpr int kAlternativesOfAStep = 3;
  std::vector<Variant> variants(count, seed);
  for (const MixStep& step : kMixSteps) {
    std::vector<int> urn;
    for (int id = 0; id < table_.size(); ++id) {
      if (table_[id].change.family == step.family) urn.insert(urn.end(), Tickets(table_[id]), id);
    }
    std::vector<Trial> trials;
    std::vector<Variant*> owners;
    for (Variant& variant : variants) {
      const int id = !urn.empty() && random_.Percent(step.percent) ? Pick(variant, urn) : -1;
      if (id < 0) continue;
      trials.push_back({.from = variant, .change = id});
      owners.push_back(&variant);
    }
    table_.Try(trials, kAlternativesOfAStep);
    for (size_t i = 0; i < trials.size(); ++i) {
      if (trials[i].valid) *owners[i] = *std::move(trials[i].valid);
    }
  }
  return variants;
}

}  // namespace metagate::vary
