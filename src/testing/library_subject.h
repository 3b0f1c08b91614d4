#ifndef METAGATE_TESTING_LIBRARY_SUBJECT_H_
#define METAGATE_TESTING_LIBRARY_SUBJECT_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/gate/runner.h"
#include "metagate/testing/library.h"

namespace metagate::binding {

// A library in whose registrations there is no mistake. It must outlive this.
class LibrarySubject : public Subject {
 public:
  explicit LibrarySubject(const Library& library);

  std::string name() const override { return library_.name; }
  std::string version() const override { return library_.version; }
  Features features() const override {
    return {.strides = library_.strides, .letters = Letters::kKept};
  }
  std::vector<Op> Ufuncs() const override { return {}; }
  std::vector<std::string> DefaultOps() const override { return {"*"}; }
  absl::StatusOr<std::vector<Op>> FindOps(absl::string_view pattern) override;
  std::vector<Dtype> Dtypes() const override { return library_.dtypes; }
  std::vector<std::string> OtherDtypes() const override;
  std::vector<std::string> Lacks() const override;
  std::vector<SideName> Sides() const override;
  absl::StatusOr<Side*> OpenSide(absl::string_view name) override;

  const LibraryOp& OpNamed(Symbol name) const;

  // The finding of an op that has no kernel for a side which cannot run, if it has none. The
  // entries may expect it.
  std::optional<Finding> MissingKernel(const LibraryOp& op, const RealSide& side,
                                       absl::Span<const Expectation> entries) const;

  // A line that says why there is no isolation, unless there is or none was wanted.
  std::string Caveat() const;

 private:
  Side* AddSide(SideInfo info, const RealSide* real);

  const Library& library_;
  const bool isolated_;
  std::vector<std::unique_ptr<Side>> sides_;
};

}  // namespace metagate::binding

#endif  // METAGATE_TESTING_LIBRARY_SUBJECT_H_
