#ifndef METAGATE_DRIVER_COMMANDS_H_
#define METAGATE_DRIVER_COMMANDS_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "metagate/driver/options.h"
#include "metagate/report/outputs.h"

// The commands that the program and a C++ library's test program both have, and how they print.
// Each command returns the exit code.
namespace metagate {

// Runs the one that the options name.
absl::StatusOr<int> RunCommand(const Options& options);

// How many it needs, besides any that names the subject.
inline size_t OperandsOf(absl::string_view command) {
  return command == "check" || command == "list" || command == "suggest" ? 0 : 1;
}

// Refuses too many or too few operands, once any that names the subject is taken out.
absl::Status CheckOperandCount(const Options& options);

absl::StatusOr<int> RunRecord(const Options& options);  // `run`
absl::StatusOr<int> RunExplain(const Options& options);
absl::StatusOr<int> RunTable(const Options& options);
absl::StatusOr<int> RunList(const Options& options);
absl::StatusOr<int> RunMerge(const Options& options);

// Writes to standard output.
absl::Status Print(absl::string_view text);

// The same, but to standard error if a report has taken standard output.
absl::Status PrintBeside(const Outputs& outputs, absl::string_view text);

// Prints the error if there is one, after the program's name, and gives the exit code.
int ExitCode(absl::string_view program, const absl::StatusOr<int>& code);

}  // namespace metagate

#endif  // METAGATE_DRIVER_COMMANDS_H_
