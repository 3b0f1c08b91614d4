#include "metagate/io/case_lines.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/core/version.h"
#include "metagate/io/file.h"

namespace metagate {
namespace {

constexpr absl::string_view kFormatKey = "metagate-format";
constexpr absl::string_view kMarkKey = "metagate";
constexpr absl::string_view kFirstMark = "the cases begin";
constexpr absl::string_view kLastMark = "the last case is number";

absl::Status CheckFormatVersion(absl::string_view text) {
  int64_t version = 0;
  if (!absl::SimpleAtoi(text, &version) || version < 1) {
    return BadInput("unknown format version ", Excerpt(text), "; this release reads ",
                    kCaseFormatVersion);
  }
  if (version <= kCaseFormatVersion) return absl::OkStatus();
  return BadInput("format version ", version, " is newer than version ", kCaseFormatVersion,
                  ", which metagate ", Version(), " reads; upgrade metagate");
}

absl::Status ReadComment(absl::string_view comment, int64_t number, HeaderVisitor on_header) {
  const size_t colon = comment.find(':');
  if (colon == absl::string_view::npos) return absl::OkStatus();
  const std::string key =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(comment.substr(0, colon)));
  const absl::string_view value = absl::StripAsciiWhitespace(comment.substr(colon + 1));
  if (key.empty() || std::ranges::any_of(key, absl::ascii_isspace)) {
    return absl::OkStatus();
  }
  return key == kFormatKey ? CheckFormatVersion(value) : on_header(key, value, number);
}

// Follows the marks of a file. A filter may have dropped cases or reordered lines, so a case is
// missed only if all those before it are there.
class CutDetector {
 public:
  void NoteHeader(absl::string_view key, absl::string_view value) {
    int64_t last = 0;
    if (key != kMarkKey) return;
    if (absl::EqualsIgnoreCase(value, kFirstMark)) {
      cut_ |= awaits_last_;
      ++unclosed_;
      cases_ = 0;
    } else if (absl::StartsWithIgnoreCase(value, kLastMark) &&
               absl::SimpleAtoi(value.substr(kLastMark.size()), &last)) {
      --unclosed_;
      awaits_last_ = last > 1 && cases_ == last - 1;
    }
  }
  void NoteCase() {
    ++cases_;
    awaits_last_ = false;
  }
  bool IsCut() const { return cut_ || awaits_last_ || unclosed_ > 0; }

 private:
  int64_t unclosed_ = 0;
  int64_t cases_ = 0;
  bool awaits_last_ = false;
  bool cut_ = false;
};

}  // namespace

std::string FirstCaseMark() { return HeaderLine(kMarkKey, kFirstMark); }

std::string LastCaseMark(int64_t cases) {
  return HeaderLine(kMarkKey, absl::StrCat(kLastMark, " ", cases));
}

std::string FormatHeader() { return HeaderLine(kFormatKey, absl::StrCat(kCaseFormatVersion)); }

std::string HeaderLine(absl::string_view key, absl::string_view value) {
  if (value.empty()) return "";
  const std::string line = absl::StrReplaceAll(
      value, {{"\n", "\\n"}, {"\r", "\\r"}, {absl::string_view("\0", 1), "\\0"}});
  return absl::StrCat("# ", key, ": ", line, "\n");
}

std::string RecordingHeader(const SideInfo& side, Symbol target) {
  const Symbol device = side.device.empty() ? target : side.device;
  return absl::StrCat(
      FormatHeader(), HeaderLine("side", side.recorded ? side.origin : side.name),
      HeaderLine("role", side.predicts ? "meta" : "real"), HeaderLine("version", side.version),
      HeaderLine("device", device.view()), HeaderLine("hardware", side.hardware),
      HeaderLine("observes",
                 side.observes == Observes() ? "" : absl::StrJoin(Names(side.observes), ", ")),
      HeaderLine("metagate", Version()));
}

absl::Status ForEachCaseLine(const std::string& path, HeaderVisitor on_header,
                             CaseLineVisitor on_case, Letters letters) {
  CutDetector detector;
  int64_t last_number = 0;
  const auto note_header = [&](absl::string_view key, absl::string_view value, int64_t number) {
    detector.NoteHeader(key, value);
    return on_header(key, value, number);
  };
  METAGATE_RETURN_IF_ERROR(ForEachLine(path, [&](absl::string_view line, int64_t number) {
    last_number = number;
    const auto located = [&](const absl::Status& status, absl::string_view separator) {
      if (status.ok()) return status;
      return absl::Status(status.code(),
                          absl::StrCat(InputName(path), ":", number, separator, status.message()));
    };
    const absl::string_view text = absl::StripLeadingAsciiWhitespace(line);
    if (text.empty()) return absl::OkStatus();
    if (text.front() == '#') return located(ReadComment(text.substr(1), number, note_header), ": ");
    detector.NoteCase();
    const absl::StatusOr<CaseLine> parsed = ParseCaseLine(line, letters);
    return parsed.ok() ? located(on_case(*parsed, number), ": ") : located(parsed.status(), ":");
  }));
  if (!detector.IsCut()) return absl::OkStatus();
  return BadInput(
      InputName(path), ":", last_number,
      ": the recording is cut short; record it again, or delete its lines that start with \"# ",
      kMarkKey, ":\" to use what is there");
}

}  // namespace metagate
