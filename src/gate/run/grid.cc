#include "metagate/gate/run/grid.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "metagate/core/notation.h"

namespace metagate {

void Grid::Add(const Case& call, bool both_refused, KindSet failing, KindSet warning) {
  constexpr int64_t kExamplesOfEach = 2;
  const std::optional<DtypePair> pair = OperandDtypes(call);
  if (!pair) return;
  GridCell& cell = cells_[*pair];
  ++cell.compared;
  cell.both_refused += both_refused ? 1 : 0;
  const KindSet kinds = failing != 0 ? failing : warning;
  if (kinds == 0 || ++(failing != 0 ? cell.failing : cell.warning) > kExamplesOfEach) return;
  cell.examples.insert(
      failing != 0 ? cell.examples.begin() + (cell.failing - 1) : cell.examples.end(),
      absl::StrCat(Name(static_cast<Kind>(std::countr_zero(kinds))), ": ", ToString(call)));
}

std::vector<GridCell> Grid::Cells() const {
  std::vector<GridCell> cells;
  cells.reserve(cells_.size());
  for (const auto& [pair, cell] : cells_) {
    cells.push_back(cell);
    std::tie(cells.back().lhs, cells.back().rhs) = pair;
  }
  const auto key = [](Dtype dtype) {
    return std::pair(std::min(static_cast<size_t>(dtype), kStandardDtypes.size()), Name(dtype));
  };
  std::ranges::sort(cells, [&](const GridCell& a, const GridCell& b) {
    return std::pair(key(a.lhs), key(a.rhs)) < std::pair(key(b.lhs), key(b.rhs));
  });
  return cells;
}

}  // namespace metagate
