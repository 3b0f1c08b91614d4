#ifndef METAGATE_CHECK_METRIC_H_
#define METAGATE_CHECK_METRIC_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "metagate/core/outcome.h"

namespace metagate {

// A batch of one op's cases. The last two are set only for a metric of a side.
struct Observation {
  absl::Span<const Case> cases;
  absl::Span<const Outcome> outcomes;
  double seconds = 0;
};

// Is shown each batch of one op, and returns the value so far.
using Meter = std::function<double(const Observation&)>;

// A column of the per-op table.
struct Metric {
  enum Scope : uint8_t {
    kInput,  // Depends on the cases alone: computed once, and shown once beside the op.
    kSide,   // Computed for each side.
  };

  std::string name;
  std::string label;  // For display; empty to use the name.
  Scope scope = kInput;
  // Copied afresh for each op and side, so it may keep state of its own.
  Meter meter;
};

// `time` and `bytes` for each side; `elements` and `dtype-pairs` of the input.
std::vector<Metric> BuiltinMetrics();

}  // namespace metagate

#endif  // METAGATE_CHECK_METRIC_H_
