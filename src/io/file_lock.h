#ifndef METAGATE_IO_FILE_LOCK_H_
#define METAGATE_IO_FILE_LOCK_H_

#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "metagate/io/descriptor.h"

namespace metagate {

// Keeps other processes and threads from updating a file: take it, then read, change and write.
// The lock is on the file's folder, so the file may be absent or replaced, and nothing is left
// behind. A thread must therefore hold only one at a time.
class FileLock {
 public:
  // Waits for its turn.
  static absl::StatusOr<FileLock> Acquire(const std::string& path);

 private:
  explicit FileLock(Descriptor folder) : folder_(std::move(folder)) {}

  Descriptor folder_;
};

}  // namespace metagate

#endif  // METAGATE_IO_FILE_LOCK_H_
