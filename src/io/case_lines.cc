#include "metagate/io/case_lines.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "metagate/core/text.h"
#include "metagate/core/version.h"
#include "metagate/io/byte_source.h"
#include "metagate/io/file.h"

namespace metagate {
namespace {

constexpr absl::string_view kFormatKey = "metagate-format";

absl::Status CheckFormatVersion(absl::string_view text) {
  int64_t version = 0;
  if (!absl::SimpleAtoi(text, &version) || version < 1) {
    return absl::InvalidArgumentError(absl::StrCat("unknown format version ", Excerpt(text),
                                                   "; this release reads ", kCaseFormatVersion));
  }
  if (version <= kCaseFormatVersion) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("format version ", version, " is newer than version ", kCaseFormatVersion,
                   ", which metagate ", Version(), " reads; upgrade metagate"));
}

absl::Status ReadComment(absl::string_view comment, int64_t number, HeaderVisitor on_header) {
  const size_t colon = comment.find(':');
  if (colon == absl::string_view::npos) return absl::OkStatus();
  const std::string key =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(comment.substr(0, colon)));
  const absl::string_view value = absl::StripAsciiWhitespace(comment.substr(colon + 1));
  if (key.empty() || std::any_of(key.begin(), key.end(), absl::ascii_isspace)) {
    return absl::OkStatus();
  }
  return key == kFormatKey ? CheckFormatVersion(value) : on_header(key, value, number);
}

}  // namespace

std::string FormatHeader() { return HeaderLine(kFormatKey, absl::StrCat(kCaseFormatVersion)); }

std::string HeaderLine(absl::string_view key, absl::string_view value) {
  if (value.empty()) return "";
  const std::string line = absl::StrReplaceAll(
      value, {{"\n", "\\n"}, {"\r", "\\r"}, {absl::string_view("\0", 1), "\\0"}});
  return absl::StrCat("# ", key, ": ", line, "\n");
}

std::string RecordingHeader(const SideInfo& side, Symbol target) {
  const Symbol device = side.device.empty() ? target : side.device;
  return absl::StrCat(FormatHeader(), HeaderLine("side", side.recorded ? side.origin : side.name),
                      HeaderLine("role", side.predicts ? "meta" : "real"),
                      HeaderLine("version", side.version), HeaderLine("device", device.view()),
                      HeaderLine("hardware", side.hardware), HeaderLine("metagate", Version()));
}

absl::Status ForEachCaseLine(const std::string& path, HeaderVisitor on_header,
                             CaseLineVisitor on_case) {
  return ForEachLine(path, [&](absl::string_view line, int64_t number) {
    const auto located = [&](const absl::Status& status, absl::string_view separator) {
      if (status.ok()) return status;
      return absl::Status(status.code(),
                          absl::StrCat(InputName(path), ":", number, separator, status.message()));
    };
    const absl::string_view text = absl::StripLeadingAsciiWhitespace(line);
    if (text.empty()) return absl::OkStatus();
    if (text.front() == '#') return located(ReadComment(text.substr(1), number, on_header), ": ");
    const absl::StatusOr<CaseLine> parsed = ParseCaseLine(line);
    return parsed.ok() ? located(on_case(*parsed, number), ": ") : located(parsed.status(), ":");
  });
}

}  // namespace metagate
