
#include <algorithm>
#include <set>

#include "metagate/core/saturating.h"
#include "metagate/samples/arrangement.h"
#include "metagate/samples/reduce.h"

namespace metagate {
namespace {

// `from_right` counts from 1, since operands are aligned on the right.
void DropDimension(Tensor& tensor, int from_right) {
  const int d = tensor.rank() - from_right;
  if (d < 0) return;
  tensor.sizes.erase(tensor.sizes.begin() + d);
  tensor.strides.erase(tensor.strides.begin() + d);
  tensor.symbols.clear();
}

void ReplaceSize(Tensor& tensor, int64_t from, int64_t to) {
  Dims sizes = tensor.sizes;
  std::ranges::replace(sizes, from, to);
  if (sizes != tensor.sizes) Rearrange(tensor, sizes, ArrangementOf(tensor));
}

// The same order of dimensions, and the same expanded ones, without gaps.
void Pack(Tensor& tensor) {
  Arrangement arrangement = ArrangementOf(tensor);
  arrangement.gapped = 0;
  Rearrange(tensor, tensor.sizes, arrangement);
}

// Dtypes that surprise nobody, the plainest first. An unusual one in an example suggests that the
// fault is about it.
constexpr Dtype kPlainDtypes[] = {Dtype::kF32, Dtype::kI64, Dtype::kF16,
                                  Dtype::kI32, Dtype::kF64, Dtype::kC64};

int64_t Oddness(Dtype dtype) {
  const auto place = std::ranges::find(kPlainDtypes, dtype) - std::begin(kPlainDtypes);
  return place + (IsStandard(dtype) ? 0 : 1);
}

}  // namespace

Complexity ComplexityOf(const Op& op, const Case& call) {
  int64_t parts = std::ssize(call.args);
  int64_t marks = IsInplaceName(call.op.view()) ? 1 : 0;
  int64_t oddness = 0;
  int64_t elements = 0;
  int64_t storage = 0;
  for (const Argument& argument : call.args) {
    if (const auto* list = argument.value.As<List>()) parts += std::ssize(*list);
  }
  ForEachTensor(call, [&](const Tensor& tensor) {
    // An empty tensor is small, but makes a reader think that the fault is about emptiness.
    parts += tensor.rank() + (Elements(tensor) == 0 ? 4 : 0);
    marks += (tensor.strides != DefaultStrides(tensor.sizes)) + (tensor.offset != 0) +
             (tensor.storage != 0) + tensor.hidden_rank + std::ssize(tensor.symbols);
    // The ufunc suites try every dtype, and the first that fails is as good as any.
    if (!op.IsTrueUfunc()) oddness += Oddness(tensor.dtype);
    for (const int64_t size : tensor.sizes) elements = SaturatingAdd(elements, size);
    storage = SaturatingAdd(storage, StorageElements(tensor));
  });
  return {parts, marks, oddness, elements, storage};
}

std::vector<Case> SimplerCases(const Op& op, const Case& call) {
  int tensors = 0;
  int rank = 0;
  std::set<int64_t> sizes;
  ForEachTensor(call, [&](const Tensor& tensor) {
    ++tensors;
    rank = std::max(rank, tensor.rank());
    sizes.insert(tensor.sizes.begin(), tensor.sizes.end());
  });

  std::vector<Case> steps;
  // The change made to all tensors together, and to each of the first few alone.
  const auto offer = [&](absl::FunctionRef<void(Tensor&)> change) {
    constexpr int kMostAlone = 6;
    for (int only = -1; only < std::min(tensors, kMostAlone); ++only) {
      int position = 0;
      ForEachMutableTensor(steps.emplace_back(call), [&](Tensor& tensor) {
        if (only < 0 || position++ == only) change(tensor);
      });
    }
  };
  for (size_t i = 0; i < call.args.size(); ++i) {
    // Dropping a keyword of a dispatcher op may make a call that its schema does not allow.
    if (!call.args[i].keyword.empty() && op.IsTrueUfunc()) {
      auto& args = steps.emplace_back(call).args;
      args.erase(args.begin() + i);
    }
    if (const auto* list = call.args[i].value.As<List>(); list != nullptr && list->size() > 1) {
      steps.emplace_back(call).args[i].value.As<List>()->pop_back();
    }
  }
  for (int d = 1; d <= rank; ++d) offer([d](Tensor& tensor) { DropDimension(tensor, d); });
  offer([](Tensor& tensor) { tensor.strides = DefaultStrides(tensor.sizes); });
  offer([](Tensor& tensor) { tensor.offset = std::min<int64_t>(tensor.offset / 2, 1); });
  offer(Pack);
  offer([](Tensor& tensor) { tensor.symbols.clear(), tensor.hidden_rank = false; });
  for (const Dtype dtype : kPlainDtypes) offer([dtype](Tensor& tensor) { tensor.dtype = dtype; });
  for (const int64_t size : sizes) {
    for (const int64_t smaller : {int64_t{2}, int64_t{3}, size / 2, size - 1}) {
      if (smaller >= 2 && smaller < size)
        offer([=](Tensor& tensor) { ReplaceSize(tensor, size, smaller); });
    }
  }
  return StepsBelow(call, std::move(steps), ByComplexity(op));
}

}  // namespace metagate
