#ifndef METAGATE_CORE_CONTAINS_H_
#define METAGATE_CORE_CONTAINS_H_

#include <algorithm>
#include <ranges>
#include <vector>

namespace metagate {

// C++23's std::ranges::contains.
bool Contains(const auto& range, const auto& value) {
  return std::ranges::any_of(range, [&](const auto& element) { return element == value; });
}

// What `function` makes of each element.
auto Mapped(const auto& range, const auto& function) {
  const auto mapped = range | std::views::transform(function);
  return std::vector(mapped.begin(), mapped.end());
}

}  // namespace metagate

#endif  // METAGATE_CORE_CONTAINS_H_
