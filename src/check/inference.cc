#include "metagate/check/check.h"

// Runs the kernel as a server does, with autograd's part of the dispatcher left out.
namespace metagate {
namespace {

absl::Status ChooseInference(CheckRun& check) {
  return check.RunDiverse(check.valid, kDtypes | kOtherArguments, 6);
}

void JudgeInference(const Trial& trial, std::vector<Fault>& faults) {
  if (!trial.real.Find<remark::Fails>()) return;
  faults.push_back(
      {Kind::kRejects, "the op raises only under inference mode",
       "register a kernel for the device, not only for autograd, and use no version counter"});
}

}  // namespace

CheckSpec InferenceCheck() {
  return {.kernel_alone = true,
          .for_callees = false,
          .shows = Bit(Kind::kRejects) | Bit(Kind::kCrash),
          .choose = ChooseInference,
          .judge = JudgeInference};
}

}  // namespace metagate
