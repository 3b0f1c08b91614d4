#include "metagate/gate/triage/severity.h"

#include <utility>

#include "metagate/gate/triage/cause.h"

namespace metagate {
namespace {

// Every kind fails, unless a row has it and all of that row's excuses hold. docs/findings.md lists
// the rows in this order.
constexpr std::pair<Kind, Excuses> kOnlyWarns[] = {
    {Kind::kSpecializes, kAlways},
    {Kind::kImprecise, kAlways},
    {Kind::kNoBackward, kNoGradAsked},
    {Kind::kNoKernel, kAlways},
    {Kind::kDeviceDependent, kAlways},
    {Kind::kUnguarded, kAlways},
    {Kind::kAccepts, kMayBeInvalid},
    {Kind::kRejects, kStrictMeta},
    {Kind::kCrash, kKernelFailsToo},
    {Kind::kMutation, kNeverWritten},
    {Kind::kBackward, kLacksKernel | kNoGradAsked},
    {Kind::kDevice, kScalarOnHost},
    {Kind::kValues, kSwitchedOff},
    {Kind::kMissing, kKernelElsewhere},
    {Kind::kUnchecked, kKernelElsewhere},
    {Kind::kUnchecked, kOtherSideAnswers},
    {Kind::kMissing, kValuesNotKept},
    {Kind::kUnchecked, kValuesNotKept},
};

}  // namespace

Excuses ExcusesOf(const Trial& trial, Part::Origin origin, bool ordinary) {
  const bool made =
      origin == Part::kVariation || origin == Part::kWitness || origin == Part::kCheck;
  Excuses excuses = 0;
  if ((made || origin == Part::kExample) && !HasNegativeSize(trial.predicted))
    excuses |= kMayBeInvalid;
  if (made && trial.call.with.empty() && RefusesOnPurpose(trial.predicted)) excuses |= kStrictMeta;
  if (made &&
      (trial.real.refused() || (trial.real.died() && (!ordinary || trial.predicted.refused()))))
    excuses |= kKernelFailsToo;
  return excuses;
}

Excuses ExcusesOf(const Fault& fault, const Case& call) {
  return fault.excuses | (HasTensor(call, &Tensor::requires_grad) ? kAlways : kNoGradAsked);
}

KindSet WarningKinds(Excuses excuses, KindSet fail_on) {
  KindSet kinds = 0;
  for (const auto& [kind, needed] : kOnlyWarns) {
    if ((needed & ~excuses) == 0) kinds |= Bit(kind);
  }
  return kinds & ~fail_on;
}

}  // namespace metagate
