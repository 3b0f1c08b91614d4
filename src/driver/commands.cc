#include "metagate/driver/commands.h"

#include <unistd.h>

#include "metagate/core/text.h"
#include "metagate/driver/check.h"
#include "metagate/io/descriptor.h"
#include "metagate/io/file.h"

namespace metagate {

absl::Status CheckOperandCount(const Options& options) {
  const std::string& command = options.command;
  const size_t needed = OperandsOf(command);
  if (options.operands.size() > needed && command != "merge") {
    return BadInput("unexpected argument ", Excerpt(options.operands[needed]));
  }
  if (options.operands.size() >= needed) return absl::OkStatus();
  return BadInput(command, " needs an argument; see ", command, " --help");
}

absl::StatusOr<int> RunCommand(const Options& options) {
  if (options.command == "run") return RunRecord(options);
  if (options.command == "explain") return RunExplain(options);
  if (options.command == "table") return RunTable(options);
  if (options.command == "list") return RunList(options);
  if (options.command == "merge") return RunMerge(options);
  return RunCheck(options);
}

absl::Status Print(absl::string_view text) { return WriteAtomically("-", text); }

absl::Status PrintBeside(const Outputs& outputs, absl::string_view text) {
  for (const std::string* path :
       {&outputs.json, &outputs.junit, &outputs.markdown, &outputs.html, &outputs.csv}) {
    if (*path != "-") continue;
    WriteAll(STDERR_FILENO, text);
    return absl::OkStatus();
  }
  return Print(text);
}

int ExitCode(absl::string_view program, const absl::StatusOr<int>& code) {
  constexpr int kBadUsage = 2;
  if (code.ok()) return *code;
  WriteAll(STDERR_FILENO, absl::StrCat(program, ": ", code.status().message(), "\n"));
  return absl::IsInvalidArgument(code.status()) ? kBadUsage : static_cast<int>(Verdict::kUnchecked);
}

}  // namespace metagate
