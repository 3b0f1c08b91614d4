#ifndef METAGATE_CLI_OPINFO_H_
#define METAGATE_CLI_OPINFO_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/check/result.h"
#include "metagate/io/scratch_dir.h"
#include "metagate/sides/torch.h"

namespace metagate::cli {

struct Harvest {
  std::string examples_file;  // Its values are beside it, in FILE.values/.
  std::vector<SourceResult> sources;
  std::unique_ptr<ScratchDir> folder;  // Holds the files, which go with it.
};

// Turns the samples of PyTorch's OpInfo entries into examples of the dispatcher ops that they
// reach. No globs means every entry. kInvalidArgument if a glob matches no entry; kUnavailable if
// the database cannot be imported.
absl::StatusOr<std::unique_ptr<Harvest>> HarvestOpInfo(const TorchOptions& options,
                                                       const std::vector<std::string>& entry_globs,
                                                       int jobs);

}  // namespace metagate::cli

#endif  // METAGATE_CLI_OPINFO_H_
