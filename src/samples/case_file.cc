#include "metagate/samples/case_file.h"

#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/io/case_lines.h"
#include "metagate/io/dump_layout.h"
#include "metagate/io/file.h"

namespace metagate {
namespace {

// Its lines are "NUMBER CASE", with ">" first if recorded, and an empty one ends a file. Each op's
// own stream holds bare cases.
constexpr int kAllCasesStream = 0;

// Deep enough for a folder into which the dumps of several CI jobs were gathered.
constexpr int kDumpSearchDepth = 3;

bool IsFolder(const std::string& path) {
  std::error_code ignored;
  return path != "-" && std::filesystem::is_directory(path, ignored);
}

// The files that a path stands for: itself, or those of a dump.
absl::StatusOr<std::vector<std::string>> CaseFilesAt(const std::string& path) {
  if (!IsFolder(path)) return std::vector{path};
  METAGATE_ASSIGN_OR_RETURN(std::vector<std::string> files,
                            FindFindingFolders(path, kDumpSearchDepth));
  if (std::error_code ignored; files.empty() && !std::filesystem::is_empty(path, ignored)) {
    return BadInput(path, ": is a folder that holds no dump; name a file of cases");
  }
  for (std::string& file : files) file = std::filesystem::path(file) / std::string(kDumpCases);
  return files;
}

// Where the values of the file's cases may be.
std::vector<std::string> ValueDirCandidates(const std::string& file) {
  if (file == "-") return {};
  if (const std::string folder = FolderOf(file); IsFindingFolder(folder)) {
    return {absl::StrCat(folder, "/", kDumpCases, kValuesSuffix)};
  }
  return {absl::StrCat(file, kValuesSuffix),
          absl::StrCat(absl::StripSuffix(file, ".gz"), kValuesSuffix)};
}

}  // namespace

absl::StatusOr<std::shared_ptr<CaseFile>> CaseFile::Load(const std::vector<std::string>& paths,
                                                         Validator validate, Letters letters) {
  auto cases = std::make_shared<CaseFile>();
  for (const std::string& path : paths) {
    METAGATE_ASSIGN_OR_RETURN(const std::vector<std::string> files, CaseFilesAt(path));
    for (const std::string& file : files)
      METAGATE_RETURN_IF_ERROR(cases->Read(file, validate, letters));
  }
  return cases;
}

absl::Status CaseFile::Read(const std::string& path, Validator validate, Letters letters) {
  Symbol last_op;
  int stream = 0;
  std::string text;
  METAGATE_RETURN_IF_ERROR(ForEachCaseLine(
      path, [](absl::string_view, absl::string_view, int64_t) { return absl::OkStatus(); },
      [&](const CaseLine& line, int64_t number) {
        METAGATE_RETURN_IF_ERROR(validate(line.call, line.outcome.has_value()));
        if (std::exchange(last_op, line.call.op) != line.call.op) {
          const auto [entry, added] =
              streams_.try_emplace(PlainName(line.call.op.view()), ops_.size() + 1);
          if (added) ops_.push_back(entry->first);
          stream = entry->second;
        }
        text.clear();
        absl::StrAppend(&text, line.outcome ? ">" : "", number, " ");
        const size_t case_start = text.size();
        AppendCase(line.call, text);
        METAGATE_RETURN_IF_ERROR(spool_.Append(kAllCasesStream, text));
        return spool_.Append(stream, absl::string_view(text).substr(case_start));
      },
      letters));
  file_names_.push_back(InputName(path));
  METAGATE_RETURN_IF_ERROR(spool_.Append(kAllCasesStream, ""));
  for (const std::string& dir : ValueDirCandidates(path)) {
    if (IsFolder(dir) && !Contains(value_dirs_, dir)) {
      value_dirs_.push_back(dir);
    }
  }
  return absl::OkStatus();
}

absl::Status CaseFile::Emit(absl::string_view op, CaseSink sink) const {
  const auto entry = streams_.find(op);
  if (entry == streams_.end()) return absl::OkStatus();
  return spool_.Replay(entry->second, [&](absl::string_view text) {
    const absl::StatusOr<Case> call = ParseCase(text, Letters::kKept);
    if (call.ok()) sink(*call, {});
    return call.status();
  });
}

absl::Status CaseFile::Validate(Validator validate) const {
  auto file = file_names_.begin();
  return spool_.Replay(kAllCasesStream, [&](absl::string_view text) {
    if (text.empty()) {
      ++file;
      return absl::OkStatus();
    }
    const bool recorded = absl::ConsumePrefix(&text, ">");
    const size_t space = text.find(' ');
    const absl::StatusOr<Case> call = ParseCase(text.substr(space + 1), Letters::kKept);
    absl::Status status = call.ok() ? validate(*call, recorded) : call.status();
    if (status.ok()) return status;
    return absl::Status(status.code(),
                        absl::StrCat(*file, ":", text.substr(0, space), ": ", status.message()));
  });
}

}  // namespace metagate
