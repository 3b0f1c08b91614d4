#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "metagate/core/limits.h"
#include "metagate/core/status.h"
#include "metagate/io/byte_source.h"
#include "metagate/io/file.h"

namespace metagate {
namespace {

constexpr absl::string_view kUtf8Bom = "\xef\xbb\xbf";
constexpr absl::string_view kSaveAsText = "; save the file as UTF-8, or as UTF-16 with a BOM";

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

// Takes the valid start off `bytes`, and gives it as UTF-8. `broken` is set if the rest is not just
// the start of a character.
std::string Decode(iconv_t decoder, std::string& bytes, bool& broken) {
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t left = bytes.size();
  size_t room = text.size();
  broken = iconv(decoder, &in, &left, &out, &room) == static_cast<size_t>(-1) && errno != EINVAL;
  bytes.erase(0, bytes.size() - left);
  text.resize(text.size() - room);
  return text;
}

// Passes on the text in pieces, with "\n" for line ends.
absl::Status ForEachPiece(const std::string& path, int64_t max_bytes,
                          absl::FunctionRef<absl::Status(absl::string_view)> visit) {
  std::unique_ptr<void, decltype(&iconv_close)> decoder(nullptr, iconv_close);
  std::string undecoded;
  bool after_carriage_return = false;
  int64_t line = 1;
  size_t column = 1;
  const auto error = [&](absl::string_view cause) {
    return absl::InvalidArgumentError(
        absl::StrCat(InputName(path), ":", line, ":", column, ": ", cause, kSaveAsText));
  };
  METAGATE_RETURN_IF_ERROR(ForEachChunk(path, max_bytes, [&](absl::string_view bytes) {
    if (decoder == nullptr) {
      METAGATE_RETURN_IF_ERROR(RefuseArchive(path, bytes));
      const bool wide = absl::StartsWith(bytes, "\xff\xfe") || absl::StartsWith(bytes, "\xfe\xff");
      iconv_t opened = iconv_open("UTF-8", wide ? "UTF-16" : "UTF-8");
      if (reinterpret_cast<intptr_t>(opened) == -1) return error("this system cannot read UTF-16");
      decoder.reset(opened);
    }
    bool broken = false;
    std::string text = Decode(decoder.get(), undecoded.append(bytes.data(), bytes.size()), broken);
    if (std::exchange(after_carriage_return, text.ends_with('\r')) && text.starts_with('\n'))
      text.erase(0, 1);
    const bool has_nul = text.find('\0') != std::string::npos;
    text = absl::StrReplaceAll(text.c_str(), {{"\r\n", "\n"}, {"\r", "\n"}});
    METAGATE_RETURN_IF_ERROR(visit(text));
    const size_t last_end = text.rfind('\n');
    line += std::ranges::count(text, '\n');
    column = last_end == std::string::npos ? column + text.size() : text.size() - last_end;
    if (has_nul) return error("a NUL byte: the file is not text, or is in another encoding");
    return broken ? error("a byte of another encoding") : absl::OkStatus();
  }));
  return undecoded.empty() ? absl::OkStatus() : error("the file ends inside a character");
}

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
    return visit(line, number++);
  };
  METAGATE_RETURN_IF_ERROR(ForEachPiece(path, kMaxFileBytes, [&](absl::string_view piece) {
    pending.append(piece.data(), piece.size());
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
    text.append(piece.data(), piece.size());
    return absl::OkStatus();
  }));
  return text;
}

}  // namespace metagate
