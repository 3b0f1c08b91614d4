#include "metagate/driver/console.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "metagate/io/descriptor.h"
#include "metagate/io/file.h"

namespace metagate {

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
