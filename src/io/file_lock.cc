#include "metagate/io/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

namespace metagate {

absl::StatusOr<FileLock> FileLock::Acquire(const std::string& path) {
  const std::string name = FolderOf(FollowLinks(path));
  Descriptor folder(open(name.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder.valid()) return FileError(path, "lock", errno);
  while (flock(folder.get(), LOCK_EX) != 0) {
    if (errno != EINTR) return FileError(path, "lock", errno);
  }
  return FileLock(std::move(folder));
}

}  // namespace metagate
