#ifndef METAGATE_CLI_TORCH_OPINFO_H_
#define METAGATE_CLI_TORCH_OPINFO_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/cli/options.h"
#include "metagate/io/scratch_dir.h"
#include "metagate/result/result.h"

namespace metagate::cli {

struct OpInfoExamples {
  std::string examples_file;  // Its values are beside it, in FILE.values/.
  std::vector<SourceResult> sources;
  std::unique_ptr<ScratchDir> folder;  // Holds the files, which go with it.
};

// Turns the samples of PyTorch's OpInfo entries into examples of the dispatcher ops that they
// reach. No globs means every entry. kInvalidArgument if a glob matches no entry; kUnavailable if
// the database cannot be imported.
absl::StatusOr<std::unique_ptr<OpInfoExamples>> CollectOpInfo(const Options& options);

}  // namespace metagate::cli

#endif  // METAGATE_CLI_TORCH_OPINFO_H_
