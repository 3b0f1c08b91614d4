#include <signal.h>
#include <unistd.h>

#include <cstddef>
#include <iterator>
#include <mutex>
#include <string>

#include "absl/strings/str_cat.h"
#include "metagate/core/notation.h"
#include "metagate/testing/isolation.h"

namespace metagate::binding {
namespace {

constexpr int kFatalSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

// A handler takes no arguments, and there is one for the whole process.
thread_local const std::string* running_case = nullptr;
struct sigaction previous_actions[std::size(kFatalSignals)];
std::mutex notes_mutex;
int live_notes = 0;

void RestoreActions() {
  for (size_t i = 0; i < std::size(kFatalSignals); ++i) {
    sigaction(kFatalSignals[i], &previous_actions[i], nullptr);
  }
}

void PrintRunningCase(int number, siginfo_t* info, void* /*context*/) {
  if (running_case != nullptr) {
    [[maybe_unused]] const ssize_t written =
        write(STDERR_FILENO, running_case->data(), running_case->size());
  }
  RestoreActions();
  // A fault recurs by itself on return, so that a sanitizer still sees its address.
  if (info->si_code <= 0 || number == SIGABRT) raise(number);
}

}  // namespace

CrashNote::CrashNote() {
  running_case = &text_;
  const std::lock_guard lock(notes_mutex);
  if (live_notes++ > 0) return;
  struct sigaction action = {};
  action.sa_sigaction = PrintRunningCase;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (size_t i = 0; i < std::size(kFatalSignals); ++i) {
    sigaction(kFatalSignals[i], &action, &previous_actions[i]);
  }
}

CrashNote::~CrashNote() {
  running_case = nullptr;
  const std::lock_guard lock(notes_mutex);
  if (--live_notes == 0) RestoreActions();
}

void CrashNote::Set(absl::string_view side, const Case& call) {
  text_.clear();
  absl::StrAppend(&text_, "metagate: ", side, " crashed on ");
  AppendCase(call, text_);
  text_ += '\n';
}

}  // namespace metagate::binding
