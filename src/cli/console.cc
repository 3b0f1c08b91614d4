#include "metagate/cli/console.h"

#include <unistd.h>

#include "metagate/io/descriptor.h"
#include "metagate/io/file.h"

namespace metagate::cli {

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

}  // namespace metagate::cli
