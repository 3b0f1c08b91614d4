#ifndef METAGATE_SAMPLES_EDGES_H_
#define METAGATE_SAMPLES_EDGES_H_

#include <optional>
#include <string>
#include <vector>

#include "metagate/samples/variations.h"

// Variations for the checks. They are apart from those of variations.h, which expectations pin.
namespace metagate {

// Of a tensor in a long case that a CPU may have to compute.
inline constexpr int64_t kMostLongElements = int64_t{1} << 22;

// Valid calls with the values of index tensors at their edges, with a size of 0 or 1 beside two
// changed arguments, and with each pair of dtypes among three or more tensors. The examples are
// valid.
absl::StatusOr<std::vector<Case>> FindEdges(const Op& op, absl::Span<const Case> examples,
                                            const VariationOptions& options, Probe probe);

// Calls with one size past a GPU launch's limit of 65,535, and the others as small as may be.
// `for_launches` adds far longer ones, which cost little only where a GPU or nothing computes them.
absl::StatusOr<std::vector<Case>> FindLongCases(const Op& op, absl::Span<const Case> examples,
                                                bool for_launches, Probe probe);

bool IsPastLaunchLimits(const Case& call);

// Whether the side ran out of time or memory.
bool IsExhausted(const Outcome& outcome);

// The call with data that selects nothing, everything and unequal shares, whatever it selects by.
std::vector<Case> WithOtherData(const Case& call);

// The call with floats that are huge, that are not finite, and that are all positive; and with
// small integers of both signs.
std::vector<Case> WithExtremeData(const Case& call);

struct SizePlace {
  std::string argument;  // "x" or "xs[1]".
  int dim = -1;          // None for an int.
};

// A valid call in which the place has the first of `sizes` that the kernel takes, given its old
// one, and in which the sizes that must go with it do.
absl::StatusOr<std::optional<Case>> FindResized(const Op& op, const Case& call,
                                                const SizePlace& place,
                                                absl::FunctionRef<Dims(int64_t)> sizes,
                                                Probe probe);

}  // namespace metagate

#endif  // METAGATE_SAMPLES_EDGES_H_
