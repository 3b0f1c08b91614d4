#ifndef METAGATE_SAMPLES_VARY_CHANGE_TABLE_H_
#define METAGATE_SAMPLES_VARY_CHANGE_TABLE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "metagate/samples/vary/change.h"
#include "metagate/samples/vary/prober.h"

namespace metagate::vary {

struct Variation {
  Case call;
  std::vector<Symbol> traits;
};

// The variations of one op, each once.
class VariationSet {
 public:
  // Keeps the call from being added, as an example must be.
  void Exclude(const Case& call) { indices_.try_emplace(Fingerprint(call), -1); }
  // A call that is there already gains the traits.
  void Add(Case call, const std::vector<Symbol>& traits);
  int size() const { return static_cast<int>(variations_.size()); }
  std::vector<Variation> Take() && { return std::move(variations_); }

 private:
  std::vector<Variation> variations_;
  absl::flat_hash_map<uint64_t, int> indices_;
};

// A seed with some changes made to it, by their ids in the table.
struct Variant {
  BoundCall call;
  std::vector<int> changes;
};

// One change to try on a variant, and what came of it.
struct Trial {
  Variant from;
  int change = 0;
  std::optional<Variant> plain;  // The first alternative that was tried, valid or not.
  std::optional<Variant> valid;
};

// The changes known for one seed, and what the kernel has said to each.
class ChangeTable {
 public:
  struct Entry {
    // A costly change killed the kernel or gave very many outputs, and is not combined.
    enum State : uint8_t { kUntried, kValid, kRefused, kCostly };

    Change change;
    State state = kUntried;
    int alternative = 0;  // The one that first worked.
    double growth = 1;    // The factor by which it enlarged the outputs then.
  };

  ChangeTable(const BoundCall& seed, Prober& prober);

  // Adds the changes that are new, and returns their ids.
  std::vector<int> Add(Changes changes);

  int size() const { return static_cast<int>(entries_.size()); }
  const Entry& operator[](int id) const { return entries_[id]; }

  // Tries at most `effort` alternatives of each trial.
  void Try(std::vector<Trial>& trials, int effort);

  // Makes the change in the way that worked before, without asking the kernel.
  std::optional<Variant> Apply(const Variant& from, int id) const;

  // Whether the change can join the variant's without making the kernel's work huge.
  bool Affordable(const Variant& variant, int id) const;

  std::vector<Symbol> Traits(const Variant& variant) const;

 private:
  // The distinct, small enough alternatives of the trial, with their indices among all.
  Alternatives UsableAlternatives(const Trial& trial, bool repair, int effort,
                                  std::vector<int>& indices) const;
  void Settle(std::vector<Trial*> trials, bool repair, int effort);

  Prober& prober_;
  int64_t largest_tensor_;
  size_t most_outputs_;
  double most_growth_;
  std::vector<Entry> entries_;
  absl::flat_hash_set<std::string> keys_;
};

}  // namespace metagate::vary

#endif  // METAGATE_SAMPLES_VARY_CHANGE_TABLE_H_
