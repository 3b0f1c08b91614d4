#ifndef METAGATE_IO_SCRATCH_DIR_H_
#define METAGATE_IO_SCRATCH_DIR_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "metagate/io/interrupt.h"

namespace metagate {

// $TMPDIR, or /tmp.
std::string TemporaryRoot();

// A new private folder under TemporaryRoot(). It is removed, with all that it holds, when this
// object dies or the process is interrupted.
class ScratchDir {
 public:
  static absl::StatusOr<std::unique_ptr<ScratchDir>> Make();
  ~ScratchDir();

  const std::string& path() const { return path_; }

 private:
  explicit ScratchDir(std::string path);

  std::string path_;
  OnInterrupt remove_;
};

}  // namespace metagate

#endif  // METAGATE_IO_SCRATCH_DIR_H_
