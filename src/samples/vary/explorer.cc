#include "metagate/samples/vary/explorer.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <utility>

#include "metagate/samples/vary/axes.h"
#include "metagate/samples/vary/mixer.h"

namespace metagate::vary {
namespace {

// Spends a seed's budget in four stages. Each takes a share of what the ones before have left.
class Explorer {
 public:
  Explorer(const Exploration& exploration, Prober& prober, VariationSet& variations)
      : plan_(exploration),
        prober_(prober),
        variations_(variations),
        end_(variations.size() + exploration.budget),
        effort_(std::clamp(exploration.budget / 8, 12, 48)),
        seed_{.call = exploration.seed},
        table_(exploration.seed, prober) {
    seed_.call.result = FirstTensor(prober.Ask(seed_.call));
  }

  void Run() {
    Changes changes = ChangesOf(seed_.call);
    AddSizeChanges(seed_.call, FindAxes(seed_.call, effort_, prober_), changes);
    std::vector<Trial> singles;
    for (const int id : table_.Add(std::move(changes))) singles.push_back({seed_, id});
    singles = TryInOrder(std::move(singles), Share(65));
    TryInOrder(OpenedChanges(), Share(30));
    CrossDtypes(Share(45));
    Mix();
    TryInOrder(std::move(singles), end_);
  }

 private:
  // The size that the variations may reach in a stage with this share.
  int Share(int percent) const {
    return variations_.size() +
           static_cast<int>(int64_t{end_ - variations_.size()} * percent / 100);
  }

  const Change& ChangeOf(int id) const { return table_[id].change; }

  Changes ChangesOf(const BoundCall& call) const {
    Changes changes;
    if (plan_.strides) AddLayoutChanges(call, changes);
    AddDtypeChanges(call, plan_.other_dtypes, changes);
    AddRankChanges(call, changes);
    AddOptionalTensorChanges(call, changes);
    AddArgumentChanges(call, plan_.known, changes);
    return changes;
  }

  void Emit(const Variant& variant) {
    Case call = ToCase(variant.call);
    if (variations_.size() < end_ && !prober_.IsLeftOut(call))
      variations_.Add(std::move(call), table_.Traits(variant));
  }

  // By tier. Within one the families take turns, and within a family the things that it changes, so
  // that any first few are a spread.
  void Order(std::vector<Trial>& trials) const {
    std::map<std::tuple<int, int, int, int>, int> of_slot;
    std::map<int, std::tuple<int, int>> keys;
    for (const Trial& trial : trials) {
      const Change& change = ChangeOf(trial.change);
      int tier = change.tier;
      for (const int made : trial.from.changes) tier += ChangeOf(made).tier;
      const int nth = of_slot[{tier, change.family, change.slot.parameter, change.slot.element}]++;
      // Later seeds mix the tiers, lest all spend a small budget on the same few changes.
      keys[trial.change] = {plan_.turn > 0 ? (tier + (trial.change + plan_.turn) % 3) / 2 : tier,
                            nth};
    }
    const auto key = [&](const Trial& trial) { return keys[trial.change]; };
    std::ranges::stable_sort(trials, {}, key);
    std::map<std::pair<int, int>, int> of_family;
    for (const Trial& trial : trials) {
      auto& [tier, nth] = keys[trial.change];
      nth = of_family[{tier, ChangeOf(trial.change).family}]++;
    }
    std::ranges::stable_sort(trials, {}, key);
  }

  // Emits single changes, refused ones too, until there are `limit`; returns those left untried.
  std::vector<Trial> TryInOrder(std::vector<Trial> trials, int limit) {
    Order(trials);
    auto next = trials.begin();
    while (next != trials.end() && variations_.size() < limit && prober_.status().ok()) {
      std::vector<Trial> batch;
      for (int room = limit - variations_.size(); next != trials.end() && room > 0; ++next) {
        room -= ChangeOf(next->change).family == Change::kArgument ? 5 : 1;
        batch.push_back(std::move(*next));
      }
      table_.Try(batch, effort_);
      for (const Trial& trial : batch) EmitSingle(trial);
      Accompany(batch);
    }
    trials.erase(trials.begin(), next);
    return trials;
  }

