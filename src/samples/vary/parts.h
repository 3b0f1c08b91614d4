#ifndef METAGATE_SAMPLES_VARY_PARTS_H_
#define METAGATE_SAMPLES_VARY_PARTS_H_

#include <vector>

#include "metagate/samples/vary/change_table.h"

namespace metagate::vary {

// The parts "examples" and "variations". `any_valid` is whether the kernel took an example.
std::vector<Part> ExampleParts(std::vector<Case> examples, std::vector<Variation> variations,
                               int budget, bool any_valid);

}  // namespace metagate::vary

#endif  // METAGATE_SAMPLES_VARY_PARTS_H_
