#ifndef METAGATE_GATE_TRIAGE_SEVERITY_H_
#define METAGATE_GATE_TRIAGE_SEVERITY_H_

#include <cstdint>

#include "metagate/check/check.h"

// Whether a difference fails the gate or only warns.
namespace metagate {

// What may make a difference matter less, a bit for each.
enum Excuse : uint16_t {
  kAlways = 0,
  kMayBeInvalid = 1 << 0,    // The call is a variation, or an example without its values.
  kStrictMeta = 1 << 1,      // A meta function's own check refused a plain variation.
  kKernelFailsToo = 1 << 2,  // The kernel refused a variation, or died on one that is not ordinary.
  kNoGradAsked = 1 << 3,     // No tensor of the call requires grad.
  kNeverWritten = 1 << 4,    // These three are a fault's Detail.
  kLacksKernel = 1 << 5,
  kScalarOnHost = 1 << 6,
  kKernelElsewhere = 1 << 7,  // The user named no device, and another one has a kernel.
  kOtherSideAnswers =
      1 << 8,  // This side cannot answer by its nature, and another does or none is meant to.
  kValuesNotKept = 1 << 9,  // The samples may be valid only for values that no case has.
  kSwitchedOff = 1 << 10,   // A fault's Detail too.
};
using Excuses = uint16_t;

// Those that a case gives by where it came from and what the sides said to it. `ordinary` is
// whether a program would make this call, under whatever check it now runs.
Excuses ExcusesOf(const Trial& trial, Part::Origin origin, bool ordinary);

// Those that a fault adds.
Excuses ExcusesOf(const Fault& fault, const Case& call);

// The kinds that only warn given these excuses, unless `fail_on` has them.
KindSet WarningKinds(Excuses excuses, KindSet fail_on);

}  // namespace metagate

#endif  // METAGATE_GATE_TRIAGE_SEVERITY_H_
