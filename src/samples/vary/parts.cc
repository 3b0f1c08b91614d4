#include "metagate/samples/vary/parts.h"

#include <memory>
#include <utility>

#include "metagate/samples/variations.h"

namespace metagate::vary {

std::vector<Part> ExampleParts(std::vector<Case> examples, std::vector<Variation> variations,
                               int budget, bool any_valid) {
  const auto all = std::make_shared<const std::vector<Variation>>(std::move(variations));
  return {MakePart("examples", Part::kExample, std::move(examples)),
          {.name = "variations",
           .origin = Part::kVariation,
           .emit =
               [all](CaseSink sink) {
                 for (const Variation& variation : *all) sink(variation.call, variation.traits);
                 return absl::OkStatus();
               },
           .reduced = budget < VariationOptions().budget,
           .why_empty = budget == 0 ? "the budget is 0"
                        : any_valid ? "the examples have nothing to vary"
                                    : "every example was refused or skipped"}};
}

}  // namespace metagate::vary
