#include "metagate/sides/worker/own_time.h"

#include <cmath>
#include <filesystem>
#include <fstream>
#include <string>

#include "absl/strings/str_cat.h"

namespace metagate {
namespace {

bool IsAtWork(int64_t pid) {
  std::string stat;
  std::getline(std::ifstream(absl::StrCat("/proc/", pid, "/stat")), stat);
  const size_t state = stat.rfind(") ") + 2;
  return !stat.empty() && (stat[state] == 'R' || stat[state] == 'D');
}

bool HasDescendantAtWork(int64_t pid) {
  std::error_code gone;
  for (std::filesystem::directory_iterator thread(absl::StrCat("/proc/", pid, "/task"), gone), end;
       thread != end; thread.increment(gone)) {
    std::ifstream children(thread->path() / "children");
    for (int64_t child = 0; children >> child;) {
      if (IsAtWork(child) || HasDescendantAtWork(child)) return true;
    }
  }
  return false;
}

}  // namespace

double SecondsInRunQueue(int64_t pid) {
  double running_ns = 0;
  double waiting_ns = 0;
  std::ifstream(absl::StrCat("/proc/", pid, "/schedstat")) >> running_ns >> waiting_ns;
  return waiting_ns * 1e-9;
}

absl::StatusOr<absl::string_view> ReceiveInOwnTime(Channel& channel, int64_t pid, double seconds,
                                                   int64_t expected) {
  constexpr double kSlice = 0.05;
  double for_compilers = 600;
  // Nearly every line comes within this wait, which reads nothing of the process.
  absl::StatusOr<absl::string_view> line =
      channel.Receive(std::isinf(seconds) ? seconds : kSlice, expected);
  if (!absl::IsDeadlineExceeded(line.status())) return line;
  const double queued_before = SecondsInRunQueue(pid);
  double waited = 0;
  do {
    line = channel.Receive(kSlice);
    if (for_compilers > 0 && HasDescendantAtWork(pid)) {
      for_compilers -= kSlice;
    } else {
      waited += kSlice;
    }
  } while (absl::IsDeadlineExceeded(line.status()) &&
           waited - (SecondsInRunQueue(pid) - queued_before) < seconds);
  return line;
}

}  // namespace metagate
