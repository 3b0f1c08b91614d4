#ifndef METAGATE_GATE_RUN_GRID_H_
#define METAGATE_GATE_RUN_GRID_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "metagate/core/case.h"
#include "metagate/result/result.h"

namespace metagate {

// Tallies one op's compared cases by their operands' dtypes.
class Grid {
 public:
  void Add(const Case& call, bool both_refused, KindSet failing, KindSet warning);

  // In the order of the standard dtypes, and then of the others' names.
  std::vector<GridCell> Cells() const;

 private:
  absl::flat_hash_map<DtypePair, GridCell> cells_;
};

}  // namespace metagate

#endif  // METAGATE_GATE_RUN_GRID_H_
