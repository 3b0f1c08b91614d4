#include <poll.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "absl/strings/str_cat.h"
#include "metagate/cli/commands.h"
#include "metagate/io/descriptor.h"
#include "metagate/io/interrupt.h"
#include "metagate/sides/worker/process.h"

namespace metagate::cli {
namespace {

// A handler may do next to nothing, so it only wakes a thread that does the rest.
std::atomic<int> received_signal = 0;
sem_t signal_arrived;

void SetHandler(int number, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

void NoteSignal(int number) {
  const int saved_errno = errno;
  received_signal = number;
  sem_post(&signal_arrived);
  errno = saved_errno;
}

void SayInterrupted(int number) {
  pollfd errors{.fd = STDERR_FILENO, .events = POLLOUT};
  if (poll(&errors, 1, 200) <= 0) return;  // A stalled pipe must not keep the process alive.
  const std::string name = DescribeExit(W_EXITCODE(0, number));
  const char* const clear_progress = isatty(STDERR_FILENO) ? "\r\x1b[K" : "";
  WriteAll(STDERR_FILENO, absl::StrCat(clear_progress, "metagate: interrupted by ", name, "\n"));
}

// Ending by the signal, and not by an exit code, lets a calling shell stop its loop too.
[[noreturn]] void EndOnSignal() {
  while (sem_wait(&signal_arrived) != 0) {
  }
  const int number = received_signal;
  alarm(10);  // Nor may a report that nobody reads keep it alive.
  RunInterruptCleanups();
  SayInterrupted(number);
  SetHandler(number, SIG_DFL);
  raise(number);
  _exit(128 + number);  // The first process of a container survives its own signal.
}

void NeverExitOnceInterrupted() {
  while (received_signal != 0) pause();
}

}  // namespace

void InstallSignalHandlers() {
  // Unlike SIG_IGN, a handler that does nothing is not passed on to the programs that we start.
  for (const int number : {SIGPIPE, SIGXFSZ}) SetHandler(number, [](int) {});
  sem_init(&signal_arrived, 0, 0);
  std::thread(EndOnSignal).detach();
  std::atexit(NeverExitOnceInterrupted);
  for (const int number : {SIGINT, SIGTERM}) SetHandler(number, NoteSignal);
  struct sigaction hangup{};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) SetHandler(SIGHUP, NoteSignal);  // It is, under nohup.
}

}  // namespace metagate::cli
