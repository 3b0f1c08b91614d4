#ifndef METAGATE_GATE_STEPS_H_
#define METAGATE_GATE_STEPS_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "metagate/core/op.h"
#include "metagate/gate/run/op_run.h"
#include "metagate/gate/triage/case_lookup.h"
#include "metagate/result/observer.h"

// The steps from an op's run to its findings, in their order.
namespace metagate {

// Whether the real sides lack a kernel for some of the op's calls, or refuse all that were given.
bool NeedsFallback(const Op& op, const OpRun& run);

// The options for running the op again: on Plan::fallback, and on the sides that ran some of it.
RunOptions WithFallback(const OpContext& context, const OpRun& run, Side* fallback);

// Whether the second run, with the fallback, says more of the op than the first.
bool FallbackDidBetter(const OpRun& first, const OpContext& second_context, const OpRun& second);

// Gives a gap to each pair of sides that did not check the op.
absl::Status FindGaps(const OpContext& context, OpRun& run);

// Takes the calls for which there is evidence that the kernel never meant them out of all that the
// pairs have seen. Those that differed become one flaw.
absl::Status SetAsideInvalidCalls(OpContext& context, OpRun& run);

// Makes a meta function's deliberate refusal fail where it keeps a working feature from programs.
absl::Status WeighRefusals(OpContext& context, OpRun& run);

// An overload with no meta function is not meant for compilers if no example calls it, and none
// could take its schema. Tells whether this is one, and then notes that in the result.
bool LeaveToEagerCode(const Schema& schema, OpRun& run);

// Where an overload has no meta function, a meta side's crashes and refusals are that one fault.
absl::Status BlameMissingMeta(const OpContext& context, OpRun& run);

// Adds the flaws of the op's meta functions that show without a call, unless a call has shown them.
void FindFlaws(const OpContext& context, OpRun& run);

// Runs each of the op's checks on a diverse few of its valid cases.
absl::Status RunChecks(OpContext& context, OpRun& run);

// A finding that has its cases but no example yet. That of a gap has no cases.
struct CaseGroup {
  size_t pair = 0;
  Kind kind = Kind::kDtype;
  FindingStatus status = FindingStatus::kFail;
  Region region;
  const Expectation* entry = nullptr;
  std::string note;
  std::string symptom;  // Of the fault that its cases have, if they have one.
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

// Holds what differed against what was expected to.
Judgement JudgeOp(const OpContext& context, const OpRun& run, const CaseLookup& lookup);

// Finds the op's functions, and adds to its result what the run did not reach, and why.
absl::StatusOr<Sources> NoteUnreached(const OpContext& context, OpRun& run);

// Says so if the kernel of another device asks for another prediction than the finding's does, and
// then takes the finding's rule away, since following it would break the op there.
absl::Status WeighOtherDevices(const OpContext& context, const OpRun& run, const CaseGroup& group,
                               const Difference& example, Finding& finding);

// Gives each group its smallest example, shrinks it, and confirms it in a fresh worker. A group
// that does not show there keeps its status, and says what it takes to show it; but wrong values
// that never show again only warn.
absl::StatusOr<std::vector<Finding>> MakeFindings(OpContext& context, const OpRun& run,
                                                  std::vector<CaseGroup>& groups,
                                                  const Sources& sources);

// All that a meta function would have to predict, whatever the present one says: the answers to the
// run's valid calls, the examples first, and to some of those under autocast and with other data.
absl::StatusOr<std::vector<KernelAnswer>> GatherAnswers(OpContext& context, const OpRun& run);

// The edits after which the same run would be green for this op, and would ask for no further edit.
// They leave alone what the run could not judge, so it may stay red.
absl::StatusOr<std::vector<ExpectationEdit>> ReviseExpectations(OpContext& context,
                                                                const OpRun& run,
                                                                const CaseLookup& lookup,
                                                                const Judgement& judgement);

// The kernel's rule for what the example gets wrong, such as "always row-major", if a simple one
// fits every one of `results`: the valid cases, with the kernel's outcomes. Else empty.
std::string FindRule(const Op& op, Kind kind, const Difference& example,
                     absl::Span<const std::pair<Case, Outcome>> results);

}  // namespace metagate

#endif  // METAGATE_GATE_STEPS_H_
