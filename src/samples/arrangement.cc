#include "metagate/samples/arrangement.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "metagate/core/saturating.h"

namespace metagate {

Dims RowMajorOrder(size_t rank) {
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

void Rearrange(Tensor& tensor, Dims sizes, const Arrangement& arrangement) {
  tensor.strides.assign(sizes.size(), 0);
  int64_t stride = 1;
  for (size_t i = sizes.size(); i-- > 0;) {
    const size_t d = arrangement.order.empty() ? i : arrangement.order[i];
    if ((arrangement.expanded >> d & 1) != 0) continue;
    if ((arrangement.gapped >> d & 1) != 0) stride = SaturatingMultiply(stride, 2);
    tensor.strides[d] = stride;
    stride = SaturatingMultiply(stride, std::max<int64_t>(sizes[d], 1));
  }
  if (sizes.size() != tensor.sizes.size()) tensor.symbols.clear();
  tensor.sizes = std::move(sizes);
  tensor.offset = arrangement.offset;
}

Tensor Arrange(Dtype dtype, absl::Span<const int64_t> sizes, const Arrangement& arrangement) {
  Tensor tensor{.dtype = dtype};
  Rearrange(tensor, Dims(sizes.begin(), sizes.end()), arrangement);
  return tensor;
}

Arrangement ArrangementOf(const Tensor& tensor) {
  Arrangement arrangement{.order = RowMajorOrder(tensor.rank()), .offset = tensor.offset};
  std::ranges::stable_sort(arrangement.order, std::greater(), [&](int64_t d) {
    return std::pair(tensor.strides[d], tensor.sizes[d] > 1);
  });
  int64_t packed = 1;
  for (size_t i = tensor.sizes.size(); i-- > 0;) {
    const int64_t d = arrangement.order[i];
    if (tensor.strides[d] == 0) {
      arrangement.expanded |= uint64_t{1} << d;
      continue;
    }
    if (tensor.strides[d] > packed) arrangement.gapped |= uint64_t{1} << d;
    packed = tensor.strides[d] * std::max<int64_t>(tensor.sizes[d], 1);
  }
  return arrangement;
}

}  // namespace metagate