  void EmitSingle(const Trial& trial) {
    const Change& change = ChangeOf(trial.change);
    if (trial.valid) {
      Emit(*trial.valid);
      if (change.opens && trial.from.changes.empty()) opened_.push_back(*trial.valid);
    }
    // An optional tensor that no guess could give stays in, so that the report shows the gap.
    const bool gap = change.role == Change::kGiven && !trial.valid;
    if (trial.plain && (!change.guess || gap)) {
      Variant plain = *trial.plain;
      plain.changes = {trial.change};
      Emit(plain);
    }
  }

  // The first change in this role that the kernel has not refused and that alters the variant.
  int FirstUsable(const Variant& variant, Change::Role role) const {
    int fallback = -1;
    for (int id = 0; id < table_.size(); ++id) {
      const ChangeTable::Entry& entry = table_[id];
      if (entry.change.role != role || entry.state == ChangeTable::Entry::kCostly) continue;
      if (entry.state == ChangeTable::Entry::kRefused && fallback >= 0) continue;
      if (!table_.Apply(variant, id)) continue;
      if (entry.state != ChangeTable::Entry::kRefused) return id;
      fallback = id;
    }
    return fallback;
  }

  // Each changed argument is also tried with permuted layouts, and with another dtype.
  void Accompany(const std::vector<Trial>& singles) {
    std::vector<Trial> trials;
    for (const Trial& single : singles) {
      const ChangeTable::Entry& entry = table_[single.change];
      if (entry.change.family != Change::kArgument || entry.state == ChangeTable::Entry::kCostly)
        continue;
      const std::optional<Variant>& from =
          single.valid || entry.change.guess ? single.valid : single.plain;
      if (!from) continue;
      for (const Change::Role role : {Change::kPermuted, Change::kCommonDtype}) {
        if (const int id = FirstUsable(*from, role); id >= 0) trials.push_back({*from, id});
      }
      // Which operand's layout wins shows only where they differ.
      if (!single.valid || entry.change.tier > 1) continue;
      std::vector<int> alone = WithRole(Change::kOwnPermuted);
      alone.resize(std::min<size_t>(alone.size(), entry.change.role == Change::kMode ? 2 : 1));
      for (const int id : alone) trials.push_back({*from, id});
    }
    table_.Try(trials, 4);
    for (const Trial& trial : trials) {
      if (trial.valid) Emit(*trial.valid);
    }
  }

  // The changes that only a changed call allows, such as the dtype of a tensor that was not given.
  std::vector<Trial> OpenedChanges() {
    std::vector<Trial> trials;
    for (const Variant& opened : opened_) {
      Changes changes = ChangesOf(opened.call);
      const Change::Family family = ChangeOf(opened.changes[0]).family;
      std::erase_if(changes, [&](const Change& change) {
        return family == Change::kRank && change.family == Change::kRank;
      });
      for (Change& change : changes) change.guess = change.guess || family != Change::kArgument;
      for (const int id : table_.Add(std::move(changes))) trials.push_back({opened, id});
      // Some were known, and had nothing to work on.
      for (int id = 0; id < table_.size(); ++id) {
        if (ChangeOf(id).family == Change::kLayout &&
            table_[id].state == ChangeTable::Entry::kUntried &&
            std::ranges::count(trials, id, &Trial::change) == 0 && !table_.Apply(seed_, id) &&
            table_.Apply(opened, id)) {
          trials.push_back({opened, id});
        }
      }
    }
    return trials;
  }

  std::vector<int> WithRole(Change::Role role) const {
    std::vector<int> ids;
    for (int id = 0; id < table_.size(); ++id) {
      if (ChangeOf(id).role == role && table_[id].state != ChangeTable::Entry::kCostly)
        ids.push_back(id);
    }
    return ids;
  }

