#ifndef METAGATE_SAMPLES_VARY_AXES_H_
#define METAGATE_SAMPLES_VARY_AXES_H_

#include <cstdint>
#include <vector>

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

// The size at the place; -1 if the draft has no such place.
int64_t SizeAt(const Draft& draft, Place place);

// The draft with the axis at this size; unchanged if that would make a size negative.
Draft WithSize(const Draft& draft, const Axis& axis, int64_t size);

// The tensors' dimensions that have this size.
Axis EqualSizes(const Draft& draft, int64_t size);

// Finds which sizes must change together, by asking the kernel about at most `effort` guesses for
// each. The first link of an axis is a tensor's dimension that has the axis's own size.
std::vector<Axis> FindAxes(const Draft& draft, int effort, Prober& prober);

// A valid call like the valid `draft`, with small tensors if the kernel takes them.
Draft Shrink(Draft draft, Prober& prober);

void AddSizeChanges(const Draft& draft, const std::vector<Axis>& axes, Changes& changes);

}  // namespace metagate::vary

#endif  // METAGATE_SAMPLES_VARY_AXES_H_
