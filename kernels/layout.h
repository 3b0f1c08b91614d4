#ifndef METAGATE_KERNELS_LAYOUT_H_
#define METAGATE_KERNELS_LAYOUT_H_

#include <cstdint>

#include "absl/types/span.h"
#include "metagate/core/tensor.h"

// The shapes and strides that kernels allocate.
namespace metagate::kernels {

struct Layout {
  absl::Span<const int64_t> sizes;
  absl::Span<const int64_t> strides;

  // The stride with which it is walked along `dim` of a shape that it broadcasts to.
  int64_t StrideAlong(absl::Span<const int64_t> shape, int dim) const {
    const int own = dim - static_cast<int>(shape.size() - sizes.size());
    return own < 0 || sizes[own] != shape[dim] ? 0 : strides[own];
  }
};

inline Layout LayoutOf(const Tensor& tensor) { return {tensor.sizes, tensor.strides}; }

// False if the two shapes do not broadcast.
bool Broadcast(absl::Span<const int64_t> a, absl::Span<const int64_t> b, Dims& shape);

// Whether the elements fill a block of memory, each place once.
bool IsDense(const Layout& layout);

// Whether a dimension is expanded, so that a write to one element changes others.
bool IsExpanded(const Layout& layout);

// The strides of a copy: the same if the original is dense, else dense and in the same order.
void CopyStrides(const Layout& original, Dims& strides);

// The strides of a new result, in the order that the operands suggest; an earlier one goes first.
void ResultStrides(absl::Span<const int64_t> shape, absl::Span<const Layout> operands,
                   Dims& strides);

}  // namespace metagate::kernels

#endif  // METAGATE_KERNELS_LAYOUT_H_
