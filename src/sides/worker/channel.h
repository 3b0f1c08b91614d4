#ifndef METAGATE_SIDES_WORKER_CHANNEL_H_
#define METAGATE_SIDES_WORKER_CHANNEL_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "metagate/io/descriptor.h"

namespace metagate {

// The lines that pass between the engine and one worker.
class Channel {
 public:
  Channel() = default;
  Channel(Descriptor replies, Descriptor requests)
      : replies_(std::move(replies)), requests_(std::move(requests)) {}

  // Whether the worker is still there to be written to. `descriptors` go with the line.
  bool Send(absl::string_view line, absl::Span<const int> descriptors = {});

  // The next line, which is valid until the next call. kDeadlineExceeded if none comes in time, and
  // kAborted if none can. With more than a few lines `expected` it lets them gather, for at most a
  // few milliseconds: waking for each would cost both processes more than a quick op does.
  absl::StatusOr<absl::string_view> Receive(double timeout_seconds, int64_t expected = 1);

  // Whether the worker has neither sent what was not asked for nor closed its end.
  bool IsQuiet() const;

 private:
  Descriptor replies_;
  Descriptor requests_;
  std::string buffer_;
  size_t consumed_ = 0;
  // For the pace of the replies: when we last read, and the lines taken since.
  int64_t last_read_ns_ = 0;
  int64_t last_interval_ns_ = 0;
  int64_t lines_since_read_ = 0;
};

}  // namespace metagate

#endif  // METAGATE_SIDES_WORKER_CHANNEL_H_
