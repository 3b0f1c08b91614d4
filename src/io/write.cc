#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/status.h"
#include "metagate/io/descriptor.h"
#include "metagate/io/file.h"
#include "metagate/io/interrupt.h"

namespace metagate {
namespace {

constexpr size_t kWriteBytes = size_t{64} << 10;

absl::Status WriteError(const std::string& path, int error_number) {
  return FileError(path == "-" ? "standard output" : path, "write", error_number);
}

// What a path that is to be written stands for.
struct Destination {
  std::string path;  // After links.
  int descriptor = -1;
  std::optional<struct stat> existing;

  bool IsStream() const { return descriptor >= 0 || (existing && !S_ISREG(existing->st_mode)); }
};

absl::StatusOr<Destination> FindDestination(const std::string& path) {
  if (path.empty()) return BadInput("the name of an output file is empty");
  Destination to{.path = FollowLinks(path)};
  to.descriptor = path == "-" ? STDOUT_FILENO : DescriptorNamedBy(to.path);
  if (to.descriptor >= 0) {
    const int flags = fcntl(to.descriptor, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) return WriteError(path, EBADF);
  } else if (struct stat info{}; stat(path.c_str(), &info) == 0) {
    if (S_ISDIR(info.st_mode)) return WriteError(path, EISDIR);
    if (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) return WriteError(path, errno);
    to.existing = info;
  } else if (errno != ENOENT) {
    return WriteError(path, errno);
  }
  return to;
}

// Writes in large pieces to a descriptor. By itself it serves devices and pipes.
class StreamFile : public AtomicFile {
 public:
  StreamFile(std::string name, Descriptor file) : name_(std::move(name)), file_(std::move(file)) {}

  absl::Status Append(absl::string_view content) override {
    if (buffer_.size() + content.size() > kWriteBytes) return Flush(content);
    buffer_.append(content.data(), content.size());
    return absl::OkStatus();
  }

  absl::Status Commit() override { return Flush(""); }

 protected:
  std::string name_;
  Descriptor file_;

 private:
  absl::Status Flush(absl::string_view more) {
    if (error_ == 0) error_ = WriteAll(file_.get(), buffer_);
    if (error_ == 0) error_ = WriteAll(file_.get(), more);
    buffer_.clear();
    return error_ == 0 ? absl::OkStatus() : WriteError(name_, error_);
  }

  std::string buffer_;
  int error_ = 0;  // It sticks, so that a file with a hole is never committed.
};

// Writes a new file beside the destination and moves it there at Commit. Where the file system
// allows, the new file has no name until then, so that not even SIGKILL leaves it behind.
class ReplacedFile : public StreamFile {
 public:
  ReplacedFile(std::string name, Destination to)
      : StreamFile(std::move(name), Descriptor()), to_(std::move(to)) {}
  ~ReplacedFile() override { RemoveDraft(); }

  absl::Status Create() {
    if (!CreateNameless()) {
      METAGATE_RETURN_IF_ERROR(NameDraft([&](const char* draft) {
        const int number = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (number >= 0) file_ = Descriptor(number);
        return number;
      }));
    }
    if (to_.existing) {
      // Only root may give a file away, and some file systems have no modes: neither is an error.
      [[maybe_unused]] const int ignored =
          fchown(file_.get(), to_.existing->st_uid, to_.existing->st_gid);
      fchmod(file_.get(), to_.existing->st_mode & 07777);
    }
    return absl::OkStatus();
  }

  absl::Status Commit() override {
    METAGATE_RETURN_IF_ERROR(StreamFile::Commit());
    // The old content is given up only once the new is on the disk.
    if (to_.existing && fsync(file_.get()) != 0 && errno != EINVAL) return WriteError(name_, errno);
    // A network file system reports a failed write when a descriptor is closed.
    if (close(fcntl(file_.get(), F_DUPFD_CLOEXEC, 0)) != 0) return WriteError(name_, errno);
    const auto deferred = DeferInterrupt();
    if (draft_.empty()) {
      if (LinkTo(to_.path.c_str()) == 0) return absl::OkStatus();
      METAGATE_RETURN_IF_ERROR(NameDraft([&](const char* draft) { return LinkTo(draft); }));
    }
    if (rename(draft_.c_str(), to_.path.c_str()) != 0) return WriteError(name_, errno);
    draft_.clear();
    return absl::OkStatus();
  }

 private:
  bool CreateNameless() {
#ifdef O_TMPFILE
    if (access("/proc/self/fd", X_OK) != 0) return false;  // LinkTo needs it.
    file_ = Descriptor(open(FolderOf(to_.path).c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666));
#endif
    return file_.valid();
  }

  int LinkTo(const char* path) const {
    return linkat(AT_FDCWD, absl::StrCat("/proc/self/fd/", file_.get()).c_str(), AT_FDCWD, path,
                  AT_SYMLINK_FOLLOW);
  }

