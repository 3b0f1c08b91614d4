#ifndef METAGATE_DRIVER_COMMANDS_H_
#define METAGATE_DRIVER_COMMANDS_H_

#include "absl/status/statusor.h"
#include "metagate/driver/options.h"

// The commands that the program and a C++ library's test program both have. Each returns the exit
// code.
namespace metagate {

// Runs the one that the options name.
absl::StatusOr<int> RunCommand(const Options& options);

// Refuses too many or too few operands, once any that names the subject is taken out.
absl::Status CheckOperandCount(const Options& options);

absl::StatusOr<int> RunRecord(const Options& options);  // `run`
absl::StatusOr<int> RunExplain(const Options& options);
absl::StatusOr<int> RunTable(const Options& options);
absl::StatusOr<int> RunList(const Options& options);
absl::StatusOr<int> RunMerge(const Options& options);

}  // namespace metagate

#endif  // METAGATE_DRIVER_COMMANDS_H_
