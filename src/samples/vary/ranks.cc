#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "metagate/samples/vary/change.h"

namespace metagate::vary {
namespace {

// Adds dimensions to one end of the tensor, or with a negative count takes them away.
void AddDimensions(Tensor& tensor, int count, bool leading, int64_t size) {
  Dims sizes = tensor.sizes;
  for (int i = 0; i < count; ++i) {
    sizes.insert(leading ? sizes.begin() : sizes.end(), size > 1 ? size + i % 2 : size);
  }
  for (int i = count; i < 0 && !sizes.empty(); ++i) {
    sizes.erase(leading ? sizes.begin() : sizes.end() - 1);
  }
  Resize(tensor, std::move(sizes));
}

// Keeps dimension arguments in range, and lists with an entry for each dimension that long.
void AdaptArguments(BoundCall& call, int old_rank, int rank, bool leading) {
  for (int i = 0; i < call.size(); ++i) {
    if (call.parameter(i).type != Parameter::kInt) continue;
    const bool dimensions = NamesDimensions(call.parameter(i));
    if (int64_t* dim = call.values[i].As<int64_t>(); dim != nullptr && dimensions) {
      *dim = std::clamp<int64_t>(*dim, -std::max(rank, 1), std::max(rank - 1, 0));
    }
    List* list = call.values[i].As<List>();
    if (list == nullptr) continue;
    const bool one_each = list->size() == old_rank;
    if (dimensions) {
      std::erase_if(*list, [&](const Value& value) {
        const int64_t* dim = value.As<int64_t>();
        return dim != nullptr && (*dim >= rank || *dim < -rank);
      });
      for (int64_t dim = old_rank; one_each && dim < rank; ++dim) list->emplace_back(dim);
    } else if (one_each) {
      for (int64_t added = 0; list->size() < rank; ++added) {
        list->insert(leading ? list->begin() : list->end(), Value(2 + added % 2));
      }
      while (list->size() > rank) list->erase(leading ? list->begin() : list->end() - 1);
    }
  }
}

// Which tensors follow the main one to its new rank.
using Follows = bool (*)(const Tensor& main, const Tensor& other);
constexpr auto kFollowers = std::to_array<Follows>({
    [](const Tensor& main, const Tensor& other) { return other.rank() == main.rank(); },
    [](const Tensor& main, const Tensor& other) { return &other == &main; },
    [](const Tensor& main, const Tensor& other) { return other.sizes == main.sizes; },
    [](const Tensor& main, const Tensor& other) {
      return &other == &main ||
             (main.rank() > 0 && other.rank() > 0 && other.sizes[0] == main.sizes[0]);
    },
    [](const Tensor&, const Tensor&) { return true; },
});

Alternatives Rerank(const BoundCall& call, int rank, bool leading, int64_t size) {
  const Tensor* main = MainTensor(call);
  if (main == nullptr || main->rank() == rank) return {};
  Alternatives alternatives;
  for (const Follows follows : kFollowers) {
    BoundCall alternative = call;
    for (const Slot slot : TensorSlots(call)) {
      if (!follows(*main, *TensorAt(call, slot))) continue;
      AddDimensions(*TensorAt(alternative, slot), rank - main->rank(), leading, size);
    }
    alternatives.push_back(alternative);
    AdaptArguments(alternative, main->rank(), rank, leading);
    alternatives.push_back(std::move(alternative));
  }
  return alternatives;
}

void AddCommonRanks(const BoundCall& call, Changes& changes) {
  const int old = MainTensor(call)->rank();
  for (int rank = 0; rank <= std::max(6, old + 1); ++rank) {
    if (rank == old || (rank > 6 && rank < old - 1)) continue;
    const bool near = rank == old + 1 || rank == old - 1;
    changes.push_back({.family = Change::kRank,
                       .tier = near ? 0 : std::clamp(rank - 3, 1, 3),
                       .trait = absl::StrCat("rank ", rank),
                       .opens = true,
                       .apply = [rank](const BoundCall& c) { return WithRank(c, rank); }});
  }
  for (const int64_t size : {1, 0}) {
    changes.push_back(
        {.family = Change::kRank,
         .tier = 2,
         .trait = absl::StrCat("new leading size ", size),
         .apply = [=](const BoundCall& c) { return Rerank(c, old + 1, true, size); }});
  }
  for (const int64_t size : {1, 5}) {
    changes.push_back(
        {.family = Change::kRank,
         .tier = 2,
         .trait = absl::StrCat("rank ", old + 1),
         .detail = absl::StrCat("trailing ", size),
         .guess = true,
         .apply = [=](const BoundCall& c) { return Rerank(c, old + 1, false, size); }});
  }
}

// A change to the sizes of one tensor, which the others may broadcast against.
struct Reshaping {
  absl::string_view trait;
  int tier;
  int min_rank;
  void (*apply)(Dims& sizes);
};

constexpr auto kReshapings = std::to_array<Reshaping>({
    {"0-dim", 0, 1, [](Dims& sizes) { sizes.clear(); }},
    {"one rank lower", 1, 2, [](Dims& sizes) { sizes.erase(sizes.begin()); }},
    {"one rank higher", 1, 0, [](Dims& sizes) { sizes.insert(sizes.begin(), 3); }},
    {"one rank higher", 2, 0, [](Dims& sizes) { sizes.insert(sizes.begin(), 1); }},
    {"one rank higher", 3, 1, [](Dims& sizes) { sizes.push_back(1); }},
    {"one rank lower", 3, 2, [](Dims& sizes) { sizes.pop_back(); }},
    {"of one element", 2, 1, [](Dims& sizes) { std::ranges::fill(sizes, 1); }},
    {"of one element", 3, 2, [](Dims& sizes) { sizes = {1}; }},
    {"empty and 1-D", 2, 0, [](Dims& sizes) { sizes = {0}; }},
});

Alternatives Reshape(const BoundCall& call, Slot slot, const Reshaping& reshaping) {
  const Tensor* tensor = TensorAt(call, slot);
  if (tensor == nullptr || tensor->rank() < reshaping.min_rank) return {};
  return {Resized(call, {slot}, reshaping.apply)};
}

// As f32[4,1] and f32[1,6]: neither has the shape of the result.
Alternatives BroadcastBothWays(BoundCall call, Slot first, Slot second) {
  for (const Slot slot : {first, second}) {
    Tensor* tensor = TensorAt(call, slot);
    if (tensor == nullptr || tensor->rank() < 2) return {};
    Dims sizes = tensor->sizes;
    (slot == first ? sizes.back() : sizes.front()) = 1;
    Resize(*tensor, std::move(sizes));
  }
  return {std::move(call)};
}

void AddOwnRanks(const BoundCall& call, Slot slot, Changes& changes) {
  const std::string name = NameOf(call, slot);
  for (const Reshaping& reshaping : kReshapings) {
    const bool zero_dim = &reshaping == &kReshapings.front();
    changes.push_back(
        {.family = Change::kRank,
         .role = zero_dim ? Change::kZeroDim : Change::kPlain,
         .tier = reshaping.tier,
         .trait = absl::StrCat(name, " ", reshaping.trait),
         .detail = absl::StrCat(reshaping.tier),
         .slot = slot,
         .apply = [slot, how = &reshaping](const BoundCall& c) { return Reshape(c, slot, *how); }});
  }
  if (call.parameter(slot.parameter).mutated) return;
  changes.push_back({.family = Change::kRank,
                     .role = Change::kNeverCombined,
                     .tier = 3,
                     .trait = absl::StrCat(name, " 0-dim"),
                     .detail = "on the CPU",
                     .guess = true,
                     .apply = [slot](BoundCall c) -> Alternatives {
                       Tensor* tensor = TensorAt(c, slot);
                       if (tensor == nullptr) return {};
                       Resize(*tensor, {});
                       tensor->device = CpuDevice();
                       return {std::move(c)};
                     }});
}

}  // namespace

Alternatives WithRank(const BoundCall& call, int rank) {
  Alternatives alternatives = Rerank(call, rank, true, 2);
  for (BoundCall& alternative : Rerank(call, rank, false, 2))
    alternatives.push_back(std::move(alternative));
  return alternatives;
}

void AddRankChanges(const BoundCall& call, Changes& changes) {
  const std::vector<Slot> slots = MainSlots(call);
  if (slots.empty()) return;
  AddCommonRanks(call, changes);
  if (slots.size() == 1) return;
  for (const Slot slot : slots) {
    AddOwnRanks(call, slot, changes);
    if (slot == slots[0] || TensorAt(call, slot)->sizes != MainTensor(call)->sizes) continue;
    changes.push_back(
        {.family = Change::kRank,
         .tier = 1,
         .trait = absl::StrCat(NameOf(call, slots[0]), " and ", NameOf(call, slot), " broadcast"),
         .apply = [a = slots[0], slot](const BoundCall& c) {
           return BroadcastBothWays(c, a, slot);
         }});
  }
}

}  // namespace metagate::vary
