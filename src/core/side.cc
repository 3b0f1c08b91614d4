#include "metagate/core/side.h"

namespace metagate {

absl::Status RunOne(Side& side, const Case& call, Batch batch, Outcome& outcome) {
  batch.cases = {&call, 1};
  return side.Run(batch, {&outcome, 1});
}

}  // namespace metagate
