#ifndef METAGATE_META_LAYOUT_H_
#define METAGATE_META_LAYOUT_H_

#include <cstdint>

#include "absl/types/span.h"
#include "metagate/core/tensor.h"

// Broadcasting and the stride rules.
//
// Shortcuts. If all inputs have the result's shape, it is row-major if all are, else channels-last
// if all are, else has their strides if those are dense and identical. These tests ignore
// dimensions of size 1, and an empty tensor is row-major. A scalar or 0-dim tensor beside a ranked
// one turns them off.
//
// Voting. Otherwise the dimensions are insertion-sorted from row-major, and the inputs vote on each
// pair, left to right. One that is broadcast or expanded along either abstains, and unequal strides
// decide. Equal strides move the larger dimension outward, or else abstain. In an order other than
// row-major, a size of 0 makes the strides outside it 0. On the CPU, an input whose dtype is not
// the computation's is first replaced by a dense copy, which votes where the original would
// abstain.
//
// Targets. One of the right shape keeps its strides. An `out=` of another shape is resized, gets a
// new result's strides and keeps its offset; an in-place target is never resized. A target that is
// expanded, or that is dense and partly overlaps a dense input, is refused.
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
