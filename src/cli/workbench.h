#ifndef METAGATE_CLI_WORKBENCH_H_
#define METAGATE_CLI_WORKBENCH_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/check/result.h"
#include "metagate/cli/options.h"
#include "metagate/core/subject.h"

namespace metagate::cli {

// The sides of one check.
struct Lineup {
  std::vector<Side*> meta;
  std::vector<Side*> real;
  std::vector<SideResult> not_run;
  std::vector<std::string> incomplete;  // A line for each named side that cannot run.
};

// Opens subjects and sides by name, each once and only when it is asked for, and owns them.
class Workbench {
 public:
  explicit Workbench(const Options& options) : options_(options), torch_(options.torch) {}

  // Must come before anything opens the subject `torch`.
  void AddValueDirs(const std::vector<std::string>& dirs);
  const TorchOptions& torch() const { return torch_; }

  absl::StatusOr<Subject*> OpenSubject(const std::string& name);
  absl::StatusOr<Subject*> MainSubject() { return OpenSubject(options_.subject); }

  // With the main subject's prefix, if it has none.
  std::string FullName(const std::string& side) const;

  // SUBJECT:NAME, the same with @DEVICE, or recorded:FILE. The errors are those of
  // Subject::OpenSide.
  absl::StatusOr<Side*> OpenSide(const std::string& name);

  // The sides of --meta and --real, or else the main subject's default ones.
  absl::StatusOr<Lineup> OpenLineup();

 private:
  absl::StatusOr<Side*> OpenSubjectSide(const std::string& name);
  absl::Status AddSides(bool predicts, Lineup& lineup);

  const Options& options_;
  TorchOptions torch_;
  std::map<std::string, absl::StatusOr<std::unique_ptr<Subject>>> subjects_;
  std::map<std::string, std::unique_ptr<Side>> sides_;  // Those that no subject owns.
};

}  // namespace metagate::cli

#endif  // METAGATE_CLI_WORKBENCH_H_
