#ifndef METAGATE_DRIVER_PROGRESS_H_
#define METAGATE_DRIVER_PROGRESS_H_

#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "metagate/gate/runner.h"

namespace metagate {

// Follows a run. On standard error it shows each op's failures soon after the op ends, names the
// ops that are slow, and keeps a bar on a terminal or elsewhere prints a line now and then.
class ProgressDisplay : public Listener {
 public:
  using CommandFor = std::function<std::string(const Finding&)>;

  // `empty` is the result before any op. Unless it is `live`, it prints nothing.
  ProgressDisplay(Result empty, bool live, bool shows_findings, bool color, CommandFor rerun,
                  CommandFor fix);
  ~ProgressDisplay() override;  // Erases the bar.

  void Started(absl::string_view op) override;
  void Finished(const Progress& progress) override;
  void Reached(absl::string_view op, absl::string_view phase) override;
  std::string Rerun(const Finding& finding) const override { return rerun_(finding); }
  std::string Fix(const Finding& finding) const override { return fix_(finding); }

  // The ops that have finished with their findings, and in `incomplete` which have not.
  Result SoFar(absl::string_view why) const;
  std::vector<ExpectationEdit> EditsSoFar() const;

 private:
  struct Running {
    int64_t start_ns;
    int64_t next_mention_ns;  // After the start.
    std::string phase;
  };

  void Tick();

  const bool shows_findings_;
  const bool color_;
  const bool terminal_;
  const CommandFor rerun_;
  const CommandFor fix_;
  mutable std::mutex mutex_;  // Guards all but the thread.
  std::condition_variable_any wake_;
  Result so_far_;
  std::vector<ExpectationEdit> edits_;
  size_t shown_ = 0;  // Of its findings.
  std::map<std::string, Running> running_;
  std::string counts_;
  std::string bar_;
  int64_t last_line_ns_ = Profiler::NowNs();
  std::jthread thread_;
};

}  // namespace metagate

#endif  // METAGATE_DRIVER_PROGRESS_H_
