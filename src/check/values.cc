#include <algorithm>

#include "absl/strings/match.h"
#include "metagate/check/check.h"
#include "metagate/core/status.h"
#include "metagate/samples/edges.h"

// Values that follow the layout of the inputs, and those that are never written.
namespace metagate {
namespace {

// A vectorised loop and a plain one may rightly differ on an infinity.
bool HasInfinity(const Case& call) {
  return HasTensor(call, [](const Tensor& x) { return absl::StrContains(x.values.view(), "inf"); });
}

absl::Status ChooseValues(CheckRun& check) {
  std::erase_if(check.valid, HasInfinity);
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
  if (check.variations != nullptr) {
    const std::vector<Case> strided = CasesWith(check.valid, [](const Tensor& tensor) {
      return Elements(tensor) > 1 && tensor.strides != DefaultStrides(tensor.sizes);
    });
    for (const Case& call : DiverseCases(strided, kLayouts, 4))
      std::ranges::move(WithExtremeData(call), std::back_inserter(cases));
  }
  std::erase_if(cases, HasInfinity);
  for (Case& call : cases) call = With(std::move(call), Check::kValues);
  return check.Run(std::move(cases));
}

void JudgeValues(const Trial& trial, std::vector<Fault>& faults) {
  if (trial.real.Find<remark::LayoutMatters>()) {
    faults.push_back({Kind::kValues, "row-major inputs give other values",
                      "no fake can mend this: refuse this layout in the kernel, or make the input "
                      "contiguous there"});
  }
  for (const remark::Unwritten& unwritten : trial.real.All<remark::Unwritten>()) {
    const bool off = !unwritten.flag.empty();
    faults.push_back({Kind::kValues, "part of an output is never written",
                      off ? unwritten.flag + " turns it off, so no caller must read it then"
                          : "fill all of it, or refuse such a call in the kernel",
                      Fault::kFirm, off ? kSwitchedOff : kAlways});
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
