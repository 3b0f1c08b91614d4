#ifndef METAGATE_IO_SPOOL_H_
#define METAGATE_IO_SPOOL_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "metagate/io/descriptor.h"

namespace metagate {

// Numbered streams of lines, which move from memory to a nameless temporary file as they grow.
class Spool {
 public:
  static constexpr size_t kMemoryBytes = size_t{4} << 20;

  // `line` has no newline. Streams are numbered densely from 0.
  absl::Status Append(int stream, absl::string_view line);

  // Visits the stream's lines in order. It may be called from several threads.
  absl::Status Replay(int stream, absl::FunctionRef<absl::Status(absl::string_view)> visit) const;

 private:
  struct Extent {
    int64_t offset;
    size_t size;
  };
  struct Stream {
    std::vector<Extent> on_disk;
    std::string in_memory;
  };

  absl::Status Spill();

  std::vector<Stream> streams_;
  size_t memory_bytes_ = 0;
  int64_t disk_bytes_ = 0;
  Descriptor file_;
};

}  // namespace metagate

#endif  // METAGATE_IO_SPOOL_H_
