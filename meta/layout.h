#ifndef METAGATE_META_LAYOUT_H_
#define METAGATE_META_LAYOUT_H_

#include <cstdint>

#include "absl/types/span.h"
#include "metagate/core/tensor.h"

// Broadcasting and the stride rules. docs/quirks.md explains them.
namespace metagate::meta {

using DimsView = absl::Span<const int64_t>;

// Sizes and strides that something else owns. The default is 0-dim.
struct Layout {
  DimsView sizes;
  DimsView strides;
};

inline Layout LayoutOf(const Tensor& tensor) { return {tensor.sizes, tensor.strides}; }

bool IsEmpty(DimsView sizes);

// Widens `shape` so that `sizes` broadcasts to it. False if the two conflict.
bool BroadcastInto(DimsView sizes, Dims& shape);

// The strides of a copy, as `to(dtype)` and `empty_like` make one.
Dims StridesOfCopy(Layout layout);

// The strides of a new elementwise result whose inputs broadcast to `shape`.
Dims StridesOfResult(DimsView shape, absl::Span<const Layout> inputs);

// Whether a dimension is expanded, so that writing to the tensor writes one element twice.
bool RepeatsElements(Layout layout);

// Whether two dense views of one storage meet without matching element for element.
bool OverlapPartly(const Tensor& a, const Tensor& b);

}  // namespace metagate::meta

#endif  // METAGATE_META_LAYOUT_H_
