#ifndef METAGATE_SAMPLES_VARY_AXES_H_
#define METAGATE_SAMPLES_VARY_AXES_H_

#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"
#include "metagate/samples/vary/change.h"
#include "metagate/samples/vary/prober.h"

namespace metagate::vary {

// Where a size stands: a dimension of a tensor or, with no dimension, an int.
struct Place {
  Slot slot;
  int dim = -1;
  friend bool operator==(Place, Place) = default;
};

// A place that holds ceil(n * times / over) + plus when its axis has the size n.
struct Link {
  Place place;
  int64_t times = 1;
  int64_t over = 1;
  int64_t plus = 0;
  friend bool operator==(const Link&, const Link&) = default;
};

// Sizes that change together, such as the inner sizes of a matrix product.
using Axis = std::vector<Link>;

// "n", "x.size(1)".
inline std::string SizeName(const BoundCall& call, Place place) {
  const std::string name = NameOf(call, place.slot);
  return place.dim < 0 ? name : absl::StrCat(name, ".size(", place.dim, ")");
}

// The size at the place; -1 if the call has no such place.
int64_t SizeAt(const BoundCall& call, Place place);

// The call with the axis at this size; unchanged if that would make a size negative.
BoundCall WithSize(const BoundCall& call, const Axis& axis, int64_t size);

// The tensors' dimensions that have this size.
Axis EqualSizes(const BoundCall& call, int64_t size);

// Guesses at the axis through `anchor`, the likeliest and smallest first.
std::vector<Axis> GuessAxes(const BoundCall& call, Place anchor);

// Finds which sizes must change together, by asking the kernel about at most `effort` guesses for
// each. The first link of an axis is a tensor's dimension that has the axis's own size.
std::vector<Axis> FindAxes(const BoundCall& call, int effort, Prober& prober);

// A valid call like this valid one, with small tensors if the kernel takes them.
BoundCall Shrink(BoundCall call, Prober& prober);

void AddSizeChanges(const BoundCall& call, const std::vector<Axis>& axes, Changes& changes);

}  // namespace metagate::vary

#endif  // METAGATE_SAMPLES_VARY_AXES_H_