  // The valid change in this role to this slot, or -1.
  int ValidFor(Change::Role role, Slot slot) const {
    for (const int id : WithRole(role)) {
      if (ChangeOf(id).slot == slot && table_[id].state == ChangeTable::Entry::kValid) return id;
    }
    return -1;
  }

  // Changes to make in turn; -1 stands for none.
  struct Chain {
    int cost;
    std::array<int, 3> ids;
  };

  // Each common dtype crossed with each mode, and with each dtype for one tensor, ranked or 0-dim.
  // One odd tensor among equal ones gives every pair of dtypes to every pair of tensors.
  std::vector<Chain> DtypeChains() const {
    const auto cost = [&](int id) {
      const bool refused = table_[id].state == ChangeTable::Entry::kRefused;
      return ChangeOf(id).tier + (refused ? 2 : 0) + (ChangeOf(id).tier == 3 ? 1 : 0);
    };
    const std::vector<Slot> slots = TensorSlots(seed_.call);
    std::vector<Chain> chains;
    const std::vector<int> commons = WithRole(Change::kCommonDtype);
    for (const int own : WithRole(Change::kOwnDtype)) {
      const Slot slot = ChangeOf(own).slot;
      const int given = ValidFor(Change::kGiven, slot);
      const int zero_dim = ValidFor(Change::kZeroDim, slot);
      const int repeats = !slots.empty() && slot == slots.front() ? 2 : 0;
      for (const int common : commons) {
        const int both = cost(common) + cost(own);
        chains.push_back({both + repeats - 1, {given, common, own}});
        if (zero_dim >= 0) chains.push_back({both + 1, {zero_dim, common, own}});
      }
    }
    for (const int mode : WithRole(Change::kMode)) {
      for (const int common : commons)
        chains.push_back({cost(common) + cost(mode) - 1, {-1, common, mode}});
    }
    std::ranges::stable_sort(chains, {}, &Chain::cost);
    return chains;
  }

  void CrossDtypes(int limit) {
    std::vector<Chain> chains = DtypeChains();
    chains.resize(std::min<int64_t>(chains.size(), int64_t{3} * (limit - variations_.size())));
    for (auto next = chains.begin();
         next != chains.end() && variations_.size() < limit && !prober_.exhausted();) {
      std::vector<Variant> variants;
      Alternatives calls;
      for (; next != chains.end() && calls.size() < std::min(limit - variations_.size(), 128);
           ++next) {
        Variant variant = seed_;
        for (const int id : next->ids) {
          if (id >= 0) variant = table_.Apply(variant, id).value_or(variant);
        }
        calls.push_back(variant.call);
        variants.push_back(std::move(variant));
      }
      const std::vector<const Outcome*> outcomes = prober_.Ask(calls);
      for (size_t i = 0; i < variants.size(); ++i) {
        if (outcomes[i]->ok()) Emit(variants[i]);
      }
    }
  }

  void Mix() {
    // An op with little to vary has its pairs covered sooner.
    constexpr int kMixesOfAChange = 6;
    int limit = variations_.size();
    for (int id = 0; id < table_.size(); ++id) {
      if (table_[id].state != ChangeTable::Entry::kRefused) limit += kMixesOfAChange;
    }
    limit = std::min(limit, end_);
    Mixer mixer(table_);
    while (variations_.size() < limit && !prober_.exhausted()) {
      const int before = variations_.size();
      const int count = std::clamp(limit - before, 16, 192);
      for (const Variant& variant : mixer.Mix(seed_, count)) Emit(variant);
      if (variations_.size() - before < count / 4) break;  // Little that is new is left.
    }
  }

  const Exploration& plan_;
  Prober& prober_;
  VariationSet& variations_;
  const int end_;
  const int effort_;  // The alternatives of one change that are worth asking about.
  Variant seed_;
  ChangeTable table_;
  std::vector<Variant> opened_;
};

}  // namespace

void Explore(const Exploration& exploration, Prober& prober, VariationSet& variations) {
  Explorer(exploration, prober, variations).Run();
}

}  // namespace metagate::vary
