#ifndef METAGATE_IO_CASE_LINES_H_
#define METAGATE_IO_CASE_LINES_H_

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "metagate/core/notation.h"
#include "metagate/core/side.h"

// The format that case files, example files and recordings share: a case a line, among blank lines
// and comments. A comment of the form `# key: value` is a header.
namespace metagate {

inline constexpr int kCaseFormatVersion = 1;

// The line that declares the version: "# metagate-format: 1\n".
std::string FormatHeader();

// "# key: value\n", on one line whatever the value holds; nothing if the value is empty.
std::string HeaderLine(absl::string_view key, absl::string_view value);

// All the headers of a recording of this side. `target` is the device that a meta side predicts
// for.
std::string RecordingHeader(const SideInfo& side, Symbol target);

// The marks by which a file that was cut short is noticed: one before its first case, and one
// before its last, so that its last line is still a case.
std::string FirstCaseMark();
std::string LastCaseMark(int64_t cases);

// `key` is in lower case.
using HeaderVisitor =
    absl::FunctionRef<absl::Status(absl::string_view key, absl::string_view value, int64_t number)>;
using CaseLineVisitor = absl::FunctionRef<absl::Status(const CaseLine& line, int64_t number)>;

// Reads the file as ForEachLine does, and refuses one that is cut short or of a newer format.
// "FILE:LINE: " is put before a visitor's error.
absl::Status ForEachCaseLine(const std::string& path, HeaderVisitor on_header,
                             CaseLineVisitor on_case, Letters letters = Letters::kFolded);

}  // namespace metagate

#endif  // METAGATE_IO_CASE_LINES_H_
