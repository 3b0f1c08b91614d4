#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "metagate/core/limits.h"
#include "metagate/core/status.h"
#include "metagate/io/byte_source.h"
#include "metagate/io/encoding.h"
#include "metagate/io/file.h"

namespace metagate {
namespace {

constexpr std::pair<absl::string_view, absl::string_view> kOtherArchives[] = {
    {"PK\x03\x04", "zip"}, {"\xfd\x37zXZ", "xz"},      {"\x28\xb5\x2f\xfd", "zstd"},
    {"BZh91AY", "bzip2"},  {"\x1f\x8b", "gzip twice"},
};

absl::Status RefuseArchive(const std::string& path, absl::string_view start) {
  for (const auto& [magic, format] : kOtherArchives) {
    if (absl::StartsWith(start, magic)) {
      return absl::InvalidArgumentError(absl::StrCat(InputName(path), ": is compressed with ",
                                                     format, "; give plain text or gzip"));
    }
  }
  return absl::OkStatus();
}

// Passes on the decoded text in pieces.
absl::Status ForEachPiece(const std::string& path, int64_t max_bytes,
                          absl::FunctionRef<absl::Status(absl::string_view)> visit) {
  TextDecoder decoder;
  bool first = true;
  METAGATE_RETURN_IF_ERROR(ForEachChunk(path, max_bytes, [&](absl::string_view bytes) {
    if (std::exchange(first, false)) METAGATE_RETURN_IF_ERROR(RefuseArchive(path, bytes));
    if (const std::optional<std::string> text = decoder.Decode(bytes)) return visit(*text);
    return absl::InvalidArgumentError(absl::StrCat(
        InputName(path), ": this system's iconv lacks its encoding; save the file as UTF-8"));
  }));
  if (!decoder.truncated()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      InputName(path), ": ends inside a wide character: it is truncated, or is not text"));
}

// An error at the end of `before`, which starts at the start of line `number`.
absl::Status ErrorAfter(const std::string& path, int64_t number, absl::string_view before,
                        absl::string_view cause) {
  number += std::ranges::count(before, '\n');
  const size_t line_start = before.rfind('\n') + 1;
  return absl::InvalidArgumentError(
      absl::StrCat(InputName(path), ":", number, ":", before.size() - line_start + 1, ": ", cause));
}

constexpr absl::string_view kHasNul = "a NUL byte: the file is not text, or mixes two encodings";

}  // namespace

absl::Status ForEachLine(
    const std::string& path,
    absl::FunctionRef<absl::Status(absl::string_view line, int64_t number)> visit) {
  int64_t number = 1;
  std::string pending;  // The start of a line, then the newest piece.
  const auto too_long = [&] {
    return absl::InvalidArgumentError(absl::StrCat(InputName(path), ":", number,
                                                   ": the line is past the limit of ",
                                                   ByteCount(kMaxLineBytes)));
  };
  const auto visit_line = [&](absl::string_view line) {
    if (line.size() > kMaxLineBytes) return too_long();
    absl::ConsumePrefix(&line, kUtf8Bom);  // On any line, since files get concatenated.
    return ValidUtf8Prefix(line) == line.size() ? visit(line, number++)
                                                : visit(RepairUtf8(line), number++);
  };
  METAGATE_RETURN_IF_ERROR(ForEachPiece(path, kMaxFileBytes, [&](absl::string_view piece) {
    const size_t nul = piece.find('\0');
    pending.append(piece.data(), std::min(nul, piece.size()));
    if (nul != absl::string_view::npos) return ErrorAfter(path, number, pending, kHasNul);
    size_t start = 0;
    size_t end = pending.find('\n', pending.size() - piece.size());
    for (; end != std::string::npos; end = pending.find('\n', start)) {
      METAGATE_RETURN_IF_ERROR(visit_line(absl::string_view(pending.data() + start, end - start)));
      start = end + 1;
    }
    pending.erase(0, start);
    return pending.size() > kMaxLineBytes ? too_long() : absl::OkStatus();
  }));
  return pending.empty() ? absl::OkStatus() : visit_line(pending);
}

absl::StatusOr<std::string> ReadText(const std::string& path, int64_t max_bytes) {
  std::string text;
  METAGATE_RETURN_IF_ERROR(ForEachPiece(path, max_bytes, [&](absl::string_view piece) {
    if (text.empty()) absl::ConsumePrefix(&piece, kUtf8Bom);
    const size_t nul = piece.find('\0');
    text.append(piece.data(), std::min(nul, piece.size()));
    return nul == absl::string_view::npos ? absl::OkStatus() : ErrorAfter(path, 1, text, kHasNul);
  }));
  if (const size_t valid = ValidUtf8Prefix(text); valid < text.size()) {
    return ErrorAfter(path, 1, absl::string_view(text.data(), valid),
                      "this byte is not UTF-8; save the file as UTF-8");
  }
  return text;
}

}  // namespace metagate
