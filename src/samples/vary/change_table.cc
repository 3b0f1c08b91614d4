#include "metagate/samples/vary/change_table.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/core/limits.h"

namespace metagate::vary {
namespace {

// The elements that a variation's tensors, given or computed, are kept under.
constexpr int64_t kModestElements = int64_t{1} << 17;

// A meta side pays for each output, however small, so their number is kept modest too.
constexpr size_t kModestOutputs = 24;

double OutputElements(const Outcome& outcome) {
  double elements = 1;
  for (const Output& output : outcome.outputs) {
    const Tensor* tensor = output.value.As<Tensor>();
    elements += tensor != nullptr ? std::max<int64_t>(Elements(*tensor), 1) : 1;
  }
  return elements;
}

Variant Extend(const Variant& from, int id, BoundCall call) {
  Variant variant{std::move(call), from.changes};
  variant.changes.push_back(id);
  return variant;
}

}  // namespace

void VariationSet::Add(Case call, const std::vector<Symbol>& traits) {
  const auto [entry, fresh] = indices_.try_emplace(Fingerprint(call), size());
  if (fresh) variations_.push_back({std::move(call), {}});
  if (entry->second < 0) return;
  std::vector<Symbol>& had = variations_[entry->second].traits;
  for (const Symbol trait : traits) {
    if (!Contains(had, trait)) had.push_back(trait);
  }
}

ChangeTable::ChangeTable(const BoundCall& seed, Prober& prober)
    : prober_(prober),
      largest_tensor_(std::max(kModestElements, 2 * LargestTensor(seed))),
      most_outputs_(std::max(kModestOutputs, 3 * prober.Ask(seed).outputs.size())),
      most_growth_(std::max(4.0, kModestElements / OutputElements(prober.Ask(seed)))) {}

std::vector<int> ChangeTable::Add(Changes changes) {
  std::vector<int> ids;
  for (Change& change : changes) {
    if (!keys_.insert(absl::StrCat(change.trait, "\n", change.detail)).second) continue;
    ids.push_back(size());
    entries_.push_back({std::move(change)});
  }
  return ids;
}

Alternatives ChangeTable::UsableAlternatives(const Trial& trial, bool repair, int effort,
                                             std::vector<int>& indices) const {
  const Entry& entry = entries_[trial.change];
  Alternatives all = entry.change.apply(trial.from.call);
  const int plain_count = static_cast<int>(all.size());
  if (!all.empty() && (repair || entry.alternative >= plain_count) &&
      entry.change.family == Change::kArgument) {
    for (BoundCall& alternative : Repairs(all.front())) all.push_back(std::move(alternative));
  }
  Alternatives usable;
  // The alternative that worked before goes first.
  for (int n = -1; n < std::ssize(all) && usable.size() < effort; ++n) {
    const int index = n < 0 ? entry.alternative : n;
    if (n == entry.alternative || index >= all.size() || (repair && index < plain_count)) continue;
    BoundCall& alternative = all[index];
    if (alternative.values == trial.from.call.values) {
      if (index == 0) break;  // There is nothing to change, and so nothing to adapt.
      continue;
    }
    if (LargestTensor(alternative) > largest_tensor_ ||
        std::ranges::count(usable, alternative.values, &BoundCall::values) > 0 ||
        !CheckLimits(ToCase(alternative)).ok()) {
      continue;
    }
    usable.push_back(std::move(alternative));
    indices.push_back(index);
  }
  return usable;
}

void ChangeTable::Settle(std::vector<Trial*> trials, bool repair, int effort) {
  std::vector<Alternatives> alternatives;
  std::vector<std::vector<int>> indices(trials.size());
  for (size_t i = 0; i < trials.size(); ++i) {
    // A guess has no plain alternative to fall back on, so its first trial is worth more of them.
    const Entry& entry = entries_[trials[i]->change];
    const bool first_guess = entry.change.role == Change::kGiven && entry.state == Entry::kUntried;
    alternatives.push_back(
        UsableAlternatives(*trials[i], repair, first_guess ? 4 * effort : effort, indices[i]));
  }
  const std::vector<int> found = prober_.FirstValid(alternatives);
  for (size_t i = 0; i < trials.size(); ++i) {
    if (alternatives[i].empty()) continue;
    Trial& trial = *trials[i];
    Entry& entry = entries_[trial.change];
    if (!repair) trial.plain = Extend(trial.from, trial.change, alternatives[i][0]);
    const Outcome& outcome = prober_.Ask(alternatives[i][std::max(found[i], 0)]);
    if (found[i] < 0) {
      if (entry.state != Entry::kValid)
        entry.state = outcome.died() ? Entry::kCostly : Entry::kRefused;
      continue;
    }
    if (outcome.outputs.size() > most_outputs_) {
      if (entry.state != Entry::kValid) entry.state = Entry::kCostly;
      if (outcome.outputs.size() > 4 * most_outputs_) trial.plain.reset();
      continue;
    }
    trial.valid = Extend(trial.from, trial.change, std::move(alternatives[i][found[i]]));
    trial.valid->call.result = FirstTensor(outcome);
    if (entry.state == Entry::kValid) continue;
    entry.state = Entry::kValid;
    entry.alternative = indices[i][found[i]];
    entry.growth =
        std::max(1.0, OutputElements(outcome) / OutputElements(prober_.Ask(trial.from.call)));
  }
}

void ChangeTable::Try(std::vector<Trial>& trials, int effort) {
  std::vector<Trial*> all;
  std::vector<Trial*> repairable;
  for (Trial& trial : trials) {
    all.push_back(&trial);
    const Entry& entry = entries_[trial.change];
    if (entry.state == Entry::kUntried && entry.change.family == Change::kArgument &&
        !entry.change.guess && entry.change.tier <= 1) {
      repairable.push_back(&trial);
    }
  }
  Settle(all, false, effort);
  std::erase_if(repairable, [&](const Trial* trial) {
    return entries_[trial->change].state != Entry::kRefused;
  });
  Settle(repairable, true, effort);
}

std::optional<Variant> ChangeTable::Apply(const Variant& from, int id) const {
  std::vector<int> indices;
  Alternatives alternatives = UsableAlternatives({.from = from, .change = id}, false, 1, indices);
  if (alternatives.empty()) return std::nullopt;
  return Extend(from, id, std::move(alternatives[0]));
}

bool ChangeTable::Affordable(const Variant& variant, int id) const {
  double growth = entries_[id].growth;
  for (const int made : variant.changes) growth *= entries_[made].growth;
  return growth <= most_growth_;
}

std::vector<Symbol> ChangeTable::Traits(const Variant& variant) const {
  return Mapped(variant.changes, [&](int id) { return Symbol(entries_[id].change.trait); });
}

}  // namespace metagate::vary
