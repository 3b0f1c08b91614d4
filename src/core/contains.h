#ifndef METAGATE_CORE_CONTAINS_H_
#define METAGATE_CORE_CONTAINS_H_

#include <algorithm>

namespace metagate {

// C++23's std::ranges::contains.
bool Contains(const auto& range, const auto& value) {
  return std::ranges::any_of(range, [&](const auto& element) { return element == value; });
}

}  // namespace metagate

#endif  // METAGATE_CORE_CONTAINS_H_
