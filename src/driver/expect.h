#ifndef METAGATE_DRIVER_EXPECT_H_
#define METAGATE_DRIVER_EXPECT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/driver/subjects.h"
#include "metagate/expectations/expectation.h"

// --expect and --update.
namespace metagate {

absl::StatusOr<std::vector<Expectation>> ReadExpectations(const Options& options, Letters letters);

// Refuses an entry with a misspelt side, which would never apply.
absl::Status CheckSidesOf(const std::vector<Expectation>& entries, Subjects& subjects,
                          const ChosenSides& chosen);

// Applies the edits, and copies the values that they name to beside the file.
// Returns a line for each change.
absl::StatusOr<std::vector<std::string>> ApplyEdits(const std::string& path, Subjects& subjects,
                                                    const std::vector<ExpectationEdit>& edits,
                                                    const std::string& reason);

// Applies the edits, says so, and makes the result say what the file now expects.
absl::Status UpdateFile(const Options& options, Subjects& subjects,
                        std::vector<ExpectationEdit> edits, Result& result);

}  // namespace metagate

#endif  // METAGATE_DRIVER_EXPECT_H_
