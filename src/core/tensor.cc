#include "metagate/core/tensor.h"

#include <algorithm>

#include "metagate/core/saturating.h"

namespace metagate {

Dims DefaultStrides(absl::Span<const int64_t> sizes) {
  Dims strides(sizes.size());
  int64_t stride = 1;
  for (size_t d = sizes.size(); d-- > 0;) {
    strides[d] = stride;
    const bool unknown = stride == kUnknown || sizes[d] == kUnknown;
    stride = unknown ? kUnknown : SaturatingMultiply(stride, std::max<int64_t>(sizes[d], 1));
  }
  return strides;
}

Tensor MakeTensor(Dtype dtype, absl::Span<const int64_t> sizes) {
  return {
      .dtype = dtype, .sizes = Dims(sizes.begin(), sizes.end()), .strides = DefaultStrides(sizes)};
}

int64_t Elements(const Tensor& tensor) {
  int64_t count = 1;
  for (const int64_t size : tensor.sizes) {
    if (size == kUnknown) return kUnknown;
    count = SaturatingMultiply(count, size);
  }
  return count;
}

int64_t StorageElements(const Tensor& tensor) {
  if (Elements(tensor) == 0) return tensor.offset;
  int64_t extent = SaturatingAdd(tensor.offset, 1);
  for (int d = 0; d < tensor.rank(); ++d) {
    extent = SaturatingAdd(extent, SaturatingMultiply(tensor.sizes[d] - 1, tensor.strides[d]));
  }
  return extent;
}

}  // namespace metagate
