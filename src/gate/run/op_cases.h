#ifndef METAGATE_GATE_RUN_OP_CASES_H_
#define METAGATE_GATE_RUN_OP_CASES_H_

#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "metagate/core/case_set.h"
#include "metagate/samples/sampler.h"

namespace metagate {

struct SampledPart : Part {
  CaseSet members;  // A case that two parts make belongs to the first.
};

// One op's distinct cases, numbered in the order that they are sampled. It stores none of them:
// each pass has the parts make them again, so memory does not grow with their number.
class OpCases {
 public:
  using Visit = absl::FunctionRef<void(size_t index, const Part& part, const Case& call,
                                       absl::Span<const Symbol> traits)>;

  // The first pass over these parts, which finds the repeats.
  absl::Status Add(std::vector<Part> parts, Visit visit);

  // Any later pass.
  absl::Status Replay(absl::FunctionRef<void(size_t index, const Case& call)> visit) const;

  // The cases of this set, in their order.
  absl::StatusOr<std::vector<Case>> Collect(const CaseSet& set) const;

  // The cases of the parts of this origin, and whether there is such a part.
  CaseSet Of(Part::Origin origin) const;
  bool Has(Part::Origin origin) const;
  // The user's own.
  CaseSet Given() const { return Of(Part::kExample) | Of(Part::kListed); }

  size_t size() const { return size_; }
  const std::vector<SampledPart>& parts() const { return parts_; }

 private:
  std::vector<SampledPart> parts_;
  CaseSet repeats_;  // By position among all that the parts make.
  size_t size_ = 0;
};

}  // namespace metagate

#endif  // METAGATE_GATE_RUN_OP_CASES_H_
