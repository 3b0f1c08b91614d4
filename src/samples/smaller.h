#ifndef METAGATE_SAMPLES_SMALLER_H_
#define METAGATE_SAMPLES_SMALLER_H_

#include <array>
#include <cstdint>
#include <vector>

#include "metagate/core/op.h"

namespace metagate {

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

}  // namespace metagate

#endif  // METAGATE_SAMPLES_SMALLER_H_
