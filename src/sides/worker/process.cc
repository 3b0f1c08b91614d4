#include "metagate/sides/worker/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/status.h"

#if !__GLIBC_PREREQ(2, 32)  // As for the wheel.
extern "C" const char* const sys_sigabbrev[];
static const char* sigabbrev_np(int number) { return sys_sigabbrev[number]; }
#endif

namespace metagate {
namespace {

constexpr int kMaxRelayedLines = 20;
constexpr size_t kMaxRelayedBytes = 4096;

absl::Status SystemUnavailable(int error_number) {
  return Unavailable(std::generic_category().message(error_number));
}

// Copies the start of a program's output to our standard error and drops the rest, so that an op
// that prints on every call neither blocks nor buries the report. Ends when the lifeline is cut.
void RelayOutput(const Descriptor& output, int lifeline) {
  int lines = 0;
  size_t bytes = 0;
  bool hiding = false;
  char last = '\n';
  pollfd sources[] = {{output.get(), POLLIN, 0}, {lifeline, POLLIN, 0}};
  std::string buffer(1 << 16, '\0');
  while (poll(sources, 2, -1) >= 0 || errno == EINTR) {
    if (sources[1].revents != 0 && (hiding || sources[0].revents == 0)) break;
    if (sources[0].revents == 0) continue;
    const ssize_t size = read(output.get(), buffer.data(), buffer.size());
    if (size <= 0) break;
    if (hiding) continue;
    std::string shown;
    for (ssize_t i = 0; i < size && !hiding; ++i) {
      hiding = lines == kMaxRelayedLines || bytes++ == kMaxRelayedBytes;
      if (hiding) {
        absl::StrAppend(&shown, last == '\n' ? "" : "\n",
                        "metagate: whatever else the ops print is not shown\n");
        last = '\n';
      } else {
        shown += last = buffer[i];
        lines += last == '\n';
      }
    }
    WriteAll(STDERR_FILENO, shown);
  }
  if (last != '\n') WriteAll(STDERR_FILENO, "\n");
}

}  // namespace

int SpawnProgram(const std::vector<std::string>& argv,
                 const std::vector<std::pair<int, int>>& moves, bool new_session,
                 std::vector<std::string> variables, pid_t& pid) {
  // Copies with high numbers, so that no move overwrites the source of a later one.
  std::vector<Descriptor> copies;
  copies.reserve(moves.size());
  for (const auto& [ours, theirs] : moves) {
    if (!copies.emplace_back(fcntl(ours, F_DUPFD_CLOEXEC, 16)).valid()) return errno;
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (size_t i = 0; i < moves.size(); ++i) {
    posix_spawn_file_actions_adddup2(&actions, copies[i].get(), moves[i].second);
  }

  // The engine blocks and ignores signals for its own purposes.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  for (const int signal : {SIGINT, SIGTERM, SIGPIPE, SIGXFSZ, SIGCHLD}) sigaddset(&signals, signal);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                            (new_session ? POSIX_SPAWN_SETSID : 0));

  std::vector<char*> words;
  words.reserve(argv.size() + 1);
  for (const std::string& word : argv) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  std::vector<char*> environment;
  environment.reserve(variables.size());
  for (std::string& variable : variables) environment.push_back(variable.data());
  for (char** own = environ; *own != nullptr; ++own) {
    const auto replaces = [&](const std::string& variable) {
      return absl::StartsWith(*own, variable.substr(0, variable.find('=') + 1));
    };
    if (std::ranges::none_of(variables, replaces)) environment.push_back(*own);
  }
  environment.push_back(nullptr);
  const int error =
      posix_spawnp(&pid, words[0], &actions, &attributes, words.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

absl::StatusOr<PipeEnds> OpenPipe(bool socket) {
  int ends[2];
  const int failed =
      socket ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) : pipe2(ends, O_CLOEXEC);
  if (failed != 0) return SystemUnavailable(errno);
  return PipeEnds{Descriptor(ends[0]), Descriptor(ends[1])};
}

std::string DescribeExit(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return absl::StrCat("exit status ", WEXITSTATUS(wait_status));
  const char* const name = sigabbrev_np(WTERMSIG(wait_status));
  return name != nullptr ? absl::StrCat("SIG", name)
                         : absl::StrCat("signal ", WTERMSIG(wait_status));
}

absl::StatusOr<std::unique_ptr<ChildProcess>> ChildProcess::Start(
    const std::vector<std::string>& argv, absl::Span<const int> inherited, Mode mode,
    std::vector<std::string> variables) {
  std::unique_ptr<ChildProcess> child(new ChildProcess);
  METAGATE_ASSIGN_OR_RETURN(child->lifeline_, OpenPipe());
  const int lifeline = child->lifeline_.read.get();

  std::vector<std::pair<int, int>> moves;
  for (const int descriptor : inherited) moves.emplace_back(descriptor, 3 + moves.size());
  moves.emplace_back(lifeline, 3 + moves.size());
  PipeEnds output;
  Descriptor no_input;
  if (mode == kBackground) {
    METAGATE_ASSIGN_OR_RETURN(output, OpenPipe());
    no_input = Descriptor(open("/dev/null", O_RDONLY | O_CLOEXEC));
    moves.insert(moves.end(), {{no_input.get(), STDIN_FILENO},
                               {output.write.get(), STDOUT_FILENO},
                               {output.write.get(), STDERR_FILENO}});
  }
  if (const int error =
          SpawnProgram(argv, moves, mode == kBackground, std::move(variables), child->pid_);
      error != 0) {
    child->wait_status_ = 0;
    return SystemUnavailable(error);
  }

  // Note [Lifeline]: only we hold this pipe's write end. When it closes, which the kernel sees to
  // if we are killed, the kernel signals the read end's owner. Unlike PR_SET_PDEATHSIG, this
  // reaches a whole process group, and does not depend on the life of the thread that started it.
  fcntl(lifeline, F_SETOWN, mode == kBackground ? -child->pid_ : child->pid_);
  fcntl(lifeline, F_SETSIG, mode == kBackground ? SIGKILL : SIGTERM);
  fcntl(lifeline, F_SETFL, O_ASYNC);
  if (mode == kBackground)
    child->relay_ = std::thread(RelayOutput, std::move(output.read), lifeline);
  return child;
}

ChildProcess::~ChildProcess() {
  Kill();
  lifeline_.write = Descriptor();
  if (relay_.joinable()) relay_.join();
}

int ChildProcess::Wait() {
  if (!wait_status_) {
    int status = W_EXITCODE(1, 0);
    while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
    }
    wait_status_ = status;
  }
  return *wait_status_;
}

int ChildProcess::Kill() {
  if (!wait_status_ && pid_ > 0) {
    kill(pid_, SIGKILL);
    Wait();
  }
  return wait_status_.value_or(0);
}

}  // namespace metagate
