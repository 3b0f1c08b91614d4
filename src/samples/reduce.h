#ifndef METAGATE_SAMPLES_REDUCE_H_
#define METAGATE_SAMPLES_REDUCE_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "metagate/core/case.h"
#include "metagate/core/op.h"

// Making a case smaller: the one reducer, and the two orders that it goes by.
namespace metagate {

// Takes one step down after another, for as long as something still holds. `steps` gives what lies
// a step below a call in some order, the best first. `first_holding` gives the position of the
// first of those for which it holds, or nothing to stop.
template <typename Call>
Call Reduce(Call call, const auto& steps, const auto& first_holding) {
  while (true) {
    std::vector<Call> below = steps(call);
    const std::optional<size_t> found = first_holding(below);
    if (!found) return call;
    call = std::move(below[*found]);
  }
}

// The distinct candidates that come before `call` by their `rank`, in that order.
std::vector<Case> StepsBelow(const Case& call, std::vector<Case> candidates, const auto& rank) {
  const auto limit = rank(call);
  std::multimap<decltype(rank(call)), Case> below;
  absl::flat_hash_set<uint64_t> seen;
  for (Case& candidate : candidates) {
    if (const auto own = rank(candidate); own < limit && seen.insert(Fingerprint(candidate)).second)
      below.emplace(own, std::move(candidate));
  }
  candidates.clear();
  for (auto& [own, candidate] : below) candidates.push_back(std::move(candidate));
  return candidates;
}

// Orders cases by how hard they are to read: first by ranks and arguments, then by marks, unusual
// dtypes and sizes.
using Complexity = std::array<int64_t, 5>;
Complexity ComplexityOf(const Op& op, const Case& call);

inline auto ByComplexity(const Op& op) {
  return [&op](const Case& call) { return ComplexityOf(op, call); };
}

// Distinct cases that are one step simpler, the simplest first. A step keeps each tensor's layout,
// and changes equal sizes together as well as apart.
std::vector<Case> SimplerCases(const Op& op, const Case& call);

// A case that differs from the user's example in one thing shows what that thing does.
// From the nearest example: how many things differ, and then by how much.
using Distance = std::array<int64_t, 2>;
Distance DistanceFrom(const Op& op, absl::Span<const Case> examples, const Case& call);

// Distinct cases that are a step nearer to the examples, the nearest first.
std::vector<Case> NearerCases(const Op& op, absl::Span<const Case> examples, const Case& call);

}  // namespace metagate

#endif  // METAGATE_SAMPLES_REDUCE_H_
