#ifndef METAGATE_SAMPLES_ARRANGEMENT_H_
#define METAGATE_SAMPLES_ARRANGEMENT_H_

#include <cstdint>

#include "absl/types/span.h"
#include "metagate/core/tensor.h"

namespace metagate {

// How a tensor lies in memory, apart from its sizes.
struct Arrangement {
  Dims order;             // The dimensions, outermost first; empty for row-major.
  uint64_t expanded = 0;  // A bit for each dimension whose stride is 0.
  uint64_t gapped = 0;    // A bit for each dimension that takes every second element.
  int64_t offset = 0;
};

// 0, 1, 2, ...
Dims RowMajorOrder(size_t rank);

// Gives the tensor these sizes, and the strides and offset that the arrangement makes of them.
void Rearrange(Tensor& tensor, Dims sizes, const Arrangement& arrangement);

Tensor Arrange(Dtype dtype, absl::Span<const int64_t> sizes, const Arrangement& arrangement = {});

// The arrangement closest to the tensor's. It does not keep overlaps, or the width of a gap.
Arrangement ArrangementOf(const Tensor& tensor);

}  // namespace metagate

#endif  // METAGATE_SAMPLES_ARRANGEMENT_H_
