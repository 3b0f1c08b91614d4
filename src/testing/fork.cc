#include "metagate/testing/fork.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "metagate/core/limits.h"

namespace metagate::binding {
namespace {

absl::Status CannotFork() {
  return absl::UnavailableError(absl::StrCat("cannot start a worker: ", std::strerror(errno)));
}

// What is buffered when a process forks would be printed twice, and when it is killed, never.
void FlushOutput() {
  std::cout.flush();
  std::fflush(nullptr);
}

}  // namespace

bool HasOtherThreads() {
  std::error_code error;
  return std::distance(std::filesystem::directory_iterator("/proc/self/task", error), {}) != 1;
}

absl::StatusOr<std::unique_ptr<Fork>> Fork::Start(absl::FunctionRef<void(Fork&)> body) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return CannotFork();
  Descriptor ours(ends[0]);
  Descriptor theirs(ends[1]);
  FlushOutput();
  const pid_t child = fork();
  if (child < 0) return CannotFork();
  if (child > 0) return std::unique_ptr<Fork>(new Fork(child, std::move(ours)));

  ours = Descriptor();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core_file = {};
  setrlimit(RLIMIT_CORE, &no_core_file);
  // An exception must not unwind into the parent's code.
  [&]() noexcept {
    Fork end(0, std::move(theirs));
    body(end);
  }();
  _exit(0);
}

void Fork::Send(absl::string_view message) {
  if (child_ == 0) FlushOutput();
  const size_t size = message.size();
  const std::string frame =
      absl::StrCat(absl::string_view(reinterpret_cast<const char*>(&size), sizeof size), message);
  for (size_t done = 0; done < frame.size();) {
    const ssize_t sent = send(socket_.get(), &frame[done], frame.size() - done, MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    done += std::max<ssize_t>(sent, 0);
  }
}

absl::StatusOr<std::string> Fork::Receive(double timeout_seconds) {
  const int milliseconds =
      timeout_seconds > 0 ? static_cast<int>(std::min<double>(timeout_seconds * 1e3, INT_MAX)) : -1;
  pollfd source = {socket_.get(), POLLIN, 0};
  int ready = 0;
  while ((ready = poll(&source, 1, milliseconds)) < 0 && errno == EINTR) {
  }
  if (ready == 0) return absl::DeadlineExceededError("no answer in time");

  std::string bytes;
  const auto read = [&](size_t size) {
    return size <= kMaxFileBytes && ReadUpTo(socket_.get(), size, bytes) == 0 &&
           bytes.size() == size;
  };
  size_t size = 0;
  if (read(sizeof size)) {
    std::memcpy(&size, bytes.data(), sizeof size);
    if (read(size)) return bytes;
  }
  return absl::AbortedError("the other end is gone");
}

std::string Fork::End() {
  if (child_ == 0) return "";
  kill(child_, SIGKILL);  // One that is dying already keeps its own status.
  int status = 0;
  while (waitpid(child_, &status, 0) < 0 && errno == EINTR) {
  }
  child_ = 0;
  if (!WIFSIGNALED(status)) return absl::StrCat("exit status ", WEXITSTATUS(status));
  constexpr std::pair<int, const char*> kNames[] = {{SIGSEGV, "SIGSEGV"}, {SIGABRT, "SIGABRT"},
                                                    {SIGFPE, "SIGFPE"},   {SIGBUS, "SIGBUS"},
                                                    {SIGILL, "SIGILL"},   {SIGKILL, "SIGKILL"}};
  const auto* const known =
      std::ranges::find(kNames, WTERMSIG(status), &std::pair<int, const char*>::first);
  return known != std::end(kNames) ? known->second : strsignal(WTERMSIG(status));
}

}  // namespace metagate::binding
