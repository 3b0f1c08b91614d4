#ifndef METAGATE_SAMPLES_CASE_FILE_H_
#define METAGATE_SAMPLES_CASE_FILE_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "metagate/core/case.h"
#include "metagate/io/spool.h"
#include "metagate/samples/sampler.h"

namespace metagate {

// The cases of the user's files, read once and kept by op. Past a few megabytes they wait on disk.
class CaseFile {
 public:
  // `recorded` tells that the case has an outcome, so that some side has been asked it.
  using Validator = absl::FunctionRef<absl::Status(const Case& call, bool recorded)>;

  // A path is a file of cases or examples, a recording (whose outcomes are ignored), "-", a dump,
  // or the folder of one finding in a dump. Errors, those of `validate` too, name the file and
  // line. Files without cases are no error: ops() is then empty. Repeated cases are kept.
  static absl::StatusOr<std::shared_ptr<CaseFile>> Load(const std::vector<std::string>& paths,
                                                        Validator validate, Letters letters);

  // Plain names, in the order of their first appearance.
  const std::vector<std::string>& ops() const { return ops_; }

  // The cases of one op, perhaps none, or of all, in the files' order. Both may be called
  // repeatedly and from several threads.
  absl::Status Emit(absl::string_view op, CaseSink sink) const;

  // As Load's `validate`, for what can be known only later. It works for pipes too.
  absl::Status Validate(Validator validate) const;

  // The FILE.values folders that exist.
  std::vector<std::string> ValueDirs() const { return value_dirs_; }

 private:
  absl::Status Read(const std::string& path, Validator validate, Letters letters);

  std::vector<std::string> ops_;
  absl::flat_hash_map<std::string, int> streams_;  // By plain name.
  std::vector<std::string> file_names_;
  Spool spool_;
  std::vector<std::string> value_dirs_;
};

}  // namespace metagate

#endif  // METAGATE_SAMPLES_CASE_FILE_H_
