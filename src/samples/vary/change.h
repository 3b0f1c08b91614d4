#ifndef METAGATE_SAMPLES_VARY_CHANGE_H_
#define METAGATE_SAMPLES_VARY_CHANGE_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "metagate/samples/vary/bound_call.h"

namespace metagate::vary {

// The ways to make one change, the plainest first. The others also adapt what may be coupled to it,
// and are tried in turn while the kernel refuses.
using Alternatives = std::vector<BoundCall>;

// One thing that can be changed about a call.
struct Change {
  enum Family : uint8_t { kDtype, kLayout, kSize, kRank, kArgument };
  // The part that it plays when changes are combined.
  enum Role : uint8_t {
    kPlain,
    kCommonDtype,  // One dtype for all the tensors that shared one.
    kOwnDtype,     // Another dtype for the tensor in `slot` alone.
    kZeroDim,      // The tensor in `slot` made 0-dim.
    kGiven,        // A tensor for `slot`, which had none.
    kMode,         // A flag, string, dtype or kind of number, on which a result's dtype may hang.
    kPermuted,     // All tensors permuted.
    kOwnPermuted,  // The tensor in `slot` alone permuted.
    kNeverCombined,
  };

  Family family = kArgument;
  Role role = kPlain;
  int tier = 0;        // From 0, the likeliest to matter, to 3.
  std::string trait;   // For the report.
  std::string detail;  // Tells it from other changes with the same trait.
  Slot slot = {-1};    // What it changes, if that is one thing.
  bool guess = false;  // It is dropped if the kernel refuses, since that says nothing of the op.
  bool opens = false;  // It makes other changes possible, as a fourth dimension does channels-last.
  // Takes any call of the same signature, and gives none if the change does not apply to it.
  std::function<Alternatives(const BoundCall&)> apply;
};

using Changes = std::vector<Change>;

// For each parameter, values that the schema alone does not suggest.
using KnownValues = std::vector<std::vector<Value>>;

void AddDtypeChanges(const BoundCall& call, const std::vector<Dtype>& other_dtypes,
                     Changes& changes);
void AddLayoutChanges(const BoundCall& call, Changes& changes);
void AddRankChanges(const BoundCall& call, Changes& changes);
void AddOptionalTensorChanges(const BoundCall& call, Changes& changes);
void AddArgumentChanges(const BoundCall& call, const KnownValues& known, Changes& changes);

// The main tensor, and those that go with it, brought to this rank.
Alternatives WithRank(const BoundCall& call, int rank);

// The main tensor, and those that share its dtype, given this one.
Alternatives WithDtype(const BoundCall& call, Dtype dtype);

// Changes to the tensors that might make the kernel accept a new argument that it refused.
Alternatives Repairs(const BoundCall& refused);

// The call with the values of each integer tensor at their edges, one tensor at a time.
Alternatives WithIndexEdges(const BoundCall& call, absl::Span<const std::string> value_dirs);

}  // namespace metagate::vary

#endif  // METAGATE_SAMPLES_VARY_CHANGE_H_
