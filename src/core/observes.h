#ifndef METAGATE_CORE_OBSERVES_H_
#define METAGATE_CORE_OBSERVES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace metagate {

// What a real side can tell of a call, besides its outputs' descriptions.
struct Observes {
  bool values = true;     // Its kernels run, so what they compute and how they fail is real.
  bool writes = true;     // Which arguments were changed.
  bool aliases = true;    // Which outputs share memory, with each other or with an argument.
  bool launches = false;  // That a device refused a launch.

  friend bool operator==(const Observes&, const Observes&) = default;
};

// The names of the fields that are true.
std::vector<std::string> Names(Observes observes);
absl::StatusOr<Observes> ParseObserves(absl::Span<const std::string> names);

}  // namespace metagate

#endif  // METAGATE_CORE_OBSERVES_H_
