
#include <algorithm>
#include <cmath>

#include "metagate/core/contains.h"
#include "metagate/samples/arrangement.h"
#include "metagate/samples/reduce.h"
#include "metagate/samples/vary/bound_call.h"

namespace metagate {
namespace {

using vary::BoundCall;
using vary::Slot;

// The example's sizes are not taken back past this, since a reader would rerun the case.
constexpr int64_t kMostElements = int64_t{1} << 16;

int64_t LogDistance(double a, double b) {
  const double gap = 64 * std::abs(std::asinh(a) - std::asinh(b));
  return std::isfinite(gap) ? 1 + std::llround(gap) : 1024;
}

// Sizes are paired from the right, as in broadcasting. Null past the rank.
const int64_t* PairedSize(const Tensor& tensor, int dim, const Tensor& example) {
  const int paired = dim + example.rank() - tensor.rank();
  return paired >= 0 ? &example.sizes[paired] : nullptr;
}

void AddDistance(const Tensor& tensor, const Tensor& example, Distance& distance) {
  const bool plain = tensor.strides == DefaultStrides(tensor.sizes);
  // A batch dimension more is likelier to be met than a dimension less.
  const int added = tensor.rank() - example.rank();
  distance[0] +=
      (tensor.dtype != example.dtype) + (CategoryOf(tensor.dtype) != CategoryOf(example.dtype)) +
      (added < 0 ? -8 : 2) * added + (plain != (example.strides == DefaultStrides(example.sizes))) +
      (tensor.offset != example.offset) + (tensor.storage != example.storage) +
      (tensor.values != example.values) + (tensor.constant != example.constant) +
      (tensor.hidden_rank != example.hidden_rank) + (tensor.symbols != example.symbols);
  for (int dim = 0; dim < tensor.rank(); ++dim) {
    const int64_t size = tensor.sizes[dim];
    const int64_t* own = PairedSize(tensor, dim, example);
    if (own != nullptr && *own == size) continue;
    // A size of 0 or 1 suggests that the fault is about that.
    distance[0] += 1 + (size < 2) + (size == 0);
    distance[1] +=
        LogDistance(static_cast<double>(size), own != nullptr ? static_cast<double>(*own) : 2);
  }
  distance[1] += Contains(tensor.strides, 0) ? 2 : StorageElements(tensor) != Elements(tensor);
}

void AddDistance(const Value& value, const Value& example, Distance& distance) {
  if (value == example) return;
  if (const List* list = value.As<List>(); list != nullptr && example.As<List>() != nullptr) {
    const List& own = *example.As<List>();
    distance[0] += std::abs(std::ssize(*list) - std::ssize(own));
    for (size_t i = 0; i < list->size() && !own.empty(); ++i)
      AddDistance((*list)[i], own[std::min(i, own.size() - 1)], distance);
  } else if (value.As<Tensor>() != nullptr && example.As<Tensor>() != nullptr) {
    AddDistance(*value.As<Tensor>(), *example.As<Tensor>(), distance);
  } else {
    ++distance[0];
    if (value.As<int64_t>() != nullptr && example.As<int64_t>() != nullptr)
      distance[1] += LogDistance(*value.As<int64_t>(), *example.As<int64_t>());
    if (const auto* given = value.As<Tensor>())
      AddDistance(*given, MakeTensor(Dtype::kF32, given->sizes), distance);
  }
}

Distance Between(const BoundCall& call, const BoundCall& example) {
  Distance distance = {call.signature->op != example.signature->op ? 4 : 0, 0};
  for (int i = 0; i < std::min(call.size(), example.size()); ++i)
    AddDistance(call.values[i], example.values[i], distance);
  return distance;
}

BoundCall NearestExample(const Op& op, absl::Span<const Case> examples, const BoundCall& call) {
  const auto distance = [&](const Case& example) { return Between(call, vary::Bind(op, example)); };
  return vary::Bind(op, *std::ranges::min_element(examples, {}, distance));
}

// The call with one thing as the example has it, in all tensors together or in one.
std::vector<BoundCall> Reverted(const BoundCall& call, const BoundCall& example) {
  std::vector<BoundCall> steps;
  std::vector<Slot> slots = vary::TensorSlots(call);
  const auto own = [&](Slot slot) {
    return slot.parameter < example.size() ? vary::TensorAt(example, slot) : nullptr;
  };
  const auto offer = [&](absl::FunctionRef<void(Tensor&, const Tensor* own)> change) {
    for (int only = -1; only < std::min<int>(slots.size(), 6); ++only) {
      BoundCall& step = steps.emplace_back(call);
      for (int i = 0; i < slots.size(); ++i) {
        if (only < 0 || only == i) change(*vary::TensorAt(step, slots[i]), own(slots[i]));
      }
    }
  };
  offer([](Tensor& tensor, const Tensor* own) { tensor.dtype = own ? own->dtype : tensor.dtype; });
  offer([](Tensor& tensor, const Tensor* own) { tensor.values = own ? own->values : Symbol(); });
  offer([](Tensor& tensor, const Tensor* /*own*/) { tensor.storage = 0; });
  offer([](Tensor& tensor, const Tensor* /*own*/) { tensor.offset = 0; });
  offer([](Tensor& tensor, const Tensor* own) {
    if (own == nullptr) return;
    const bool same_rank = own->rank() == tensor.rank();
    Rearrange(tensor, own->sizes, same_rank ? ArrangementOf(tensor) : Arrangement());
  });
  std::vector<std::pair<int64_t, int64_t>> moves;
  for (const Slot slot : vary::MainSlots(call)) {
    const Tensor& tensor = *vary::TensorAt(call, slot);
    for (int dim = 0; dim < tensor.rank(); ++dim) {
      const int64_t* size = own(slot) != nullptr ? PairedSize(tensor, dim, *own(slot)) : nullptr;
      if (size != nullptr && *size == tensor.sizes[dim]) continue;
      const int64_t aim = size != nullptr ? *size : 2;
      for (const int64_t to : {aim, aim - 1, aim + 1}) {
        const int from_right = tensor.rank() - dim;
        if (to < 2) continue;
        offer([&, from = tensor.sizes[dim]](Tensor& other, const Tensor* /*own*/) {
          Dims sizes = other.sizes;
          if (from_right > other.rank() || sizes[other.rank() - from_right] != from) return;
          sizes[other.rank() - from_right] = to;
          Rearrange(other, sizes, ArrangementOf(other));
        });
        moves.emplace_back(tensor.sizes[dim], to);
      }
    }
  }
  for (const auto& [from, to] : moves) {
    steps.push_back(vary::Resized(call, slots, [&, from = from, to = to](Dims& sizes) {
      std::ranges::replace(sizes, from, to);
    }));
  }
  for (int i = 0; i < std::min(call.size(), example.size()); ++i)
    steps.emplace_back(call).values[i] = example.values[i];
  return steps;
}

}  // namespace

Distance DistanceFrom(const Op& op, absl::Span<const Case> examples, const Case& call) {
  if (examples.empty()) return {};
  const BoundCall bound = vary::Bind(op, call);
  return Between(bound, NearestExample(op, examples, bound));
}

std::vector<Case> NearerCases(const Op& op, absl::Span<const Case> examples, const Case& call) {
  const BoundCall bound = vary::Bind(op, call);
  const BoundCall example = NearestExample(op, examples, bound);
  std::vector<Case> candidates = SimplerCases(op, call);
  const bool alike_version =
      op.IsNode() && std::ranges::equal(example.signature->parameters, bound.signature->parameters,
                                        {}, &Parameter::name, &Parameter::name);
  if (example.signature->op == bound.signature->op || alike_version) {
    for (const BoundCall& step : Reverted(bound, example)) {
      if (vary::LargestTensor(step) <= std::max(kMostElements, vary::LargestTensor(bound)))
        candidates.emplace_back(vary::ToCase(step)).with = call.with;
    }
  }
  return StepsBelow(call, std::move(candidates),
                    [&](const Case& step) { return Between(vary::Bind(op, step), example); });
}

}  // namespace metagate
