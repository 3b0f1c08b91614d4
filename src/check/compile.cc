#include <algorithm>

#include "metagate/check/check.h"

// The net under the other checks: one example goes through the compiler.
namespace metagate {
namespace {

Fault FaultOfCompiling(const std::string& stage) {
  if (stage == "traced backward") return {Kind::kBackward, "the backward cannot be traced"};
  if (stage == "functionalize") return {Kind::kSchema, "the op cannot be functionalised"};
  if (stage == "compiled values") return {Kind::kValues, "the compiled op gives other values"};
  if (stage == "compiled gradients")
    return {Kind::kBackward, "the compiled backward gives other gradients"};
  if (stage == "flexible layout") {
    return {Kind::kRejects, "the op refuses a layout that the compiler may choose",
            "take any layout, or drop the tag flexible_layout"};
  }
  return {Kind::kRejects, "the op cannot be compiled"};
}

absl::Status ChooseCompile(CheckRun& check) {
  const auto failing = [&](CheckRun::Among among) {
    return check.Found(among, /*with_warnings=*/false);
  };
  const auto sound = std::ranges::find_if(check.valid, [&](const Case& call) {
    return (check.FoundIn(call) & (kComparedKinds | Bit(Kind::kMutation) | Bit(Kind::kSchema))) ==
           0;
  });
  const bool wrong = sound == check.valid.end();
  const bool untraceable = wrong || Has(failing(CheckRun::kUnderChecks), Kind::kRejects) ||
                           Has(failing(CheckRun::kAll), Kind::kSchema);
  const bool bad_backward = untraceable || Has(failing(CheckRun::kAll), Kind::kBackward);
  // The compiler runs the fake beside the kernel, in a worker that other cases may have damaged.
  check.ReplaceWorkers();
  METAGATE_RETURN_IF_ERROR(check.Run({With(wrong ? check.valid[0] : *sound, Check::kCompile)}));
  // What the other checks have found may only show again, but none of that changes a gradient.
  for (const auto& [stage, explained] : {std::pair("compiled values", wrong),
                                         {"trace", untraceable},
                                         {"functionalize", untraceable},
                                         {"traced backward", bad_backward}}) {
    if (explained) check.Forget(FaultOfCompiling(stage));
  }
  return absl::OkStatus();
}

void JudgeCompiled(const Trial& trial, std::vector<Fault>& faults) {
  for (const remark::Fails& failure : trial.real.All<remark::Fails>())
    faults.push_back(FaultOfCompiling(failure.stage));
}

}  // namespace

CheckSpec CompileCheck() {
  return {.kernel_alone = true,
          .for_callees = false,
          .slow = true,
          .shows = Bit(Kind::kSchema) | Bit(Kind::kRejects) | Bit(Kind::kBackward) |
                   Bit(Kind::kValues) | Bit(Kind::kCrash),
          .shows_by_values = Bit(Kind::kBackward),
          .choose = ChooseCompile,
          .judge = JudgeCompiled};
}

}  // namespace metagate
