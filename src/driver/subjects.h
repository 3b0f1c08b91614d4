#ifndef METAGATE_DRIVER_SUBJECTS_H_
#define METAGATE_DRIVER_SUBJECTS_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/driver/options.h"
#include "metagate/result/result.h"

namespace metagate {

// The sides of one check.
struct ChosenSides {
  std::vector<Side*> meta;
  std::vector<Side*> real;
  std::vector<SideResult> not_run;
  std::vector<std::string> incomplete;  // A line for each named side that cannot run.
};

// Opens subjects and sides by name, each once and only when it is asked for, and owns them.
class Subjects {
 public:
  explicit Subjects(const Options& options) : options_(options), worker_(options.worker) {}

  void AddValueDirs(const std::vector<std::string>& dirs);
  const WorkerOptions& worker() const { return worker_; }

  absl::StatusOr<Subject*> MainSubject();
  // These two start no built-in worker, so that bad input is refused without waiting for it.
  std::string MainName();
  absl::StatusOr<Letters> MainLetters();

  // With the main subject's prefix, if it has none.
  std::string FullName(const std::string& side);

  // SUBJECT:NAME, the same with @DEVICE, or recorded:FILE. The errors are those of
  // Subject::OpenSide.
  absl::StatusOr<Side*> OpenSide(const std::string& name);

  // The sides of --meta and --real, or else the main subject's default ones.
  absl::StatusOr<ChosenSides> OpenSides();

  // What opens the side for the ops that the chosen real sides cannot run: see RunOptions. Empty if
  // the subject has none, or it is not wanted.
  std::function<absl::StatusOr<Side*>()> Fallback(const ChosenSides& chosen);

 private:
  absl::StatusOr<Subject*> OpenWorkerOnce();
  absl::StatusOr<Side*> OpenSubjectSide(const std::string& name);
  absl::Status AddSides(bool predicts, ChosenSides& chosen);
  void PredictWhereRecorded(ChosenSides& chosen);

  const Options& options_;
  WorkerOptions worker_;
  std::optional<absl::StatusOr<std::unique_ptr<Subject>>> of_worker_;
  std::map<std::string, std::unique_ptr<Side>> sides_;  // Those that no subject owns.
};

}  // namespace metagate

#endif  // METAGATE_DRIVER_SUBJECTS_H_
