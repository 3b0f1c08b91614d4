#ifndef METAGATE_SAMPLES_NEARER_H_
#define METAGATE_SAMPLES_NEARER_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "metagate/core/op.h"

// A case that differs from the user's example in one thing shows what that thing does.
namespace metagate {

// From the nearest example: how many things differ, and then by how much.
using Distance = std::array<int64_t, 2>;
Distance DistanceFrom(const Op& op, absl::Span<const Case> examples, const Case& call);

// Distinct cases that are a step nearer to the examples, the nearest first.
std::vector<Case> NearerCases(const Op& op, absl::Span<const Case> examples, const Case& call);

}  // namespace metagate

#endif  // METAGATE_SAMPLES_NEARER_H_
