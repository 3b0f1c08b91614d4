#include <algorithm>

#include "metagate/check/check.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/samples/edges.h"

// Values that follow the layout of the inputs, and those that are never written.
namespace metagate {
namespace {

absl::Status ChooseValues(CheckRun& check) {
  METAGATE_RETURN_IF_ERROR(check.RunDiverse(
      CasesWith(check.valid, [](const Tensor& tensor) { return Elements(tensor) > 1; }),
      kAllAspects, 64));
  // Rows are left unwritten where indices are at their edges, or past a launch's limits.
  std::vector<Case> cases = CasesWith(check.valid, [](const Tensor& tensor) {
    return tensor.values.view().substr(0, 1) == "[" &&
           CategoryOf(tensor.dtype) <= Category::kInteger;
  });
  cases = DiverseCases(cases, 0, 48);
  std::ranges::copy_if(check.valid, std::back_inserter(cases), [](const Case& call) {
    return IsPastLaunchLimits(call) && !HasTensor(call, [](const Tensor& tensor) {
             return Elements(tensor) > kMostLongElements;
           });
  });
  for (Case& call : cases) call = With(std::move(call), Check::kValues);
  return check.Run(std::move(cases));
}

void JudgeValues(const Trial& trial, std::vector<Fault>& faults) {
  // A random op can repeat itself by chance on a small case.
  const bool random = Contains(trial.real.remarks, Remark(remark::Unjudged{"random"}));
  const Fault::Weight weight = random ? Fault::kRefuted : Fault::kTentative;
  if (random || trial.real.Find<remark::LayoutMatters>()) {
    faults.push_back({Kind::kValues, "row-major inputs give other values",
                      "no fake can mend this: refuse this layout in the kernel, or make the input "
                      "contiguous there",
                      weight});
  }
  if (trial.real.Find<remark::Unwritten>()) {
    faults.push_back({Kind::kValues, "part of an output is never written",
                      "fill all of it, or refuse such a call in the kernel"});
  }
}

}  // namespace

CheckSpec ValuesCheck() {
  return {.kernel_alone = true,
          .needs_values = true,
          .takes_made_cases = true,
          .shows = Bit(Kind::kValues) | Bit(Kind::kCrash),
          .finds = Bit(Kind::kValues),
          .choose = ChooseValues,
          .judge = JudgeValues};
}

}  // namespace metagate
