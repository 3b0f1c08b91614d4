#ifndef METAGATE_REPORT_MERGE_H_
#define METAGATE_REPORT_MERGE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/result/result.h"

namespace metagate {

struct Shard {
  std::string file;  // For messages.
  Result result;
};

// Joins shards, in any order, into what one run would have found. A missing shard makes the result
// incomplete; one given twice, or from another run, is kInvalidArgument.
absl::StatusOr<Result> MergeShards(std::vector<Shard> shards);

}  // namespace metagate

#endif  // METAGATE_REPORT_MERGE_H_
