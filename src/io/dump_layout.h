#ifndef METAGATE_IO_DUMP_LAYOUT_H_
#define METAGATE_IO_DUMP_LAYOUT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "metagate/core/case.h"

// Where a dump keeps its files, for those who write one and those who replay it.
namespace metagate {

// Beside FILE, the folder FILE.values holds the values that its cases name.
inline constexpr absl::string_view kValuesSuffix = ".values";

absl::Status MakeFolder(const std::string& path);

// The file in one of the folders that holds the values with this hash; empty if there is none.
std::string FindValues(Symbol hash, absl::Span<const std::string> folders);

// Copies the values that the case names, if `to` lacks them and they are in one of the folders.
absl::Status CopyValues(const Case& call, absl::Span<const std::string> folders,
                        const std::string& to);

// In a finding's folder. The summary is written first and marks the folder as ours; the cases are
// written last and mark it as complete.
inline constexpr absl::string_view kDumpSummary = "finding.txt";
inline constexpr absl::string_view kDumpCases = "cases.txt";

// Whether the folder holds a summary that a dump wrote.
bool IsFindingFolder(const std::string& folder);

// The findings' folders that lie at most `depth` levels below `folder`, sorted.
absl::StatusOr<std::vector<std::string>> FindFindingFolders(const std::string& folder, int depth);

// The stored values, if they are there and are integers. It is for a worker to say what is wrong.
std::vector<int64_t> ReadStoredIntegers(Symbol hash, absl::Span<const std::string> folders);

}  // namespace metagate

#endif  // METAGATE_IO_DUMP_LAYOUT_H_
