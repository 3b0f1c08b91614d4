#include "metagate/check/metric.h"

#include <set>

namespace metagate {
namespace {

// A meter that adds up what `measure` gives for each batch.
Meter Summed(double (*measure)(const Observation&)) {
  return
      [measure, total = 0.0](const Observation& batch) mutable { return total += measure(batch); };
}

// The storage of the outputs that alias no argument: what a real side allocated, or a meta side
// plans.
double AllocatedBytes(const Observation& batch) {
  double bytes = 0;
  for (const Outcome& outcome : batch.outcomes) {
    for (const Output& output : outcome.outputs) {
      const auto* tensor = output.value.As<Tensor>();
      if (tensor == nullptr || output.alias || Elements(*tensor) == kUnknown) continue;
      bytes += static_cast<double>(StorageElements(*tensor)) * ElementSize(tensor->dtype);
    }
  }
  return bytes;
}

double InputElements(const Observation& batch) {
  double elements = 0;
  for (const Case& call : batch.cases) {
    ForEachTensor(call,
                  [&](const Tensor& tensor) { elements += static_cast<double>(Elements(tensor)); });
  }
  return elements;
}

}  // namespace

std::vector<Metric> BuiltinMetrics() {
  const Meter dtype_pairs = [seen = std::set<DtypePair>()](const Observation& batch) mutable {
    for (const Case& call : batch.cases) {
      if (const std::optional<DtypePair> pair = OperandDtypes(call)) seen.insert(*pair);
    }
    return static_cast<double>(seen.size());
  };
  return {
      {.name = "time",
       .label = "seconds",
       .scope = Metric::kSide,
       .meter = Summed([](const Observation& batch) { return batch.seconds; })},
      {.name = "bytes", .scope = Metric::kSide, .meter = Summed(AllocatedBytes)},
      {.name = "elements", .meter = Summed(InputElements)},
      {.name = "dtype-pairs", .label = "dtype pairs", .meter = dtype_pairs},
  };
}

}  // namespace metagate
