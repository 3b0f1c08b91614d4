#ifndef METAGATE_DRIVER_CONSOLE_H_
#define METAGATE_DRIVER_CONSOLE_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "metagate/report/outputs.h"

namespace metagate {

// Writes to standard output.
absl::Status Print(absl::string_view text);

// The same, but to standard error if a report has taken standard output.
absl::Status PrintBeside(const Outputs& outputs, absl::string_view text);

// Prints the error if there is one, after the program's name, and gives the exit code.
int ExitCode(absl::string_view program, const absl::StatusOr<int>& code);

}  // namespace metagate

#endif  // METAGATE_DRIVER_CONSOLE_H_
