#include "metagate/check/check.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "metagate/samples/edges.h"

namespace metagate {
namespace {

CheckSet ChecksWhere(absl::FunctionRef<bool(const CheckSpec&)> holds) {
  CheckSet checks = 0;
  for (const Check check : kChecks) {
    if (holds(SpecOf(check))) checks |= Bit(check);
  }
  return checks;
}

// A GPU does not say what it disliked, so only the call can tell the usual causes apart.
void AddRefusedLaunch(const Case& call, const Outcome& real, std::vector<Fault>& faults) {
  if (!real.Find<remark::Launch>()) return;
  const bool empty = HasEmptyTensor(call);
  const bool is_long = IsPastLaunchLimits(call);
  faults.push_back(
      {Kind::kLaunch,
       absl::StrCat("a launch is refused", empty     ? " for an empty input"
                                           : is_long ? " for a long input"
                                                     : ""),
       absl::StrCat("the op returns, and the next one gets the error; ",
                    empty ? "return before launching" : "keep to the limits, or refuse the call")});
}

}  // namespace

const CheckSpec& SpecOf(Check check) {
#define METAGATE_CHECK_SPEC(id, ...) id##Check(),
  static const CheckSpec kSpecs[] = {METAGATE_FOR_EACH_CHECK(METAGATE_CHECK_SPEC)};
  return kSpecs[static_cast<int>(check)];
}

CheckSet ChecksWith(bool CheckSpec::* trait) {
  return ChecksWhere([&](const CheckSpec& spec) { return spec.*trait; });
}

bool RunsUnder(const Case& call, bool CheckSpec::* trait) {
  return std::ranges::any_of(call.with,
                             [&](const Setting& setting) { return SpecOf(setting.check).*trait; });
}

CheckSet ChecksOfPlainCalls() {
  return ChecksWhere([](const CheckSpec& spec) { return spec.choose == nullptr; });
}

CheckSet ChecksThatFind(Kind kind) {
  return ChecksWhere([&](const CheckSpec& spec) { return Has(spec.finds, kind); });
}

KindSet KindsShownBy(const Case& call) {
  KindSet kinds = SpecOf(call.with.empty() ? Check::kSchema : call.with.back().check).shows;
  for (const auto& [check, value] : call.with) {
    if (value.As<None>() == nullptr) kinds |= SpecOf(check).shows_if_set;
  }
  return kinds;
}

KindSet KindsThatCount(KindSet differing, const Case& call) {
  KindSet kinds = differing & KindsShownBy(call);
  for (const Setting& setting : call.with) {
    if (Has(kinds, Kind::kDtype)) kinds &= ~SpecOf(setting.check).part_of_dtype;
  }
  return kinds;
}

KindSet KindsUnseenBy(Observes observes, const Case& call) {
  KindSet kinds = 0;
  if (!observes.values) {
    kinds = Bit(Kind::kValues) | Bit(Kind::kCrash);
    for (const Setting& setting : call.with) kinds |= SpecOf(setting.check).shows_by_values;
  }
  if (!observes.writes) kinds |= Bit(Kind::kMutation);
  if (!observes.aliases) kinds |= Bit(Kind::kAlias) | Bit(Kind::kSchema);
  if (!observes.launches) kinds |= Bit(Kind::kLaunch);
  return kinds;
}

std::vector<Fault> FindFaults(const Trial& trial) {
  std::vector<Fault> faults;
  if (!trial.real.ok()) return faults;
  const CheckSet judges =
      trial.call.with.empty() ? trial.checks & ChecksOfPlainCalls() : ChecksOf(trial.call);
  for (const Check check : kChecks) {
    const CheckSpec& spec = SpecOf(check);
    if (Has(judges, check) && spec.judge != nullptr) spec.judge(trial, faults);
  }
  AddRefusedLaunch(trial.call, trial.real, faults);
  const KindSet shown = KindsShownBy(trial.call);
  std::erase_if(faults, [&](const Fault& fault) { return !Has(shown, fault.kind); });
  return faults;
}

}  // namespace metagate
