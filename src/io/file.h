#ifndef METAGATE_IO_FILE_H_
#define METAGATE_IO_FILE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

// Reading and writing the user's files. Every error names the file.
namespace metagate {

// How messages name the file: "-" is "<stdin>".
std::string InputName(const std::string& path);

// Calls `visit` with each line of a text file and its number, from 1, and stops at its first error.
// "-" is standard input. Gzip, a BOM, UTF-16 and CRLF are undone, so a line is UTF-8 without its
// line end. A file that is unreadable, truncated, in another encoding or past the limits of
// limits.h is kInvalidArgument.
absl::Status ForEachLine(
    const std::string& path,
    absl::FunctionRef<absl::Status(absl::string_view line, int64_t number)> visit);

// A whole text file, decoded as ForEachLine does and with "\n" for line ends. Its lines may be
// long.
absl::StatusOr<std::string> ReadText(const std::string& path, int64_t max_bytes);

// Finds out before a run, without changing anything, whether `path` can be written.
absl::Status CheckWritable(const std::string& path);

// Whether writing to `output` would replace `other`, however the two are spelled. Neither need
// exist.
bool WouldReplace(const std::string& output, const std::string& other);

// Replaces the file, or leaves it as it was. A name that ends in .gz is compressed; "-" is standard
// output. The file keeps its permissions, links are followed, and a device or a pipe is written
// straight to.
absl::Status WriteAtomically(const std::string& path, absl::string_view content);

// WriteAtomically with the exact bytes of another file.
absl::Status CopyAtomically(const std::string& from, const std::string& to);

// WriteAtomically for content that comes in pieces: the file changes only at Commit.
class AtomicFile {
 public:
  static absl::StatusOr<std::unique_ptr<AtomicFile>> Open(const std::string& path);
  virtual ~AtomicFile() = default;
  virtual absl::Status Append(absl::string_view content) = 0;
  virtual absl::Status Commit() = 0;
};

}  // namespace metagate

#endif  // METAGATE_IO_FILE_H_
