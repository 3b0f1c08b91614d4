#ifndef METAGATE_IO_BYTE_SOURCE_H_
#define METAGATE_IO_BYTE_SOURCE_H_

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace metagate {

// How messages name the file: "-" is "<stdin>".
std::string InputName(const std::string& path);

// "1 MiB", "4,096 bytes".
std::string ByteCount(int64_t bytes);

// Passes on a file's bytes in pieces, decompressed if they are gzip. Only the last piece is short.
// A regular file of more than `max_bytes` is refused before the first piece, and a stream when it
// gets there.
absl::Status ForEachChunk(const std::string& path, int64_t max_bytes,
                          absl::FunctionRef<absl::Status(absl::string_view)> visit);

}  // namespace metagate

#endif  // METAGATE_IO_BYTE_SOURCE_H_
