#ifndef METAGATE_GATE_TRIAGE_SEVERITY_H_
#define METAGATE_GATE_TRIAGE_SEVERITY_H_

#include "metagate/check/check.h"

// Whether a difference fails the gate or only warns.
namespace metagate {

// Those that a case gives by where it came from and what the sides said to it. `ordinary` is
// whether a program would make this call, under whatever check it now runs.
Excuses ExcusesOf(const Trial& trial, Part::Origin origin, bool ordinary);

// Those that a fault adds.
Excuses ExcusesOf(const Fault& fault, const Case& call);

// The kinds that only warn given these excuses, unless `fail_on` has them.
KindSet WarningKinds(Excuses excuses, KindSet fail_on);

}  // namespace metagate

#endif  // METAGATE_GATE_TRIAGE_SEVERITY_H_
