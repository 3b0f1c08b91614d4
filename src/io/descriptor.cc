#include "metagate/io/descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "metagate/core/status.h"

namespace metagate {
namespace {

// Whether a failed call should be repeated. An inherited descriptor may be non-blocking.
bool WaitToRetry(int descriptor, int16_t event) {
  if (errno != EAGAIN) return errno == EINTR;
  pollfd ready{.fd = descriptor, .events = event};
  poll(&ready, 1, -1);
  return true;
}

}  // namespace

Descriptor::~Descriptor() {
  if (valid()) close(number_);
}

void ReserveStandardStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

int WriteAll(int descriptor, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (!WaitToRetry(descriptor, POLLOUT)) {
      return errno;
    }
  }
  return 0;
}

int ReadUpTo(int descriptor, size_t size, std::string& bytes) {
  bytes.resize(size);
  size_t filled = 0;
  while (filled < size) {
    const ssize_t got = read(descriptor, bytes.data() + filled, size - filled);
    if (got == 0) break;
    if (got > 0) {
      filled += got;
    } else if (!WaitToRetry(descriptor, POLLIN)) {
      return errno;
    }
  }
  bytes.resize(filled);
  return 0;
}

absl::Status FileError(absl::string_view path, absl::string_view action, int error_number) {
  const std::string message =
      absl::StrCat(path, ": cannot ", action, ": ", std::generic_category().message(error_number));
  for (const int fault : {ENOSPC, EDQUOT, EFBIG, EPIPE, EIO, ENOMEM, EMFILE, ENFILE}) {
    if (error_number == fault) return Unavailable(message);
  }
  return BadInput(message);
}

std::string FolderOf(const std::string& path) {
  std::string folder = std::filesystem::path(path).parent_path();
  return folder.empty() ? "." : folder;
}

std::string FollowLinks(std::string path) {
  constexpr int kMaxLinks = 40;  // In a loop, the caller's next system call says so.
  for (int links = 0; links < kMaxLinks && DescriptorNamedBy(path) < 0; ++links) {
    std::error_code not_a_link;
    const std::filesystem::path target = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = FolderOf(path) / target;
  }
  return path;
}

int DescriptorNamedBy(absl::string_view path) {
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  if (!absl::ConsumePrefix(&path, "/dev/fd/") && !absl::ConsumePrefix(&path, "/proc/self/fd/")) {
    return -1;
  }
  int number = -1;
  return absl::SimpleAtoi(path, &number) ? number : -1;
}

absl::StatusOr<Descriptor> LockForUpdate(const std::string& path) {
  Descriptor folder(open(FolderOf(FollowLinks(path)).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder.valid()) return FileError(path, "lock", errno);
  while (flock(folder.get(), LOCK_EX) != 0) {
    if (errno != EINTR) return FileError(path, "lock", errno);
  }
  return folder;
}

}  // namespace metagate
