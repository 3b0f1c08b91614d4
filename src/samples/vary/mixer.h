#ifndef METAGATE_SAMPLES_VARY_MIXER_H_
#define METAGATE_SAMPLES_VARY_MIXER_H_

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "metagate/samples/vary/change_table.h"

namespace metagate::vary {

// Makes valid variants with several changes each. One with five changes tries ten pairs of them at
// the price of one case, and each change is picked for the pairs that it adds to those tried so
// far.
class Mixer {
 public:
  explicit Mixer(ChangeTable& table) : table_(table) {}

  std::vector<Variant> Mix(const Variant& seed, int count);

 private:
  // A change for the variant, or -1. An id stands in the urn as often as it deserves to be drawn.
  int Pick(const Variant& variant, const std::vector<int>& urn);

  ChangeTable& table_;
  Random random_;
  absl::flat_hash_map<std::pair<int, int>, int> tried_;  // How often each pair was picked.
};

}  // namespace metagate::vary

#endif  // METAGATE_SAMPLES_VARY_MIXER_H_
