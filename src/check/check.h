#ifndef METAGATE_CHECK_CHECK_H_
#define METAGATE_CHECK_CHECK_H_

#include <string>
#include <vector>

#include "metagate/check/choose.h"
#include "metagate/core/op.h"
#include "metagate/core/outcome.h"
#include "metagate/result/kind.h"

// A check is a row of core/check.h and a file here, which defines the function `IdCheck()`. A
// worker runs the cases that it chooses, and it judges what the sides say of them.
namespace metagate {

// What may make a difference matter less, a bit for each. gate/triage/severity.cc weighs them.
enum Excuse : uint16_t {
  kAlways = 0,
  kMayBeInvalid = 1 << 0,    // The call is a variation, or an example without its values.
  kStrictMeta = 1 << 1,      // A meta function's own check refused a plain variation.
  kKernelFailsToo = 1 << 2,  // The kernel refused a variation, or died on one that is not ordinary.
  kNoGradAsked = 1 << 3,     // No tensor of the call requires grad.
  kNeverWritten = 1 << 4,    // An argument is declared written, and no case changes it.
  kLacksKernel = 1 << 5,     // A backward has none for a dtype.
  kScalarOnHost = 1 << 6,    // Only a 0-dim output is predicted there.
  kKernelElsewhere = 1 << 7,  // The user named no device, and another one has a kernel.
  kOtherSideAnswers =
      1 << 8,  // This side cannot answer by its nature, and another does or none is meant to.
  kValuesNotKept = 1 << 9,  // The samples may be valid only for values that no case has.
  kSwitchedOff = 1 << 10,   // A flag turns the whole output off.
};
using Excuses = uint16_t;

// One way in which a case breaks the op's contract.
struct Fault {
  enum Weight : uint8_t {
    kFirm,
    kTentative,  // It stands only if no case of the op refutes it.
    kRefuted,    // No fault: this case refutes those with its symptom.
  };

  Kind kind = Kind::kMutation;
  // Tells its cause from others. Expectations store these words, so they never change.
  std::string symptom;
  std::string advice;
  Weight weight = kFirm;
  Excuses excuses = kAlways;
};

// One case, and what two sides said to it.
struct Trial {
  const Op& op;
  const Case& call;
  const Outcome& predicted;
  const Outcome& real;
  CheckSet checks = kAllChecks;  // Those that may judge a plain call.
  // Those that each side watched for. The lack of a remark says nothing otherwise.
  CheckSet of_meta = kAllChecks;
  CheckSet of_real = kAllChecks;
  Observes observes;
};

struct CheckSpec {
  // What it needs. By default, that both sides declare it.
  bool kernel_alone = false;  // It asks nothing of a meta side.
  bool any_sides = false;     // Its cases are plain ones, made from examples.
  bool needs_values = false;  // The kernels must really run.
  // Which ops get it unasked, besides custom ones.
  bool for_builtin = false;
  bool for_nodes = false;
  bool for_libraries = false;  // Of C++, which have no compiler or gradient, and are given no data.
  bool for_callees = true;     // Those that are checked only because a backward calls them.
  // What it is like.
  bool slow = false;              // Its cases are neither shrunk nor probed.
  bool differentiates = false;    // Its outputs are gradients.
  bool marks_devices = false;     // Its cases have device marks, even for a side on the CPU.
  bool solves_formulas = false;   // Only with it does a meta side give any.
  bool takes_made_cases = false;  // It starts from other checks' plain cases too.

  KindSet shows = kComparedKinds;  // All that a case under it can show,
  KindSet shows_if_set = 0;        // and further, if its setting has a value.
  KindSet shows_by_values = 0;     // Those of `shows` that only values can rule out.
  KindSet part_of_dtype = 0;       // Those that are no fault of their own beside a wrong dtype.
  KindSet finds = 0;               // The kinds that are its own.

  // Without this, it judges every plain call.
  absl::Status (*choose)(CheckRun&) = nullptr;
  // If its setting changes what the kernel returns: the forms of a call that a fake must predict.
  std::vector<Case> (*forms)(const Case&) = nullptr;
  // Adds what comparing the outputs does not show. The kernel has taken the case.
  void (*judge)(const Trial&, std::vector<Fault>&) = nullptr;
};

#define METAGATE_DECLARE_CHECK(id, ...) CheckSpec id##Check();
METAGATE_FOR_EACH_CHECK(METAGATE_DECLARE_CHECK)

const CheckSpec& SpecOf(Check check);
CheckSet ChecksWith(bool CheckSpec::* trait);
bool RunsUnder(const Case& call, bool CheckSpec::* trait);

// The checks that judge every plain call, and the one that has this kind as its own, if any.
CheckSet ChecksOfPlainCalls();
CheckSet ChecksThatFind(Kind kind);

// The kinds that the case can show, which depend on the checks that it runs under.
KindSet KindsShownBy(const Case& call);

// Of the kinds in which the sides differ, those that count in such a case.
KindSet KindsThatCount(KindSet differing, const Case& call);

// The kinds of fault that a real side cannot rule out in such a case.
KindSet KindsUnseenBy(Observes observes, const Case& call = {});

std::vector<Fault> FindFaults(const Trial& trial);

}  // namespace metagate

#endif  // METAGATE_CHECK_CHECK_H_