  // Calls `create`, a system call, with new names until one is free.
  absl::Status NameDraft(absl::FunctionRef<int(const char*)> create) {
    const auto deferred = DeferInterrupt();
    for (int attempt = 0;; ++attempt) {
      std::string draft = absl::StrCat(FolderOf(to_.path), "/.metagate-", getpid(), "-", attempt);
      if (create(draft.c_str()) >= 0) {
        draft_ = std::move(draft);
        return absl::OkStatus();
      }
      if (errno != EEXIST) return WriteError(name_, errno);
    }
  }

  void RemoveDraft() {
    const auto deferred = DeferInterrupt();
    if (!draft_.empty()) unlink(draft_.c_str());
    draft_.clear();
  }

  Destination to_;
  std::string draft_;  // The new file's name, while it has one of its own.
  OnInterrupt remove_draft_{[this] { RemoveDraft(); }};
};

class GzipFile : public AtomicFile {
 public:
  explicit GzipFile(std::unique_ptr<AtomicFile> file) : file_(std::move(file)) {}
  ~GzipFile() override { deflateEnd(&stream_); }

  bool Start() {
    return deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 8,
                        Z_DEFAULT_STRATEGY) == Z_OK;
  }

  absl::Status Append(absl::string_view content) override {
    for (size_t start = 0; start < content.size(); start += kWriteBytes) {
      METAGATE_RETURN_IF_ERROR(Deflate(content.substr(start, kWriteBytes), Z_NO_FLUSH));
    }
    return absl::OkStatus();
  }

  absl::Status Commit() override {
    METAGATE_RETURN_IF_ERROR(Deflate("", Z_FINISH));
    return file_->Commit();
  }

 private:
  absl::Status Deflate(absl::string_view content, int flush) {
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(content.data()));
    stream_.avail_in = content.size();
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(output_.data());
      stream_.avail_out = output_.size();
      deflate(&stream_, flush);
      METAGATE_RETURN_IF_ERROR(
          file_->Append(absl::string_view(output_.data(), output_.size() - stream_.avail_out)));
    } while (stream_.avail_out == 0);
    return absl::OkStatus();
  }

  std::unique_ptr<AtomicFile> file_;
  z_stream stream_{};
  std::string output_ = std::string(kWriteBytes, '\0');
};

absl::StatusOr<std::unique_ptr<AtomicFile>> OpenUncompressed(const std::string& path) {
  METAGATE_ASSIGN_OR_RETURN(Destination to, FindDestination(path));
  if (!to.IsStream()) {
    auto file = std::make_unique<ReplacedFile>(path, std::move(to));
    METAGATE_RETURN_IF_ERROR(file->Create());
    return file;
  }
  if (to.descriptor == STDOUT_FILENO) std::fflush(stdout);  // What was printed comes first.
  Descriptor file(to.descriptor >= 0 ? fcntl(to.descriptor, F_DUPFD_CLOEXEC, 0)
                                     : open(path.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC));
  if (!file.valid()) return WriteError(path, errno);
  return std::make_unique<StreamFile>(path, std::move(file));
}

}  // namespace

absl::StatusOr<std::unique_ptr<AtomicFile>> AtomicFile::Open(const std::string& path) {
  METAGATE_ASSIGN_OR_RETURN(std::unique_ptr<AtomicFile> file, OpenUncompressed(path));
  if (!absl::EndsWith(path, ".gz")) return file;
  auto compressed = std::make_unique<GzipFile>(std::move(file));
  if (!compressed->Start()) return WriteError(path, ENOMEM);
  return compressed;
}

absl::Status CheckWritable(const std::string& path) {
  METAGATE_ASSIGN_OR_RETURN(Destination to, FindDestination(path));
  // A pipe is not opened: that would wait for its reader, and closing it would end the reader.
  return to.IsStream() ? absl::OkStatus() : ReplacedFile(path, std::move(to)).Create();
}

bool WouldReplace(const std::string& output, const std::string& other) {
  const absl::StatusOr<Destination> to = FindDestination(output);
  if (!to.ok() || to->IsStream() || other == "-") return false;
  const std::filesystem::path a = to->path;
  const std::filesystem::path b = FollowLinks(other);
  std::error_code ignored;
  return a.filename() == b.filename() &&
         std::filesystem::equivalent(FolderOf(a), FolderOf(b), ignored);
}

absl::Status WriteAtomically(const std::string& path, absl::string_view content) {
  METAGATE_ASSIGN_OR_RETURN(const std::unique_ptr<AtomicFile> file, AtomicFile::Open(path));
  METAGATE_RETURN_IF_ERROR(file->Append(content));
  return file->Commit();
}

absl::Status CopyAtomically(const std::string& from, const std::string& to) {
  const Descriptor source(open(from.c_str(), O_RDONLY | O_CLOEXEC));
  if (!source.valid()) return FileError(from, "read", errno);
  METAGATE_ASSIGN_OR_RETURN(const std::unique_ptr<AtomicFile> file, OpenUncompressed(to));
  std::string bytes;
  do {
    if (const int error = ReadUpTo(source.get(), kWriteBytes, bytes)) {
      return FileError(from, "read", error);
    }
    METAGATE_RETURN_IF_ERROR(file->Append(bytes));
  } while (!bytes.empty());
  return file->Commit();
}

}  // namespace metagate
