#ifndef METAGATE_RESULT_EFFECTS_H_
#define METAGATE_RESULT_EFFECTS_H_

#include <vector>

#include "metagate/result/breach.h"

namespace metagate {

// The `schema` check: what the call wrote and what its outputs share, against what was declared and
// what was predicted.
void AddEffectBreaches(const Op& op, const Case& call, const Outcome& predicted,
                       const Outcome& real, Observed observed, std::vector<Breach>& breaches);

}  // namespace metagate

#endif  // METAGATE_RESULT_EFFECTS_H_
