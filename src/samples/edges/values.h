#ifndef METAGATE_SAMPLES_EDGES_VALUES_H_
#define METAGATE_SAMPLES_EDGES_VALUES_H_

#include <string>

#include "absl/types/span.h"
#include "metagate/samples/vary/change.h"

namespace metagate::vary {

// The call with the values of each integer tensor at their edges, one tensor at a time.
Alternatives WithIndexEdges(const BoundCall& call, absl::Span<const std::string> value_dirs);

}  // namespace metagate::vary

#endif  // METAGATE_SAMPLES_EDGES_VALUES_H_
