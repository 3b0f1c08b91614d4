#ifndef METAGATE_CLI_COMMANDS_H_
#define METAGATE_CLI_COMMANDS_H_

#include "absl/status/statusor.h"
#include "metagate/driver/options.h"

// The commands of docs/cli.md that only the program has.
namespace metagate::cli {

// Reads the operands, and chooses the subject and its worker by them and by the options.
absl::Status ChooseSubject(Options& options);

// Turns the samples of OpInfo's entries into examples of the dispatcher ops that they reach. No
// globs means every entry. kInvalidArgument if a glob matches no entry; kUnavailable if the
// database cannot be imported.
absl::StatusOr<std::unique_ptr<OpInfoExamples>> CollectOpInfo(const Options& options);

// From now on Ctrl-C, SIGTERM and SIGHUP run the cleanups of io/interrupt.h, print one line and end
// the process by that signal. A closed pipe and a limit on file size become errors of the write.
// Child processes inherit none of this.
void InstallSignalHandlers();

// Each of these returns the exit code.
absl::StatusOr<int> RunConvert(const Options& options);
absl::StatusOr<int> RunSuggest(const Options& options);
absl::StatusOr<int> RunInit(const Options& options);
// The code is the captured command's if that is not 0, else 3 if nothing was captured.
absl::StatusOr<int> RunCapture(const Options& options);

}  // namespace metagate::cli

#endif  // METAGATE_CLI_COMMANDS_H_
