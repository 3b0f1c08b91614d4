#ifndef METAGATE_EXPECTATIONS_FILE_H_
#define METAGATE_EXPECTATIONS_FILE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "metagate/expectations/expectation.h"

namespace metagate {

// Version 2 adds witnesses and the kind `unchecked`. A file without them stays at version 1.
inline constexpr int kExpectationsVersion = 2;
inline constexpr int64_t kMaxExpectationsBytes = int64_t{16} << 20;

// Reads an expectations file; docs/expectations.md has the format.
absl::StatusOr<std::vector<Expectation>> LoadExpectations(const std::string& path,
                                                          Letters letters = Letters::kFolded);

// The same for a file's text, with "\n" for line ends. `name` stands for the file in locations.
absl::StatusOr<std::vector<Expectation>> ParseExpectations(absl::string_view text,
                                                           absl::string_view name,
                                                           Letters letters = Letters::kFolded);

// Applies the edits to the file as it is now, under a lock and atomically, and creates it if need
// be. Comments, order and reasons stay; entries that differ only in their ops are joined. Returns a
// line for each change, and writes nothing if there is none. A new entry without `reason` is an
// error.
absl::StatusOr<std::vector<std::string>> UpdateExpectations(const std::string& path,
                                                            absl::Span<const ExpectationEdit> edits,
                                                            absl::string_view reason,
                                                            Letters letters = Letters::kFolded);

}  // namespace metagate

#endif  // METAGATE_EXPECTATIONS_FILE_H_
