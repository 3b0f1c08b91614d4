#ifndef METAGATE_CLI_CONSOLE_H_
#define METAGATE_CLI_CONSOLE_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "metagate/report/outputs.h"

namespace metagate::cli {

// Writes to standard output.
absl::Status Print(absl::string_view text);

// The same, but to standard error if a report has taken standard output.
absl::Status PrintBeside(const Outputs& outputs, absl::string_view text);

// From now on Ctrl-C, SIGTERM and SIGHUP run the cleanups of io/interrupt.h, print one line and end
// the process by that signal. A closed pipe and a limit on file size become errors of the write.
// Child processes inherit none of this.
void InstallSignalHandlers();

}  // namespace metagate::cli

#endif  // METAGATE_CLI_CONSOLE_H_
