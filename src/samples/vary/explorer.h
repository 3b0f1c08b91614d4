#ifndef METAGATE_SAMPLES_VARY_EXPLORER_H_
#define METAGATE_SAMPLES_VARY_EXPLORER_H_

#include <vector>

#include "metagate/samples/vary/change.h"
#include "metagate/samples/vary/change_table.h"

// The budget goes first to single changes, each changed argument that is no tensor also with
// permuted layouts and another dtype. Then to follow-ups, as the dtype of a bias that was added; to
// pairs of dtypes, and each dtype with each mode; and last to mixtures that were not yet tried.
namespace metagate::vary {

// At most `count` of the valid examples, to be varied: one of each overload first, and then those
// that differ most from the ones already taken. Examples alike in all but their numbers count once.
std::vector<BoundCall> ChooseSeeds(const std::vector<BoundCall>& examples, int count);

// The values that the examples give to the seed's parameters, other than tensors.
KnownValues ValuesInExamples(const BoundCall& seed, const std::vector<BoundCall>& examples);

// One valid call to vary.
struct Exploration {
  BoundCall seed;
  KnownValues known;
  std::vector<Dtype> other_dtypes;
  bool strides = true;
  int budget = 0;
  int turn = 0;  // How many seeds of this overload came before: each starts on other changes.
};

// Adds at most `budget` variations of the seed.
void Explore(const Exploration& exploration, Prober& prober, VariationSet& variations);

}  // namespace metagate::vary

#endif  // METAGATE_SAMPLES_VARY_EXPLORER_H_
