#ifndef METAGATE_CLI_MERGE_H_
#define METAGATE_CLI_MERGE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/cli/outputs.h"

namespace metagate::cli {

// `metagate merge`: joins shards' JSON reports and publishes the whole. Returns the exit code.
absl::StatusOr<int> RunMerge(const std::vector<std::string>& files, const Outputs& outputs);

}  // namespace metagate::cli

#endif  // METAGATE_CLI_MERGE_H_
