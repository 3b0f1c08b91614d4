#ifndef METAGATE_IO_DESCRIPTOR_H_
#define METAGATE_IO_DESCRIPTOR_H_

#include <cstddef>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

// What the rest of this folder needs of POSIX.
namespace metagate {

// Owns a file descriptor, or nothing.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  bool valid() const { return number_ >= 0; }
  int get() const { return number_; }

 private:
  int number_ = -1;
};

// Puts a descriptor on which every use fails in the place of each standard stream that is closed.
// Otherwise the next file to be opened would get its number, and what is printed.
void ReserveStandardStreams();

// Writes all of `bytes`, and returns 0 or the errno.
int WriteAll(int descriptor, absl::string_view bytes);

// Replaces `bytes` with the next `size` bytes, or fewer at the end, and returns 0 or the errno.
int ReadUpTo(int descriptor, size_t size, std::string& bytes);

// "PATH: cannot ACTION: cause". It is kInvalidArgument unless the machine is at fault, as with a
// full disk.
absl::Status FileError(absl::string_view path, absl::string_view action, int error_number);

// The folder that holds `path`: "." for a bare name.
std::string FolderOf(const std::string& path);

// Where a write to `path` lands, whether or not that exists. It stops at a name of an open
// descriptor, such as /dev/fd/1.
std::string FollowLinks(std::string path);

// The descriptor that a name such as /dev/fd/1 stands for, or -1.
int DescriptorNamedBy(absl::string_view path);

// Waits for its turn, and keeps other processes and threads from updating the file while the result
// lives: take it, then read, change and write. The lock is on the file's folder, so the file may be
// absent or replaced, and nothing is left behind. A thread must therefore hold only one at a time.
absl::StatusOr<Descriptor> LockForUpdate(const std::string& path);

}  // namespace metagate

#endif  // METAGATE_IO_DESCRIPTOR_H_
