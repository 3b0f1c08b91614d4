#ifndef METAGATE_DRIVER_CHECK_H_
#define METAGATE_DRIVER_CHECK_H_

#include <vector>

#include "absl/status/statusor.h"
#include "metagate/driver/plan.h"

namespace metagate {

// A check whose inputs are read and whose sides are open.
class PreparedCheck {
 public:
  // `options` must outlive it.
  explicit PreparedCheck(const Options& options) : options_(options), subjects_(options) {}

  // Checks the outputs and reads the inputs. With `only`, that is the one case to check.
  absl::Status Prepare(const Case* only = nullptr);

  // Runs the gate with its dump and profile. `edits`, if not null, receives what --update would
  // apply.
  absl::StatusOr<Result> Run(std::vector<ExpectationEdit>* edits = nullptr);

  // Publishes the result of Run; or, after an error that is not the user's, a result that says that
  // nothing was checked, so that no earlier report stays in place. Returns the exit code.
  absl::StatusOr<int> Conclude(const absl::StatusOr<Result>& result);

  // Keeps the failure to write an output for Conclude, which first publishes all the others.
  void NoteWrite(const absl::Status& status) { writes_.Update(status); }

  Subjects& subjects() { return subjects_; }
  const ChosenSides& chosen() const { return chosen_; }
  std::vector<std::string> ops_of_examples() const {
    return planned_.file != nullptr ? planned_.file->ops() : std::vector<std::string>();
  }
  RunOptions& run() { return planned_.run; }

 private:
  Selection SelectionOf(std::vector<std::string> suites);

  const Options& options_;
  Subjects subjects_;
  ChosenSides chosen_;
  PlannedRun planned_;
  Profiler profiler_;
  absl::Status writes_;
};

// `check`, for the command line and for a test program. Returns the exit code.
absl::StatusOr<int> RunCheck(const Options& options);

}  // namespace metagate

#endif  // METAGATE_DRIVER_CHECK_H_
