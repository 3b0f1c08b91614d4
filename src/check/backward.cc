#include <algorithm>

#include "metagate/check/check.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/result/compare.h"

// Runs an op's backward, eagerly and traced.
namespace metagate {
namespace {

constexpr KindSet kBackwardKinds = Bit(Kind::kBackward) | Bit(Kind::kNoBackward);

bool IsUsualFloat(const Tensor& tensor) {
  return IsStandard(tensor.dtype) && CategoryOf(tensor.dtype) == Category::kFloating;
}

Fault FaultOfBackward(const Case& call, const std::string& stage) {
  if (stage == "no formula") {
    return {Kind::kNoBackward, "the op has no gradient formula",
            HasTensor(call, &Tensor::requires_grad)
                ? "an example requires grad"
                : "that is fine for inference; if you train, mark an example :grad"};
  }
  if (stage == "backward kernel")
    return {Kind::kBackward, "the backward lacks a kernel for a dtype", "", Fault::kFirm,
            kLacksKernel};
  return {Kind::kBackward,
          stage == "traced backward" ? "the backward cannot be traced" : "the backward raises"};
}

absl::Status ChooseBackward(CheckRun& check) {
  // The formula of an op that takes float8 or complex numbers need not, unless an example says so.
  std::vector<Case> cases = CasesWith(check.valid, &Tensor::requires_grad);
  if (cases.empty()) cases = CasesWith(check.valid, IsUsualFloat);
  std::vector<Dtype> given;
  for (const Case& example : check.examples)
    ForEachTensor(example, [&](const Tensor& tensor) { given.push_back(tensor.dtype); });
  const auto odd = [&](const Tensor& tensor) {
    return (!IsStandard(tensor.dtype) || CategoryOf(tensor.dtype) == Category::kComplex) &&
           !Contains(given, tensor.dtype);
  };
  std::erase_if(cases, [&](const Case& call) { return HasTensor(call, odd); });
  if (cases.empty()) return absl::OkStatus();

  const Case first = With(cases[0], Check::kBackward);
  METAGATE_RETURN_IF_ERROR(check.Run({first}));
  if (Has(check.Found(CheckRun::kItsOwn, /*with_warnings=*/true), Kind::kNoBackward))
    return absl::OkStatus();
  METAGATE_RETURN_IF_ERROR(check.RunDiverse(cases, kAllAspects, 16));
  std::vector<Case> more;
  for (const absl::string_view incoming : kIncomingGradients)
    more.push_back(With(cases[0], Check::kBackward, std::string(incoming)));
  // A formula often branches on which gradients are wanted.
  int floats = 0;
  ForEachTensor(cases[0], [&](const Tensor& tensor) { floats += IsUsualFloat(tensor); });
  const bool marked = HasTensor(cases[0], &Tensor::requires_grad);
  for (int only = 0; check.variations != nullptr && floats > 1 && only < std::min(floats, 4);
       ++only) {
    Case call = first;
    int position = 0;
    ForEachMutableTensor(call, [&](Tensor& tensor) {
      tensor.requires_grad =
          IsUsualFloat(tensor) && position++ == only && (tensor.requires_grad || !marked);
    });
    if (HasTensor(call, &Tensor::requires_grad)) more.push_back(std::move(call));
  }
  const bool symbolic = Has(check.checks, Check::kSymbolic);
  if (symbolic) more.push_back(With(first, Check::kSymbolic));
  METAGATE_RETURN_IF_ERROR(check.Run(std::move(more)));
  // The user has not asked for the gradient that one of those lacks a formula for.
  if (!marked) check.Forget(FaultOfBackward(first, "no formula"));
  return RunFixedSizes(check, Bit(Check::kSymbolic) | Bit(Check::kBackward));
}

void JudgeBackward(const Trial& trial, std::vector<Fault>& faults) {
  // A formula that fails eagerly has one fault, whatever its trace does.
  const auto* failure = trial.real.Find<remark::Fails>();
  if (failure == nullptr) failure = trial.predicted.Find<remark::Fails>();
  if (failure != nullptr) return faults.push_back(FaultOfBackward(trial.call, failure->stage));
  // The compiler restrides gradients, and the custom ops behind them are checked on their own.
  constexpr KindSet kCompared = Bit(Kind::kDtype) | Bit(Kind::kShape) | Bit(Kind::kCount);
  if ((Compare(trial.predicted, trial.real, /*exact_strides=*/false) & kCompared) != 0)
    faults.push_back({Kind::kBackward, "the traced backward gives other gradients"});
}

}  // namespace

CheckSpec BackwardCheck() {
  return {.differentiates = true,
          .shows = kBackwardKinds | Bit(Kind::kCrash) | Bit(Kind::kLaunch),
          .finds = kBackwardKinds,
          .choose = ChooseBackward,
          .judge = JudgeBackward};
}

}  // namespace metagate
