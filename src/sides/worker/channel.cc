#include "metagate/sides/worker/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstring>
#include <thread>

#include "metagate/core/profiler.h"

namespace metagate {
namespace {

constexpr size_t kMaxReplyBytes = size_t{256} << 20;
constexpr int64_t kLongestNapNs = 10'000'000;
constexpr int kSendTimeoutMs = 120'000;

// Returns the bytes sent, or -1 with errno set.
ssize_t SendSome(int socket, absl::string_view bytes, absl::Span<const int> descriptors) {
  iovec piece = {const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message = {};
  message.msg_iov = &piece;
  message.msg_iovlen = 1;
  const size_t size = descriptors.size() * sizeof(int);
  std::vector<char> control(CMSG_SPACE(size));
  if (!descriptors.empty()) {
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(size);
    std::memcpy(CMSG_DATA(header), descriptors.data(), size);
  }
  return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace

bool Channel::Send(absl::string_view line, absl::Span<const int> descriptors) {
  last_read_ns_ = Profiler::NowNs();
  lines_since_read_ = 0;
  while (!line.empty()) {
    const ssize_t sent = SendSome(requests_.get(), line, descriptors);
    if (sent >= 0) {
      line.remove_prefix(sent);
      descriptors = {};
    } else if (errno == ENOTSOCK) {
      return WriteAll(requests_.get(), line) == 0;
    } else {
      pollfd room = {requests_.get(), POLLOUT, 0};
      if ((errno != EAGAIN && errno != EINTR) || poll(&room, 1, kSendTimeoutMs) == 0) return false;
    }
  }
  return true;
}

bool Channel::IsQuiet() const {
  pollfd ready = {replies_.get(), POLLIN, 0};
  return consumed_ == buffer_.size() && poll(&ready, 1, 0) <= 0;
}

absl::StatusOr<absl::string_view> Channel::Receive(double timeout_seconds, int64_t expected) {
  size_t end = buffer_.find('\n', consumed_);
  if (end == std::string::npos) {
    buffer_.erase(0, consumed_);
    consumed_ = 0;
    if (expected > 4 && lines_since_read_ > 0) {
      // A part of what the rest would take at the last pace. The interval grows at most fourfold,
      // so one slow case does not put us to sleep through many quick ones.
      const int64_t part = last_interval_ns_ / lines_since_read_ * expected / 4;
      const int64_t nap = std::min({part, 4 * last_interval_ns_, kLongestNapNs});
      std::this_thread::sleep_for(std::chrono::nanoseconds(nap));
    }
  }

  const int64_t start_ns = end == std::string::npos ? Profiler::NowNs() : 0;
  while (end == std::string::npos) {
    const double left_ms =
        timeout_seconds * 1e3 - static_cast<double>(Profiler::NowNs() - start_ns) / 1e6;
    pollfd ready = {replies_.get(), POLLIN, 0};
    if (poll(&ready, 1, static_cast<int>(std::clamp(std::ceil(left_ms), 0.0, 1e9))) <= 0) {
      if (left_ms <= 0) return absl::DeadlineExceededError("no answer in time");
      continue;
    }
    char bytes[1 << 16];
    const ssize_t size = read(replies_.get(), bytes, sizeof bytes);
    if (size < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (size <= 0 || buffer_.size() > kMaxReplyBytes) return absl::AbortedError("no answer");
    buffer_.append(bytes, size);
    end = buffer_.find('\n', buffer_.size() - size);

    const int64_t now_ns = Profiler::NowNs();
    last_interval_ns_ = now_ns - std::exchange(last_read_ns_, now_ns);
    lines_since_read_ = 0;
  }
  ++lines_since_read_;
  const size_t start = std::exchange(consumed_, end + 1);
  return absl::string_view(buffer_).substr(start, end - start);
}

}  // namespace metagate
