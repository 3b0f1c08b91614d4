#include "metagate/samples/smaller.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "metagate/core/saturating.h"
#include "metagate/samples/arrangement.h"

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

class StepCollector {
 public:
  StepCollector(const Op& op, const Case& call)
      : op_(op), call_(call), limit_(ComplexityOf(op, call)) {
    ForEachTensor(call, [this](const Tensor& /*tensor*/) { ++tensors_; });
  }

  void Offer(Case candidate) {
    const Complexity complexity = ComplexityOf(op_, candidate);
    if (complexity < limit_ && seen_.insert(Fingerprint(candidate)).second)
      steps_.emplace(complexity, std::move(candidate));
  }

  // Offers the change made to all tensors together, and to each of the first few alone.
  void OfferChange(absl::FunctionRef<void(Tensor&)> change) {
    constexpr int kMostAlone = 6;
    for (int only = -1; only < std::min(tensors_, kMostAlone); ++only) {
      Case candidate = call_;
      int position = 0;
      ForEachMutableTensor(candidate, [&](Tensor& tensor) {
        if (only < 0 || position++ == only) change(tensor);
      });
      Offer(std::move(candidate));
    }
  }

  std::vector<Case> Take() {
    std::vector<Case> cases;
    cases.reserve(steps_.size());
    for (auto& [complexity, candidate] : steps_) cases.push_back(std::move(candidate));
    return cases;
  }

 private:
  const Op& op_;
  const Case& call_;
  Complexity limit_;
  int tensors_ = 0;
  absl::flat_hash_set<uint64_t> seen_;
  std::multimap<Complexity, Case> steps_;
};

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
  int rank = 0;
  std::set<int64_t> sizes;
  ForEachTensor(call, [&](const Tensor& tensor) {
    rank = std::max(rank, tensor.rank());
    sizes.insert(tensor.sizes.begin(), tensor.sizes.end());
  });

  StepCollector steps(op, call);
  for (size_t i = 0; i < call.args.size(); ++i) {
    // Dropping a keyword of a dispatcher op may make a call that its schema does not allow.
    if (!call.args[i].keyword.empty() && op.IsTrueUfunc()) {
      Case candidate = call;
      candidate.args.erase(candidate.args.begin() + i);
      steps.Offer(std::move(candidate));
    }
    if (const auto* list = call.args[i].value.As<List>(); list != nullptr && list->size() > 1) {
      Case candidate = call;
      candidate.args[i].value.As<List>()->pop_back();
      steps.Offer(std::move(candidate));
    }
  }
  for (int d = 1; d <= rank; ++d)
    steps.OfferChange([d](Tensor& tensor) { DropDimension(tensor, d); });
  steps.OfferChange([](Tensor& tensor) { tensor.strides = DefaultStrides(tensor.sizes); });
  steps.OfferChange(
      [](Tensor& tensor) { tensor.offset = std::min<int64_t>(tensor.offset / 2, 1); });
  steps.OfferChange(Pack);
  steps.OfferChange([](Tensor& tensor) { tensor.symbols.clear(), tensor.hidden_rank = false; });
  for (const Dtype dtype : kPlainDtypes)
    steps.OfferChange([dtype](Tensor& tensor) { tensor.dtype = dtype; });
  for (const int64_t size : sizes) {
    for (const int64_t smaller : {int64_t{2}, int64_t{3}, size / 2, size - 1}) {
      if (smaller >= 2 && smaller < size)
        steps.OfferChange([=](Tensor& tensor) { ReplaceSize(tensor, size, smaller); });
    }
  }
  return steps.Take();
}

}  // namespace metagate
