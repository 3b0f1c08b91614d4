#ifndef METAGATE_IO_DUMP_LAYOUT_H_
#define METAGATE_IO_DUMP_LAYOUT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

// Where a dump keeps its files, for those who write one and those who replay it.
namespace metagate {

// Beside FILE, the folder FILE.values holds the values that its cases name.
inline constexpr absl::string_view kValuesSuffix = ".values";

// In a finding's folder. The summary is written first and marks the folder as ours; the cases are
// written last and mark it as complete.
inline constexpr absl::string_view kDumpSummary = "finding.txt";
inline constexpr absl::string_view kDumpCases = "cases.txt";

// Whether the folder holds a summary that a dump wrote.
bool IsFindingFolder(const std::string& folder);

// The findings' folders that lie at most `depth` levels below `folder`, sorted.
absl::StatusOr<std::vector<std::string>> FindFindingFolders(const std::string& folder, int depth);

}  // namespace metagate

#endif  // METAGATE_IO_DUMP_LAYOUT_H_
