#include "metagate/kernels/layout.h"

#include <algorithm>
#include <array>
#include <utility>

#include "metagate/core/limits.h"

namespace metagate::kernels {
namespace {

// Dimensions, the one that varies fastest in memory first.
using Order = std::array<uint8_t, kMaxRank>;

constexpr Order kChannelsLast = {1, 3, 2, 0};

Order RowMajor(size_t rank) {
  Order order;
  for (size_t i = 0; i < rank; ++i) order[i] = static_cast<uint8_t>(rank - 1 - i);
  return order;
}

bool IsEmpty(absl::Span<const int64_t> sizes) { return std::ranges::find(sizes, 0) != sizes.end(); }

bool IsPackedIn(const Order& order, const Layout& layout) {
  int64_t expected = 1;
  for (size_t i = 0; i < layout.sizes.size(); ++i) {
    const int64_t size = layout.sizes[order[i]];
    if (size != 1 && layout.strides[order[i]] != expected) return false;
    expected *= size;
  }
  return true;
}

// A size of 0 counts as `zero_as`: PyTorch takes 1 for a row-major tensor, and 0 for any other.
void Pack(const Order& order, absl::Span<const int64_t> shape, int64_t zero_as, Dims& strides) {
  strides.resize(shape.size());
  int64_t stride = 1;
  for (size_t i = 0; i < shape.size(); ++i) {
    strides[order[i]] = stride;
    stride *= std::max(shape[order[i]], zero_as);
  }
}

enum class Vote : uint8_t { kAbstain, kKeep, kSwap };

Vote Poll(absl::Span<const int64_t> shape, absl::Span<const Layout> operands, int inner,
          int outer) {
  for (const Layout& operand : operands) {
    const int64_t inner_stride = operand.StrideAlong(shape, inner);
    const int64_t outer_stride = operand.StrideAlong(shape, outer);
    if (inner_stride == 0 || outer_stride == 0) continue;
    if (inner_stride < outer_stride) return Vote::kKeep;
    if (inner_stride > outer_stride || shape[inner] > shape[outer]) return Vote::kSwap;
  }
  return Vote::kAbstain;
}

// Abstentions make the votes intransitive, so the result depends on exactly this scan: each
// dimension moves inward, jumping over those on which nobody has an opinion.
void PackByVote(absl::Span<const int64_t> shape, absl::Span<const Layout> operands, Dims& strides) {
  const int rank = static_cast<int>(shape.size());
  Order order = RowMajor(rank);
  bool moved = false;
  for (int start = 1; start < rank; ++start) {
    int place = start;
    for (int other = start - 1; other >= 0; --other) {
      const Vote vote = Poll(shape, operands, order[other], order[place]);
      if (vote == Vote::kKeep) break;
      if (vote == Vote::kAbstain) continue;
      std::swap(order[other], order[place]);
      place = other;
      moved = true;
    }
  }
  Pack(order, shape, moved ? 0 : 1, strides);
}

}  // namespace

bool Broadcast(absl::Span<const int64_t> a, absl::Span<const int64_t> b, Dims& shape) {
  if (a.size() < b.size()) std::swap(a, b);
  shape.assign(a.begin(), a.end());
  auto size = shape.end() - b.size();
  for (const int64_t other : b) {
    if (*size == 1) *size = other;
    if (*size++ != other && other != 1) return false;
  }
  return true;
}

bool IsDense(const Layout& layout) {
  if (IsEmpty(layout.sizes)) return true;
  // Each dimension longer than 1 must start where a block made of the others ends.
  auto left = std::ranges::count_if(layout.sizes, [](auto n) { return n > 1; });
  for (int64_t block = 1; left > 0; --left) {
    size_t dim = 0;
    while (layout.sizes[dim] == 1 || layout.strides[dim] != block) {
      if (++dim == layout.sizes.size()) return false;
    }
    block *= layout.sizes[dim];
  }
  return true;
}

bool IsExpanded(const Layout& layout) {
  for (size_t dim = 0; dim < layout.sizes.size(); ++dim) {
    if (layout.sizes[dim] > 1 && layout.strides[dim] == 0) return !IsEmpty(layout.sizes);
  }
  return false;
}

void CopyStrides(const Layout& original, Dims& strides) {
  if (IsDense(original)) {
    strides.assign(original.strides.begin(), original.strides.end());
  } else {
    PackByVote(original.sizes, {original}, strides);
  }
}

void ResultStrides(absl::Span<const int64_t> shape, absl::Span<const Layout> operands,
                   Dims& strides) {
  const auto all = [&](auto test) { return std::ranges::all_of(operands, test); };
  if (all([&](const Layout& x) { return x.sizes == shape; })) {
    const Order row_major = RowMajor(shape.size());
    if (IsEmpty(shape) || all([&](const Layout& x) { return IsPackedIn(row_major, x); })) {
      return Pack(row_major, shape, 1, strides);
    }
    if (shape.size() == 4 && all([](const Layout& x) { return IsPackedIn(kChannelsLast, x); })) {
      return Pack(kChannelsLast, shape, 1, strides);
    }
    const Layout& first = operands.front();
    if (IsDense(first) && all([&](const Layout& x) { return x.strides == first.strides; })) {
      return strides.assign(first.strides.begin(), first.strides.end());
    }
  }
  PackByVote(shape, operands, strides);
}

}  // namespace metagate::kernels
