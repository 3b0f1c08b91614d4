#include "metagate/driver/commands.h"

#include "absl/strings/str_cat.h"
#include "metagate/core/text.h"
#include "metagate/driver/check.h"

namespace metagate {

absl::Status CheckOperandCount(const Options& options) {
  const std::string& command = options.command;
  const size_t needed = command == "check" || command == "list" || command == "suggest" ? 0 : 1;
  if (options.operands.size() > needed && command != "merge") {
    return absl::InvalidArgumentError(
        absl::StrCat("unexpected argument ", Excerpt(options.operands[needed])));
  }
  if (options.operands.size() >= needed) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(command, " needs an argument; see ", command, " --help"));
}

absl::StatusOr<int> RunCommand(const Options& options) {
  if (options.command == "run") return RunRecord(options);
  if (options.command == "explain") return RunExplain(options);
  if (options.command == "table") return RunTable(options);
  if (options.command == "list") return RunList(options);
  if (options.command == "merge") return RunMerge(options);
  return RunCheck(options);
}

}  // namespace metagate
