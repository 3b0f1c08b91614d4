#ifndef METAGATE_GATE_JUDGEMENT_H_
#define METAGATE_GATE_JUDGEMENT_H_

#include <string>
#include <vector>

#include "metagate/gate/case_lookup.h"

// Holds what differed against what was expected to.
namespace metagate {

// A finding that has its cases but no example yet.
struct CaseGroup {
  size_t pair = 0;
  Kind kind = Kind::kDtype;
  FindingStatus status = FindingStatus::kFail;
  Cause cause;
  const Expectation* entry = nullptr;
  std::string note;
  bool of_gap = false;  // It is about the op itself, and has no cases.
};

// An entry that no longer says what happens for this op and pair.
struct Outdated {
  size_t pair = 0;
  const Expectation* entry = nullptr;
  CaseSet failing;         // The cases inside it that fail.
  bool whole = false;      // The run saw all that the entry speaks of.
  std::vector<Case> gone;  // The witnesses or listed cases that no longer show its fault.
};

struct Judgement {
  std::vector<CaseGroup> groups;
  std::vector<Outdated> outdated;
};

Judgement JudgeOp(const OpContext& context, const OpRun& run, const CaseLookup& lookup);

}  // namespace metagate

#endif  // METAGATE_GATE_JUDGEMENT_H_
