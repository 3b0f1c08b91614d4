#ifndef METAGATE_CONDITIONS_LEARN_CAUSES_H_
#define METAGATE_CONDITIONS_LEARN_CAUSES_H_

#include <memory>
#include <vector>

#include "metagate/conditions/condition.h"
#include "metagate/core/case_set.h"
#include "metagate/core/op.h"

namespace metagate {

struct Cause {
  Condition when;
  CaseSet cases;  // The failing cases that it explains. No two causes share one.
  // The passing cases for which `when` holds too: 0 unless no short condition tells them apart.
  int64_t passing_inside = 0;
};

// Learns conditions that tell one op's failing cases from its passing ones. It keeps a few bytes
// for each case, not the case.
class CauseFinder {
 public:
  explicit CauseFinder(const Op& op);  // `op` must outlive it.
  ~CauseFinder();

  // The first case added has position 0 in a CaseSet.
  void Add(const Case& call);

  // Splits `failing` into a few causes, the largest first. A case in neither set says nothing.
  // `refused` are those of `passing` that both sides refused. They are invalid for reasons of their
  // own, so they can narrow a cause but never split it.
  std::vector<Cause> Find(const CaseSet& failing, const CaseSet& passing,
                          const CaseSet& refused = {}) const;

  // A condition of broad clauses alone that holds for all of `failing`.
  Condition Bound(const CaseSet& failing, const CaseSet& passing) const;

  // The cases for which a condition that it has found holds.
  CaseSet Where(const Condition& learned) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace metagate

#endif  // METAGATE_CONDITIONS_LEARN_CAUSES_H_
