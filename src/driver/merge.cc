#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/status.h"
#include "metagate/driver/commands.h"
#include "metagate/io/file.h"
#include "metagate/report/json.h"

namespace metagate {

absl::StatusOr<int> RunMerge(const Options& options) {
  METAGATE_RETURN_IF_ERROR(CheckOutputs(options.outputs));
  std::vector<Shard> shards;
  std::vector<std::string> empty;  // As a job leaves its report when it is killed.
  for (const std::string& file : options.operands) {
    METAGATE_ASSIGN_OR_RETURN(const std::string text, ReadText(file, kMaxJsonBytes));
    if (absl::StripAsciiWhitespace(text).empty()) {
      empty.push_back(absl::StrCat(file, " is empty"));
      continue;
    }
    METAGATE_ASSIGN_OR_RETURN(Result result, ParseJsonReport(text, file));
    shards.push_back({file, std::move(result)});
  }
  if (shards.empty() && !empty.empty()) return Unavailable(empty[0]);
  METAGATE_ASSIGN_OR_RETURN(Result whole, MergeShards(std::move(shards)));
  whole.incomplete.insert(whole.incomplete.end(), empty.begin(), empty.end());
  return Publish(whole, options.outputs);
}

}  // namespace metagate
