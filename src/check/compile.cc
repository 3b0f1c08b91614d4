#include <bit>

#include "absl/strings/str_cat.h"
#include "metagate/check/check.h"

// The net under the other checks: one example goes through the compiler.
namespace metagate {
namespace {

absl::Status ChooseCompile(CheckRun& check) {
  // What the other checks have found would only show again.
  const auto failing = [&](CheckRun::Among among) {
    return check.Found(among, /*with_warnings=*/false);
  };
  KindSet found =
      failing(CheckRun::kExamples) | (failing(CheckRun::kUnderChecks) & Bit(Kind::kRejects));
  const KindSet anywhere = failing(CheckRun::kAll);
  for (int i = 0; i < kCheckCount; ++i) found |= anywhere & SpecOf(static_cast<Check>(i)).finds;
  found &= ~Bit(Kind::kNoBackward);
  if (found != 0) {
    check.note = absl::StrCat("not run: the op has a finding of kind ",
                              Name(static_cast<Kind>(std::countr_zero(found))));
    return absl::OkStatus();
  }
  // The compiler runs the fake beside the kernel, in a worker that other cases may have damaged.
  check.ReplaceWorkers();
  return check.Run({With(check.valid[0], Check::kCompile)});
}

Fault FaultOfCompiling(const std::string& stage) {
  if (stage == "traced backward") return {Kind::kBackward, "the backward cannot be traced"};
  if (stage == "functionalize") return {Kind::kSchema, "the op cannot be functionalised"};
  if (stage == "compiled values") return {Kind::kValues, "the compiled op gives other values"};
  if (stage == "compiled gradients")
    return {Kind::kBackward, "the compiled backward gives other gradients"};
  return {Kind::kRejects, "the op cannot be compiled"};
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
