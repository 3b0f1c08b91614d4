#ifndef METAGATE_SAMPLES_VARY_SEEDS_H_
#define METAGATE_SAMPLES_VARY_SEEDS_H_

#include <vector>

#include "metagate/samples/vary/change.h"

namespace metagate::vary {

// At most `count` of the valid examples, to be varied: one of each overload first, and then those
// that differ most from the ones already taken. Examples alike in all but their numbers count once.
std::vector<BoundCall> ChooseSeeds(const std::vector<BoundCall>& examples, int count);

// The values that the examples give to the seed's parameters, other than tensors.
KnownValues ValuesInExamples(const BoundCall& seed, const std::vector<BoundCall>& examples);

}  // namespace metagate::vary

#endif  // METAGATE_SAMPLES_VARY_SEEDS_H_
