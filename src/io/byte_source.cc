#include "metagate/io/byte_source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/io/descriptor.h"

namespace metagate {
namespace {

using ChunkVisitor = absl::FunctionRef<absl::Status(absl::string_view)>;

constexpr size_t kChunkBytes = size_t{64} << 10;
constexpr int64_t kMaxDeflateRatio = 1032;
constexpr absl::string_view kGzipMagic = "\x1f\x8b";

absl::Status TooLarge(const std::string& name, int64_t max_bytes) {
  return absl::InvalidArgumentError(absl::StrCat(name, ": the file is past the limit of ",
                                                 ByteCount(max_bytes), ", counted uncompressed"));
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
        return absl::InvalidArgumentError(absl::StrCat(
            name, ": the gzip data is damaged: ", stream.msg ? stream.msg : zError(result)));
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
    return absl::InvalidArgumentError(absl::StrCat(name, ": the gzip data is truncated"));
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

}  // namespace

std::string InputName(const std::string& path) { return path == "-" ? "<stdin>" : path; }

std::string ByteCount(int64_t bytes) {
  for (const auto& [shift, unit] : {std::pair(30, " GiB"), std::pair(20, " MiB")}) {
    if (bytes > 0 && bytes % (int64_t{1} << shift) == 0) return absl::StrCat(bytes >> shift, unit);
  }
  return Counted(bytes, "byte");
}

absl::Status ForEachChunk(const std::string& path, int64_t max_bytes, ChunkVisitor visit) {
  if (path.empty()) return absl::InvalidArgumentError("the name of an input file is empty");
  const std::string name = InputName(path);
  const Descriptor file(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return FileError(name, "read", errno);
  METAGATE_RETURN_IF_ERROR(CheckSize(name, file.get(), max_bytes));
  return ReadToEnd(name, file.get(), max_bytes, visit);
}

}  // namespace metagate
