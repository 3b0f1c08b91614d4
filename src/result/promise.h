#ifndef METAGATE_RESULT_PROMISE_H_
#define METAGATE_RESULT_PROMISE_H_

#include <string>

#include "metagate/core/outcome.h"

namespace metagate {

// Whether the outcome has formulas for sizes that depend on data, or symbols for such formulas.
bool MakesPromises(const Outcome& predicted);

struct Solution {
  Outcome predicted;   // With a number for each formula that has one.
  std::string broken;  // How the real sizes break the promise; empty if they keep it.
};

// Gives each symbol its value as a compiler does, from the first real size that was predicted as
// that symbol or a multiple of it. Both outcomes have the same number of outputs.
Solution Solve(const Outcome& predicted, const Outcome& real);

}  // namespace metagate

#endif  // METAGATE_RESULT_PROMISE_H_
