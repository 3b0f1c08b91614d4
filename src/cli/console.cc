#include "metagate/cli/console.h"

#include <unistd.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "metagate/core/text.h"
#include "metagate/io/descriptor.h"
#include "metagate/io/file.h"

namespace metagate::cli {
namespace {

constexpr absl::string_view kEraseLine = "\r\x1b[K";

bool IsCapableTerminal() {
  const char* term = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (term == nullptr || absl::string_view(term) != "dumb");
}

}  // namespace

absl::Status Print(absl::string_view text) { return WriteAtomically("-", text); }

absl::Status PrintBeside(const Outputs& outputs, absl::string_view text) {
  for (const std::string* path :
       {&outputs.json, &outputs.junit, &outputs.markdown, &outputs.html, &outputs.csv}) {
    if (*path != "-") continue;
    WriteAll(STDERR_FILENO, text);
    return absl::OkStatus();
  }
  return Print(text);
}

ProgressDisplay::ProgressDisplay()
    : terminal_(IsCapableTerminal()), last_line_ns_(Profiler::NowNs()) {}

ProgressDisplay::~ProgressDisplay() {
  if (drawn_) WriteAll(STDERR_FILENO, kEraseLine);
}

void ProgressDisplay::Show(const Progress& progress) {
  constexpr int64_t kBarWidth = 24;
  constexpr int64_t kLineIntervalNs = 10'000'000'000;
  const std::string counts =
      absl::StrCat(progress.ops_done, "/", progress.ops, " ops, ", Counted(progress.cases, "case"));
  if (terminal_) {
    const int64_t filled = kBarWidth * progress.ops_done / progress.ops;
    WriteAll(STDERR_FILENO, absl::StrCat(kEraseLine, "[", std::string(filled, '#'),
                                         std::string(kBarWidth - filled, '.'), "] ", counts));
    drawn_ = true;
  } else if (const int64_t now = Profiler::NowNs(); now - last_line_ns_ >= kLineIntervalNs) {
    WriteAll(STDERR_FILENO, absl::StrCat("checked ", counts, "\n"));
    last_line_ns_ = now;
  }
}

}  // namespace metagate::cli
