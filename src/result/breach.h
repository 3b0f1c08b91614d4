#ifndef METAGATE_RESULT_BREACH_H_
#define METAGATE_RESULT_BREACH_H_

#include <string>
#include <vector>

#include "metagate/core/observes.h"
#include "metagate/core/op.h"
#include "metagate/core/outcome.h"
#include "metagate/result/kind.h"

// What the checks find: the sides' remarks, held against the op's schema and against each other.
namespace metagate {

// One way in which a case breaks the op's contract.
struct Breach {
  enum Weight : uint8_t {
    kFirm,
    kTentative,  // It stands only if no case of the op refutes it.
    kRefuted,    // No breach: this case refutes those with its symptom.
  };

  Kind kind = Kind::kMutation;
  // Tells its cause from others. Expectations store these words, so they never change.
  std::string symptom;
  std::string advice;
  bool warns = false;
  Weight weight = kFirm;
};

// What the two sides were asked to observe, and did. The lack of a remark says nothing otherwise.
struct Observed {
  bool real = true;
  bool predicted = true;
  bool writes = true;  // By the real side, too.
};

std::vector<Breach> FindBreaches(const Op& op, const Case& call, const Outcome& predicted,
                                 const Outcome& real, Observed observed = {});

// The kinds that the case can show, which depend on the checks that it runs under.
KindSet KindsShownBy(const Op& op, const Case& call);

// The kinds of fault that a real side cannot rule out in a case under these checks.
KindSet KindsUnseenBy(Observes observes, CheckSet under = 0);

// The check that finds this kind, if only one does.
CheckSet ChecksThatFind(Kind kind);

}  // namespace metagate

#endif  // METAGATE_RESULT_BREACH_H_
