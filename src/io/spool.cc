#include "metagate/io/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "absl/strings/str_split.h"
#include "metagate/core/status.h"
#include "metagate/io/interrupt.h"
#include "metagate/io/scratch_dir.h"

namespace metagate {
namespace {

absl::Status SpoolError(int error_number) {
  return FileError(TemporaryRoot(), "keep a temporary file (set TMPDIR)", error_number);
}

absl::StatusOr<Descriptor> OpenNamelessFile() {
  std::string path = TemporaryRoot() + "/metagate-XXXXXX";
  const auto deferred = DeferInterrupt();
  Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (!file.valid()) return SpoolError(errno);
  unlink(path.c_str());
  return file;
}

}  // namespace

absl::Status Spool::Append(int stream, absl::string_view line) {
  if (stream >= streams_.size()) streams_.resize(stream + 1);
  streams_[stream].in_memory.append(line.data(), line.size()).push_back('\n');
  memory_bytes_ += line.size() + 1;
  return memory_bytes_ > kMemoryBytes ? Spill() : absl::OkStatus();
}

absl::Status Spool::Spill() {
  if (!file_.valid()) {
    METAGATE_ASSIGN_OR_RETURN(file_, OpenNamelessFile());
  }
  for (Stream& stream : streams_) {
    if (stream.in_memory.empty()) continue;
    if (const int error = WriteAll(file_.get(), stream.in_memory)) return SpoolError(error);
    stream.on_disk.push_back({disk_bytes_, stream.in_memory.size()});
    disk_bytes_ += stream.in_memory.size();
    std::string().swap(stream.in_memory);
  }
  memory_bytes_ = 0;
  return absl::OkStatus();
}

absl::Status Spool::Replay(int stream,
                           absl::FunctionRef<absl::Status(absl::string_view)> visit) const {
  if (stream >= streams_.size()) return absl::OkStatus();
  const auto visit_all = [&](absl::string_view lines) {
    if (lines.empty()) return absl::OkStatus();
    lines.remove_suffix(1);
    for (const absl::string_view line : absl::StrSplit(lines, '\n')) {
      METAGATE_RETURN_IF_ERROR(visit(line));
    }
    return absl::OkStatus();
  };
  std::string lines;
  for (const Extent& extent : streams_[stream].on_disk) {
    lines.resize(extent.size);
    const ssize_t got = pread(file_.get(), lines.data(), extent.size, extent.offset);
    if (got != extent.size) return SpoolError(got < 0 ? errno : EIO);
    METAGATE_RETURN_IF_ERROR(visit_all(lines));
  }
  return visit_all(streams_[stream].in_memory);
}

}  // namespace metagate
