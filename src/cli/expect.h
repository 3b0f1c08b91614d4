#ifndef METAGATE_CLI_EXPECT_H_
#define METAGATE_CLI_EXPECT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/check/expectation.h"
#include "metagate/cli/workbench.h"

// --expect and --update.
namespace metagate::cli {

absl::StatusOr<std::vector<Expectation>> ReadExpectations(const Options& options);

// Refuses an entry with a misspelt side, which would never apply.
absl::Status CheckSidesOf(const std::vector<Expectation>& entries, Workbench& bench,
                          const Lineup& lineup);

// Applies the edits, and copies the values that they name from `value_dirs` to beside the file.
// Returns a line for each change.
absl::StatusOr<std::vector<std::string>> ApplyEdits(const std::string& path,
                                                    const std::vector<std::string>& value_dirs,
                                                    const std::vector<ExpectationEdit>& edits,
                                                    const std::string& reason);

// Applies the edits, says so, and makes the result say what the file now expects.
absl::Status UpdateFile(const Options& options, const std::vector<std::string>& value_dirs,
                        const std::vector<ExpectationEdit>& edits, Result& result);

}  // namespace metagate::cli

#endif  // METAGATE_CLI_EXPECT_H_
