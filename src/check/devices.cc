#include <algorithm>

#include "absl/strings/str_cat.h"
#include "metagate/check/check.h"
#include "metagate/core/status.h"

// Leaves a 0-dim argument on the host, beside ranked ones on a fake GPU.
namespace metagate {
namespace {

absl::Status ChooseHostScalars(CheckRun& check) {
  const auto movable = [](const Tensor& tensor) { return tensor.rank() == 0 && !tensor.storage; };
  const auto ranked = [](const Tensor& tensor) {
    return tensor.rank() > 0 && tensor.device.empty();
  };
  std::vector<Case> cases;
  for (const Case& example :
       DiverseCases(CasesWith(CasesWith(check.examples, ranked), movable), kAllAspects, 4)) {
    for (size_t i = 0; i < example.args.size(); ++i) {
      Case call = With(example, Check::kDevices);
      auto* tensor = call.args[i].value.As<Tensor>();
      if (tensor == nullptr || !movable(*tensor)) continue;
      tensor->device = CpuDevice();
      cases.push_back(std::move(call));
    }
  }
  METAGATE_RETURN_IF_ERROR(check.Run(std::move(cases)));
  if (check.LacksAPrediction()) check.note = "not judged where the fake cannot run on a fake GPU";
  return absl::OkStatus();
}

// An output that only a 0-dim argument went into may rightly follow it to the host.
void JudgeHostOutputs(const Trial& trial, std::vector<Fault>& faults) {
  for (size_t i = 0; i < std::min(trial.predicted.outputs.size(), trial.real.outputs.size()); ++i) {
    const auto* said = trial.predicted.outputs[i].value.As<Tensor>();
    const auto* tensor = trial.real.outputs[i].value.As<Tensor>();
    if (said == nullptr || tensor == nullptr || said->device == tensor->device) continue;
    faults.push_back({Kind::kDevice, absl::StrCat("output ", i, " is predicted on the host"),
                      "make it from a ranked argument, since a 0-dim one may stay on the host",
                      Fault::kFirm, said->rank() == 0 ? kScalarOnHost : kAlways});
  }
}

}  // namespace

CheckSpec DevicesCheck() {
  return {.marks_devices = true,
          .shows = Bit(Kind::kDevice),
          .choose = ChooseHostScalars,
          .judge = JudgeHostOutputs};
}

}  // namespace metagate
