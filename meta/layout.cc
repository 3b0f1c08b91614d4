#include "metagate/meta/layout.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace metagate::meta {
namespace {

// Dimensions, innermost first.
using Order = absl::InlinedVector<int, 8>;
using OrderView = absl::Span<const int>;

constexpr int kChannelsLastOrder[] = {1, 3, 2, 0};

Order RowMajorOrder(size_t rank) {
  Order order(rank);
  for (size_t i = 0; i < rank; ++i) order[i] = static_cast<int>(rank - 1 - i);
  return order;
}

// Sizes beside a 0 are not bounded by the limits, so their product may wrap.
int64_t WrappingProduct(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

// Dense strides in this order. A size below `least_size` counts as that.
Dims Pack(DimsView sizes, OrderView order, int64_t least_size) {
  Dims strides(sizes.size());
  int64_t step = 1;
  for (int dim : order) {
    strides[dim] = step;
    step = WrappingProduct(step, std::max(sizes[dim], least_size));
  }
  return strides;
}

bool IsPackedIn(Layout layout, OrderView order) {
  int64_t step = 1;
  for (int dim : order) {
    if (layout.sizes[dim] != 1 && layout.strides[dim] != step) return false;
    step = WrappingProduct(step, layout.sizes[dim]);
  }
  return true;
}

bool IsRowMajor(Layout layout) {
  return IsEmpty(layout.sizes) || IsPackedIn(layout, RowMajorOrder(layout.sizes.size()));
}

bool IsChannelsLast(Layout layout) {
  return layout.sizes.size() == 4 && IsPackedIn(layout, kChannelsLastOrder);
}

bool IsDense(Layout layout) {
  if (IsEmpty(layout.sizes)) return true;
  Order order = RowMajorOrder(layout.sizes.size());
  std::ranges::sort(order, [&](int a, int b) { return layout.strides[a] < layout.strides[b]; });
  return IsPackedIn(layout, order);
}

// The input's stride along a dimension of the result: 0 where it is broadcast.
int64_t StrideAlong(Layout input, DimsView shape, int dim) {
  const int own = dim - static_cast<int>(shape.size() - input.sizes.size());
  return own < 0 || input.sizes[own] != shape[dim] ? 0 : input.strides[own];
}

enum class Vote : uint8_t { kAbstain, kKeep, kSwap };

Vote AskInputs(DimsView shape, absl::Span<const Layout> inputs, int inner, int outer) {
  for (const Layout& input : inputs) {
    const int64_t inner_stride = StrideAlong(input, shape, inner);
    const int64_t outer_stride = StrideAlong(input, shape, outer);
    if (inner_stride == 0 || outer_stride == 0) continue;
    if (inner_stride != outer_stride)
      return inner_stride < outer_stride ? Vote::kKeep : Vote::kSwap;
    if (shape[inner] > shape[outer]) return Vote::kSwap;
  }
  return Vote::kAbstain;
}

// Votes are no strict weak order, so the result depends on this being an insertion sort that goes
// on past a dimension on which all abstain.
Order VotedOrder(DimsView shape, absl::Span<const Layout> inputs) {
  Order order = RowMajorOrder(shape.size());
  for (int next = 1; next < static_cast<int>(order.size()); ++next) {
    int moving = next;
    for (int rival = next - 1; rival >= 0; --rival) {
      const Vote vote = AskInputs(shape, inputs, order[rival], order[moving]);
      if (vote == Vote::kKeep) break;
      if (vote == Vote::kSwap) std::swap(order[rival], order[std::exchange(moving, rival)]);
    }
  }
  return order;
}

}  // namespace

bool IsEmpty(DimsView sizes) { return std::ranges::find(sizes, 0) != sizes.end(); }

bool BroadcastInto(DimsView sizes, Dims& shape) {
  if (shape.empty()) {
    shape.assign(sizes.begin(), sizes.end());
    return true;
  }
  if (sizes.size() > shape.size()) shape.insert(shape.begin(), sizes.size() - shape.size(), 1);
  int64_t* aligned = shape.data() + (shape.size() - sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (aligned[i] == 1) aligned[i] = sizes[i];
    if (sizes[i] != 1 && sizes[i] != aligned[i]) return false;
  }
  return true;
}

Dims StridesOfCopy(Layout layout) {
  if (IsDense(layout)) return Dims(layout.strides.begin(), layout.strides.end());
  return Pack(layout.sizes, VotedOrder(layout.sizes, {layout}), 1);
}

Dims StridesOfResult(DimsView shape, absl::Span<const Layout> inputs) {
  const auto all = [&](auto holds) { return std::ranges::all_of(inputs, holds); };
  const Order row_major = RowMajorOrder(shape.size());
  if (all([&](Layout input) { return input.sizes == shape; })) {
    if (all(IsRowMajor)) return Pack(shape, row_major, 1);
    if (all(IsChannelsLast)) return Pack(shape, kChannelsLastOrder, 1);
    const DimsView first = inputs[0].strides;
    if (all([&](Layout input) { return input.strides == first; }) && IsDense(inputs[0])) {
      return Dims(first.begin(), first.end());
    }
  }
  // In any other order than row-major, a size of 0 zeroes the strides outside it.
  const Order order = VotedOrder(shape, inputs);
  return Pack(shape, order, order == row_major ? 1 : 0);
}

bool RepeatsElements(Layout layout) {
  for (size_t i = 0; i < layout.sizes.size(); ++i) {
    if (layout.sizes[i] > 1 && layout.strides[i] == 0) return !IsEmpty(layout.sizes);
  }
  return false;
}

bool OverlapPartly(const Tensor& a, const Tensor& b) {
  if (a.storage == 0 || a.storage != b.storage || IsEmpty(a.sizes) || IsEmpty(b.sizes) ||
      !IsDense(LayoutOf(a)) || !IsDense(LayoutOf(b))) {
    return false;
  }
  const auto bytes = [](const Tensor& tensor) {
    const int size = ElementSize(tensor.dtype);
    return std::pair(tensor.offset * size, (tensor.offset + Elements(tensor)) * size);
  };
  const auto in_a = bytes(a);
  const auto in_b = bytes(b);
  if (in_a == in_b) return a.strides != b.strides;
  return in_a.first < in_b.second && in_b.first < in_a.second;
}

}  // namespace metagate::meta
