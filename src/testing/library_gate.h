#ifndef METAGATE_TESTING_LIBRARY_GATE_H_
#define METAGATE_TESTING_LIBRARY_GATE_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/gate/runner.h"
#include "metagate/testing/library.h"

namespace metagate::binding {

// The sides and the runs of some of a library's ops. The library must outlive it.
class LibraryGate {
 public:
  LibraryGate(const Library& library, std::vector<const LibraryOp*> ops);

  // An error is the reason why the side cannot run here.
  absl::Status Probe(const RealSide& side) const;

  std::unique_ptr<Side> MetaSide() const;
  std::unique_ptr<Side> KernelSide(const RealSide& side) const;

  // For a run of those of `suites` that each op has. It has no expectations yet.
  absl::StatusOr<RunOptions> Options(const std::vector<std::string>& suites, Side& meta,
                                     std::vector<Side*> real) const;
  absl::StatusOr<Result> Run(const RunOptions& options, std::vector<std::string> suites) const;

  // A line that says why there is no isolation, unless there is or none was wanted.
  std::string Caveat() const;

 private:
  std::unique_ptr<Side> MakeSide(SideInfo info, const RealSide* real) const;

  const Library& library_;
  std::vector<const LibraryOp*> ops_;
  bool isolated_;
};

}  // namespace metagate::binding

#endif  // METAGATE_TESTING_LIBRARY_GATE_H_
