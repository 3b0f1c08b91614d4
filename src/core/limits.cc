#include "metagate/core/limits.h"

#include <algorithm>

#include "metagate/core/saturating.h"
#include "metagate/core/text.h"

namespace metagate {
namespace {

// An empty tensor with huge sizes would still overflow its strides, so a size of 0 counts as 1.
int64_t NominalElements(const Dims& sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) count = SaturatingMultiply(count, std::max<int64_t>(size, 1));
  return count;
}

absl::Status CheckLimits(const Case& call, bool with_result) {
  int rank = 0;
  int64_t elements = 0;
  int64_t bytes = 0;
  bool complex = false;
  Dims broadcast;  // Innermost first.
  ForEachTensor(call, [&](const Tensor& tensor) {
    rank = std::max(rank, tensor.rank());
    elements = std::max(elements, NominalElements(tensor.sizes));
    bytes = SaturatingAdd(bytes,
                          SaturatingMultiply(StorageElements(tensor), ElementSize(tensor.dtype)));
    complex |= CategoryOf(tensor.dtype) == Category::kComplex;
    broadcast.resize(rank, 1);
    for (int d = 0; d < tensor.rank(); ++d) {
      broadcast[d] = std::max(broadcast[d], tensor.sizes[tensor.rank() - 1 - d]);
      if (tensor.strides[d] > kMaxCaseBytes) bytes = INT64_MAX;
    }
  });
  if (with_result) {
    for (const Argument& argument : call.args) {
      complex |= argument.value.As<std::complex<double>>() != nullptr;
    }
    // Whatever the operands are, some ufunc promotes them this far.
    const int widest = ElementSize(complex ? Dtype::kC128 : Dtype::kF64);
    elements = std::max(elements, NominalElements(broadcast));
    bytes = SaturatingAdd(bytes, SaturatingMultiply(NominalElements(broadcast), widest));
  }
  if (rank > kMaxRank) {
    return BadInput("a tensor has rank ", rank, "; the limit is ", kMaxRank);
  }
  if (elements > kMaxElements) {
    return BadInput("a tensor has too many elements; the limit is ", WithCommas(kMaxElements));
  }
  if (bytes > kMaxCaseBytes) {
    return BadInput("the case's tensors take too many bytes; the limit is ",
                    WithCommas(kMaxCaseBytes));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckLimits(const Case& call) {
  absl::Status status = CheckLimits(call, false);
  for (const Setting& setting : call.with)
    status.Update(CheckLimits({.args = {{.value = setting.value}}}, false));
  return status;
}

absl::Status CheckUfuncLimits(const Case& call) { return CheckLimits(call, true); }

}  // namespace metagate
