#ifndef METAGATE_SAMPLES_NODES_H_
#define METAGATE_SAMPLES_NODES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "metagate/samples/variations.h"

// The cases of an op that is a node of a graph (Schema::node).
namespace metagate {

// The part `mixed-dtype` without its Python scalars, if the suites have it and the examples show
// an elementwise op of two inputs. Else no part.
absl::StatusOr<std::vector<Part>> MixedDtypesOfNode(const Op& op, absl::Span<const Case> examples,
                                                    absl::Span<const std::string> suites,
                                                    Probe probe);

}  // namespace metagate

#endif  // METAGATE_SAMPLES_NODES_H_
