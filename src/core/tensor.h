#ifndef METAGATE_CORE_TENSOR_H_
#define METAGATE_CORE_TENSOR_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "metagate/core/dtype.h"
#include "metagate/core/symbol.h"

namespace metagate {

using Dims = absl::InlinedVector<int64_t, 6>;

// In an outcome, a size, stride or offset that depends on data. It prints as `?`.
inline constexpr int64_t kUnknown = -1;

// A tensor without its data.
struct Tensor {
  Dtype dtype = Dtype::kF32;
  Dims sizes;
  Dims strides;  // In elements; as long as `sizes`.
  int64_t offset = 0;
  Symbol device;    // Empty on the side's own device.
  Symbol values;    // After `~`: the hash of stored values, or `[5,3,2]`; empty if any will do.
  int storage = 0;  // `&N`: arguments with the same N > 0 are views of one storage.
  bool requires_grad = false;  // `:grad`
  // In an outcome, `:conj` and `:neg`: its memory holds the conjugates or negatives of its values.
  bool conjugate = false;
  bool negative = false;

  // What the meta function of a graph's node is told of an input. The kernel gets all of it.
  bool constant = false;     // `=[5,3]` in place of `~[5,3]`: it may read the values.
  bool hidden_rank = false;  // `f32[*:2,3]`. In an outcome `f32[*]`, which has no sizes.
  bool sequence = false;     // In an outcome, `seq<f32[2,?]>`: what a sequence's elements share.
  std::vector<std::pair<int, int>> symbols;  // `f32[d7:2,3]` has {0, 7}: dimension and symbol.

  int rank() const { return static_cast<int>(sizes.size()); }
  friend bool operator==(const Tensor&, const Tensor&) = default;
};

// The strides that the notation leaves out: row-major, with a size of 0 counted as 1.
Dims DefaultStrides(absl::Span<const int64_t> sizes);

// A tensor with the default strides.
Tensor MakeTensor(Dtype dtype, absl::Span<const int64_t> sizes);

// The number of elements, saturating at INT64_MAX; kUnknown if a size is.
int64_t Elements(const Tensor& tensor);

// The elements of storage that the tensor needs, its offset included, saturating at INT64_MAX.
int64_t StorageElements(const Tensor& tensor);

}  // namespace metagate

#endif  // METAGATE_CORE_TENSOR_H_
