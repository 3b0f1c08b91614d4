#ifndef METAGATE_SAMPLES_REDUCE_H_
#define METAGATE_SAMPLES_REDUCE_H_

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "metagate/core/case.h"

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

}  // namespace metagate

#endif  // METAGATE_SAMPLES_REDUCE_H_
