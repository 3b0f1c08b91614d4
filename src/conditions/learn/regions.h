#ifndef METAGATE_CONDITIONS_LEARN_REGIONS_H_
#define METAGATE_CONDITIONS_LEARN_REGIONS_H_

#include <optional>
#include <vector>

#include "metagate/conditions/learn/fact_table.h"

// Each case is reduced to facts about its arguments, and each clause that those allow gets a cost
// for how much it asks of a reader. A beam search looks for the cheapest clauses that hold for all
// failing cases and no passing one. If there are none, it takes the widest such rule for some of
// the failures and goes on. What no short rule separates gets a broad condition. Cases that both
// sides refuse never split a finding, and add clauses only if there are too many to fit by chance.
namespace metagate {

// Failing cases, and the condition that says which they are.
struct Region {
  Condition when;
  CaseSet cases;  // The failing cases that it explains. No two regions share one.
  // The passing cases for which `when` holds too: 0 unless no short condition tells them apart.
  int64_t passing_inside = 0;
};

// Learns conditions that tell one op's failing cases from its passing ones. It keeps a few bytes
// for each case, not the case.
class RegionFinder {
 public:
  // `op` must outlive it.
  explicit RegionFinder(const Op& op) : table_(op, conditions::SourcesToLearnFrom(op)) {}

  // The first case added has position 0 in a CaseSet. All are added before the first search.
  void Add(const Case& call) { table_.Add(call); }

  // Splits `failing` into a few regions, the largest first. A case in neither set says nothing.
  // `refused` are those of `passing` that both sides refused. They are invalid for reasons of their
  // own, so they can narrow a region but never split it.
  std::vector<Region> Find(const CaseSet& failing, const CaseSet& passing,
                           const CaseSet& refused = {}) const;

  // A condition of broad clauses alone that holds for all of `failing`.
  Condition Bound(const CaseSet& failing, const CaseSet& passing) const;

  // The cases for which a condition that it has found holds.
  CaseSet Where(const Condition& learned) const { return table_.Where(learned); }

 private:
  const std::vector<conditions::Literal>& Literals() const;

  conditions::FactTable table_;
  mutable std::optional<std::vector<conditions::Literal>> literals_;
};

}  // namespace metagate

#endif  // METAGATE_CONDITIONS_LEARN_REGIONS_H_
