#ifndef METAGATE_SAMPLES_NODES_STEPS_H_
#define METAGATE_SAMPLES_NODES_STEPS_H_

#include <optional>

#include "absl/types/span.h"
#include "metagate/samples/variations.h"
#include "metagate/samples/vary/change_table.h"

// The variations that only a node has. Each `Add` stops when the set has `limit` of them.
namespace metagate::vary {

// Besides the usual variations, it changes the values of short inputs, goes through the op's
// versions, and changes what a meta side is told of the inputs. False if no example is valid.
bool VaryNode(const Op& op, absl::Span<const Case> given, const VariationOptions& options,
              Prober& prober, VariationSet& variations);

// The call with its short inputs as plain numbers and lists, which are then varied as attributes
// are. An input that the call lacks counts if it is short in an example.
BoundCall WithInputsAsNumbers(const BoundCall& call, absl::Span<const BoundCall> examples);

// Gives the floats that WithInputsAsNumbers has freed values that binary cannot hold.
void AddFractions(const BoundCall& seed, int limit, VariationSet& variations);

// The call in another version of its op, in which an attribute may have become an input. Nothing
// if that version lacks something that the call gives, or needs something that it does not.
std::optional<Case> InVersion(const Op& op, const Case& call, const Schema& version);

// Spreads the valid calls over the op's other versions.
void AddVersions(const Op& op, absl::Span<const Case> valid, int limit, Prober& prober,
                 VariationSet& variations);

// The valid calls with an input made a constant or not, one size a symbol, or one rank hidden.
void AddViews(const Op& op, absl::Span<const Case> valid, int limit, VariationSet& variations);

}  // namespace metagate::vary

#endif  // METAGATE_SAMPLES_NODES_STEPS_H_
