#include "metagate/io/dump_layout.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/status.h"
#include "metagate/io/descriptor.h"
#include "metagate/io/file.h"

namespace metagate {

absl::Status MakeFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  return error ? FileError(path, "make this folder", error.value()) : absl::OkStatus();
}

std::string FindValues(Symbol hash, absl::Span<const std::string> folders) {
  for (const std::string& folder : folders) {
    std::string path = absl::StrCat(folder, "/", hash.view(), ".json");
    if (std::error_code ignored; !hash.empty() && std::filesystem::exists(path, ignored))
      return path;
  }
  return "";
}

std::vector<int64_t> ReadStoredIntegers(Symbol hash, absl::Span<const std::string> folders) {
  const std::string path = FindValues(hash, folders);
  const std::string text = path.empty() ? "" : ReadText(path, int64_t{64} << 20).value_or("");
  const auto stored = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!stored.contains("values") ||
      !std::ranges::all_of(stored["values"], &nlohmann::json::is_number_integer))
    return {};
  return {stored["values"].begin(), stored["values"].end()};
}

absl::Status CopyValues(const Case& call, absl::Span<const std::string> folders,
                        const std::string& to) {
  absl::Status status;
  ForEachTensor(call, [&](const Tensor& tensor) {
    const std::string from = FindValues(tensor.values, folders);  // Recorded sides need none.
    if (from.empty() || !FindValues(tensor.values, {to}).empty()) return;
    status.Update(MakeFolder(to));
    status.Update(CopyAtomically(from, absl::StrCat(to, "/", tensor.values.view(), ".json")));
  });
  return status;
}

bool IsFindingFolder(const std::string& folder) {
  const std::string summary = absl::StrCat(folder, "/", kDumpSummary);
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(summary, ignored)) return false;
  bool ours = false;
  ForEachLine(summary, [&](absl::string_view line, int64_t) {
    ours = absl::StartsWith(line, "# metagate-format:");
    return absl::CancelledError();  // The first line decides.
  }).IgnoreError();
  return ours;
}

absl::StatusOr<std::vector<std::string>> FindFindingFolders(const std::string& folder, int depth) {
  if (IsFindingFolder(folder)) return std::vector{folder};
  std::vector<std::string> found;
  if (depth == 0) return found;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (std::error_code ignored; !entry->is_directory(ignored)) continue;
    METAGATE_ASSIGN_OR_RETURN(const auto below, FindFindingFolders(entry->path(), depth - 1));
    found.insert(found.end(), below.begin(), below.end());
  }
  if (error) return FileError(folder, "read", error.value());
  std::ranges::sort(found);
  return found;
}

}  // namespace metagate
