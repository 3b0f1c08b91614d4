#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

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
#include "metagate/core/text.h"
#include "metagate/io/descriptor.h"
#include "metagate/io/file.h"

namespace metagate {
namespace {

using ChunkVisitor = absl::FunctionRef<absl::Status(absl::string_view)>;

constexpr size_t kChunkBytes = size_t{64} << 10;
constexpr int64_t kMaxDeflateRatio = 1032;
constexpr absl::string_view kGzipMagic = "\x1f\x8b";
constexpr absl::string_view kUtf8Bom = "\xef\xbb\xbf";
constexpr absl::string_view kSaveAsText = "; save the file as UTF-8, or as UTF-16 with a BOM";

constexpr std::pair<absl::string_view, absl::string_view> kOtherArchives[] = {
    {"PK\x03\x04", "zip"}, {"\xfd\x37zXZ", "xz"},      {"\x28\xb5\x2f\xfd", "zstd"},
    {"BZh91AY", "bzip2"},  {"\x1f\x8b", "gzip twice"},
};

// "1 MiB", "4,096 bytes".
std::string ByteCount(int64_t bytes) {
  for (const auto& [shift, unit] : {std::pair(30, " GiB"), std::pair(20, " MiB")}) {
    if (bytes > 0 && bytes % (int64_t{1} << shift) == 0) return absl::StrCat(bytes >> shift, unit);
  }
  return Counted(bytes, "byte");
}

absl::Status TooLarge(const std::string& name, int64_t max_bytes) {
  return BadInput(name, ": the file is past the limit of ", ByteCount(max_bytes),
                  ", counted uncompressed");
}

absl::Status ReadChunk(const std::string& name, int descriptor, std::string& chunk) {
  const int error = ReadUpTo(descriptor, kChunkBytes, chunk);
  return error == 0 ? absl::OkStatus() : FileError(name, "read", error);
}

// Unlike zlib's gzread, this does not pass over what follows the last member: cases could be lost.
absl::Status Inflate(const std::string& name, int descriptor, std::string input,
                     ChunkVisitor visit) {
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) return FileError(name, "read", ENOMEM);
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> end(&stream, inflateEnd);
  std::string output(kChunkBytes, '\0');
  size_t filled = 0;
  bool inside_member = false;
  while (!input.empty()) {
    stream.next_in = reinterpret_cast<Bytef*>(input.data());
    stream.avail_in = input.size();
    while (stream.avail_in > 0) {
      stream.next_out = reinterpret_cast<Bytef*>(output.data() + filled);
      stream.avail_out = output.size() - filled;
      const int result = inflate(&stream, Z_NO_FLUSH);
      if (result != Z_OK && result != Z_STREAM_END) {
        return BadInput(name,
                        ": the gzip data is damaged: ", stream.msg ? stream.msg : zError(result));
      }
      inside_member = result == Z_OK;
      if (!inside_member) inflateReset(&stream);
      filled = output.size() - stream.avail_out;
      if (filled == output.size()) {
        METAGATE_RETURN_IF_ERROR(visit(output));
        filled = 0;
      }
    }
    METAGATE_RETURN_IF_ERROR(ReadChunk(name, descriptor, input));
  }
  if (inside_member) {
    return BadInput(name, ": the gzip data is truncated");
  }
  output.resize(filled);
  return output.empty() ? absl::OkStatus() : visit(output);
}

absl::Status ReadToEnd(const std::string& name, int descriptor, int64_t max_bytes,
                       ChunkVisitor visit) {
  int64_t total = 0;
  const auto count = [&](absl::string_view chunk) {
    total += chunk.size();
    return total > max_bytes ? TooLarge(name, max_bytes) : visit(chunk);
  };
  std::string chunk;
  METAGATE_RETURN_IF_ERROR(ReadChunk(name, descriptor, chunk));
  if (absl::StartsWith(chunk, kGzipMagic))
    return Inflate(name, descriptor, std::move(chunk), count);
  while (!chunk.empty()) {
    METAGATE_RETURN_IF_ERROR(count(chunk));
    if (chunk.size() < kChunkBytes) break;  // Another read would wait on a terminal.
    METAGATE_RETURN_IF_ERROR(ReadChunk(name, descriptor, chunk));
  }
  return absl::OkStatus();
}

// Decompressing is far faster than parsing, so a file that might be too large is measured first.
absl::Status CheckSize(const std::string& name, int descriptor, int64_t max_bytes) {
  struct stat info{};
  if (fstat(descriptor, &info) != 0 || !S_ISREG(info.st_mode)) return absl::OkStatus();
  const off_t start = lseek(descriptor, 0, SEEK_CUR);
  if (info.st_size - start > max_bytes) return TooLarge(name, max_bytes);
  std::string magic(kGzipMagic.size(), '\0');
  if (info.st_size <= max_bytes / kMaxDeflateRatio ||
      pread(descriptor, magic.data(), magic.size(), start) < 0 || magic != kGzipMagic) {
    return absl::OkStatus();
  }
  absl::Status measured =
      ReadToEnd(name, descriptor, max_bytes, [](absl::string_view) { return absl::OkStatus(); });
  lseek(descriptor, start, SEEK_SET);
  return measured;
}

// Passes on a file's bytes in pieces, decompressed if they are gzip. Only the last piece is short.
// A regular file of more than `max_bytes` is refused before the first piece, and a stream when it
// gets there.
absl::Status ForEachChunk(const std::string& path, int64_t max_bytes, ChunkVisitor visit) {
  if (path.empty()) return BadInput("the name of an input file is empty");
  const std::string name = InputName(path);
  const Descriptor file(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return FileError(name, "read", errno);
  METAGATE_RETURN_IF_ERROR(CheckSize(name, file.get(), max_bytes));
  return ReadToEnd(name, file.get(), max_bytes, visit);
}

absl::Status RefuseArchive(const std::string& path, absl::string_view start) {
  for (const auto& [magic, format] : kOtherArchives) {
    if (absl::StartsWith(start, magic)) {
      return BadInput(InputName(path), ": is compressed with ", format,
                      "; give plain text or gzip");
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
absl::Status ForEachPiece(const std::string& path, int64_t max_bytes, ChunkVisitor visit) {
  std::unique_ptr<void, decltype(&iconv_close)> decoder(nullptr, iconv_close);
  std::string undecoded;
  bool after_carriage_return = false;
  int64_t line = 1;
  size_t column = 1;
  const auto error = [&](absl::string_view cause) {
    return BadInput(InputName(path), ":", line, ":", column, ": ", cause, kSaveAsText);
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

std::string InputName(const std::string& path) { return path == "-" ? "<stdin>" : path; }

absl::Status ForEachLine(
    const std::string& path,
    absl::FunctionRef<absl::Status(absl::string_view line, int64_t number)> visit) {
  int64_t number = 1;
  std::string pending;  // The start of a line, then the newest piece.
  const auto too_long = [&] {
    return BadInput(InputName(path), ":", number, ": the line is past the limit of ",
                    ByteCount(kMaxLineBytes));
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
