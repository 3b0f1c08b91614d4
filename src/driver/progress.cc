#include "metagate/driver/progress.h"

#include <unistd.h>

#include <chrono>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/core/text.h"
#include "metagate/io/descriptor.h"
#include "metagate/report/block.h"

namespace metagate {
namespace {

constexpr absl::string_view kEraseLine = "\r\x1b[K";
constexpr int64_t kSecond = 1'000'000'000;
constexpr int64_t kFirstMention = 8 * kSecond;

bool IsCapableTerminal() {
  const char* term = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (term == nullptr || absl::string_view(term) != "dumb");
}

}  // namespace

ProgressDisplay::ProgressDisplay(Result empty, bool live, bool shows_findings, bool color,
                                 CommandFor rerun, CommandFor fix)
    : shows_findings_(shows_findings),
      color_(color),
      terminal_(live && IsCapableTerminal()),
      rerun_(std::move(rerun)),
      fix_(std::move(fix)),
      so_far_(std::move(empty)) {
  if (!live) return;
  thread_ = std::jthread([this](const std::stop_token& stop) {
    // A run that ends within one wait has only its report.
    for (std::unique_lock lock(mutex_); !wake_.wait_for(lock, stop, std::chrono::milliseconds(250),
                                                        [&] { return stop.stop_requested(); });
         lock.lock()) {
      lock.unlock();
      Tick();
    }
  });
}

ProgressDisplay::~ProgressDisplay() {
  thread_ = {};
  if (terminal_) WriteAll(STDERR_FILENO, kEraseLine);
}

void ProgressDisplay::Started(absl::string_view op) {
  const std::lock_guard lock(mutex_);
  running_[std::string(op)] = {Profiler::NowNs(), kFirstMention};
}

void ProgressDisplay::Reached(absl::string_view op, absl::string_view phase) {
  const std::lock_guard lock(mutex_);
  Running& running = running_[std::string(op)];
  running.phase = absl::StrCat(": ", phase);
  // An op that is slow enough to have been named gets a line for each phase.
  const int64_t spent = Profiler::NowNs() - running.start_ns;
  if (spent > kFirstMention) running.next_mention_ns = spent;
}

std::vector<ExpectationEdit> ProgressDisplay::EditsSoFar() const {
  const std::lock_guard lock(mutex_);
  return edits_;
}

void ProgressDisplay::Finished(const Progress& progress) {
  constexpr int64_t kBarWidth = 24;
  const std::lock_guard lock(mutex_);
  running_.erase(progress.op);
  so_far_.ops.push_back(*progress.result);
  edits_.insert(edits_.end(), progress.edits.begin(), progress.edits.end());
  so_far_.counts += progress.result->counts;
  so_far_.findings.insert(so_far_.findings.end(), progress.findings.begin(),
                          progress.findings.end());
  counts_ =
      absl::StrCat(progress.ops_done, "/", progress.ops, " ops, ", Counted(progress.cases, "case"));
  const int64_t filled = kBarWidth * progress.ops_done / progress.ops;
  bar_ = absl::StrCat("[", std::string(filled, '#'), std::string(kBarWidth - filled, '.'), "] ");
}

void ProgressDisplay::Tick() {
  std::unique_lock lock(mutex_);
  if (running_.empty()) return;  // The report is about to follow.
  const int64_t now = Profiler::NowNs();
  std::string text(terminal_ ? kEraseLine : "");
  const auto fresh = absl::MakeConstSpan(so_far_.findings).subspan(shown_);
  for (const report::Block& block : report::FoldFindings(fresh)) {
    if (shows_findings_ && IsRed(block.typical->status))
      text += report::BlockText(block, report::Detail::kBrief, color_) + "\n";
  }
  shown_ = so_far_.findings.size();
  for (auto& [op, running] : running_) {
    if (now - running.start_ns < running.next_mention_ns) continue;
    absl::StrAppend(&text, "still checking ", op, " after ", running.next_mention_ns / kSecond,
                    " s", running.phase, "\n");
    running.next_mention_ns *= 4;
  }
  if (terminal_) {
    absl::StrAppend(&text, bar_, counts_, running_.begin()->second.phase.substr(0, 36));
  } else if (now - last_line_ns_ >= 10 * kSecond && !counts_.empty()) {
    absl::StrAppend(&text, "checked ", std::exchange(counts_, ""), "\n");
    last_line_ns_ = now;
  }
  lock.unlock();  // A stalled pipe must not hold up the run.
  WriteAll(STDERR_FILENO, text);
}

Result ProgressDisplay::SoFar(absl::string_view why) const {
  const std::lock_guard lock(mutex_);
  Result result = so_far_;
  SortFindings(result.findings);
  const auto name = [](std::string* out, const auto& running) { *out += running.first; };
  result.incomplete.insert(result.incomplete.begin(),
                           absl::StrCat(why, running_.empty() ? "" : " while checking ",
                                        absl::StrJoin(running_, ", ", name)));
  return result;
}

}  // namespace metagate
