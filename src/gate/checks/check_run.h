#ifndef METAGATE_GATE_CHECKS_CHECK_RUN_H_
#define METAGATE_GATE_CHECKS_CHECK_RUN_H_

#include <vector>

#include "metagate/gate/op_run.h"

namespace metagate {

// What one check needs: the op's valid cases, and a way to run more.
class CheckRun {
 public:
  CheckRun(OpContext& context, OpRun& run, Check check)
      : context(context), run(run), check_(check) {}

  // Finds `valid` and `examples`.
  absl::Status Start();

  absl::Status Run(std::vector<Case> cases);

  // Runs a telling few of the cases under the check. Where some fail it runs more, so that their
  // condition is no accident.
  absl::Status RunTelling(absl::Span<const Case> cases, int aspects, size_t most,
                          const Value& setting = None{});

  // Whether some pair has a case of this kind among these.
  bool Shows(Kind kind, const CaseSet& cases) const;
  // The cases that it has run.
  CaseSet Own() const;
  // For a check that compared no case: why it could not, or empty if the op has nothing for it.
  std::string WhyNoCase() const;
  // Whether it may change the arguments of a case too, as a variation does.
  bool MayVary() const;

  absl::StatusOr<std::vector<Outcome>> Probe(absl::Span<const Case> cases) const {
    return context.Probe(cases, kEndOfChecks);
  }

  OpContext& context;
  OpRun& run;
  // Plain cases that the kernel takes and no meta side refuses, the user's own first.
  std::vector<Case> valid;
  std::vector<Case> examples;  // The user's own among them.
  std::string note;            // For CheckResult.

 private:
  const Check check_;
  const size_t start_ = run.cases.size();
};

// Traces with symbolic sizes: some of `cases` each on its own, and then the first at other sizes.
// `most` is about the number of traces.
absl::Status CheckTraces(CheckRun& check, absl::Span<const Case> cases, size_t most);

// Finds out whether the kernel insists on the sizes that the traces of these cases fixed.
absl::Status CheckFixedSizes(CheckRun& check, CheckSet under);

}  // namespace metagate

#endif  // METAGATE_GATE_CHECKS_CHECK_RUN_H_
