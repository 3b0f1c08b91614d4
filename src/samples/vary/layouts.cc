#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "metagate/samples/arrangement.h"
#include "metagate/samples/vary/change.h"

namespace metagate::vary {
namespace {

// Lays the dimensions out in the order that `shuffle` makes of 0, 1, 2, ...
void Reorder(Tensor& tensor, void (*shuffle)(Dims& order)) {
  Dims order = RowMajorOrder(tensor.rank());
  shuffle(order);
  Rearrange(tensor, tensor.sizes, {.order = order, .offset = tensor.offset});
}

void Reverse(Tensor& tensor) {
  Reorder(tensor, [](Dims& order) { std::ranges::reverse(order); });
}

void MakeChannelsLast(Tensor& tensor) {
  Reorder(tensor, [](Dims& order) {
    std::ranges::rotate(order.begin() + 1, order.begin() + 2, order.end());
  });
}

void Gap(Tensor& tensor) {
  for (int64_t& stride : tensor.strides) stride *= 2;
}

// As a slice of a tensor whose innermost dimension is longer.
void PadRows(Tensor& tensor) {
  Tensor wider = tensor;
  Dims sizes = tensor.sizes;
  sizes[std::ranges::min_element(tensor.strides) - tensor.strides.begin()] += 3;
  Resize(wider, sizes);
  tensor.strides = wider.strides;
}

void Expand(Tensor& tensor, int dim) {
  Dims sizes = tensor.sizes;
  sizes[dim] = 1;
  tensor.strides = DefaultStrides(sizes);
  tensor.strides[dim] = 0;
}

void OddUnitStrides(Tensor& tensor) {
  for (int dim = 0; dim < tensor.rank(); ++dim) {
    if (tensor.sizes[dim] == 1) tensor.strides[dim] = tensor.strides[dim] == 1 ? 97 : 1;
  }
}

struct Layout {
  absl::string_view trait;
  int tier;
  int min_rank;
  void (*apply)(Tensor&);
  int max_rank = 8;
  bool overlaps = false;  // Elements share memory, so it cannot be written to.

  bool Fits(const Tensor& tensor) const {
    return tensor.rank() >= min_rank && tensor.rank() <= max_rank;
  }
};

// A layout that stands twice is tried in two forms.
constexpr auto kVariedLayouts = std::to_array<Layout>({
    {"permuted", 0, 2, Reverse},
    {"channels-last", 0, 4, MakeChannelsLast, 4},
    {"gapped", 0, 1, Gap},
    {"expanded", 1, 1, [](Tensor& t) { Expand(t, 0); }, 8, true},
    {"offset", 1, 0, [](Tensor& t) { t.offset += 3; }},
    {"contiguous", 0, 1, [](Tensor& t) { t.strides = DefaultStrides(t.sizes); }},
    {"channels-last-3d", 1, 5, MakeChannelsLast, 5},
    {"permuted", 1, 3,
     [](Tensor& t) { Reorder(t, [](Dims& o) { std::swap(o.back(), o[o.size() - 2]); }); }},
    {"permuted", 2, 3, [](Tensor& t) { Reorder(t, [](Dims& o) { std::swap(o[0], o[1]); }); }},
    {"permuted", 2, 4, [](Tensor& t) { Reorder(t, [](Dims& o) { std::swap(o[1], o[2]); }); }},
    {"permuted", 2, 3,
     [](Tensor& t) { Reorder(t, [](Dims& o) { std::ranges::rotate(o, o.end() - 1); }); }},
    {"permuted", 2, 3,
     [](Tensor& t) { Reorder(t, [](Dims& o) { std::ranges::rotate(o, o.begin() + 1); }); }},
    {"gapped", 1, 2, PadRows},
    {"permuted and gapped", 2, 2, [](Tensor& t) { Reverse(t), Gap(t); }},
    {"channels-last and gapped", 2, 4, [](Tensor& t) { MakeChannelsLast(t), PadRows(t); }, 5},
    {"expanded", 2, 2, [](Tensor& t) { Expand(t, t.rank() - 1); }, 8, true},
    {"expanded", 2, 3, [](Tensor& t) { Expand(t, 1); }, 8, true},
    {"expanded", 2, 2, [](Tensor& t) { std::ranges::fill(t.strides, 0); }, 8, true},
    {"overlapping", 3, 2, [](Tensor& t) { std::ranges::fill(t.strides, 1); }, 8, true},
    {"with odd strides on sizes of 1", 1, 1, OddUnitStrides},
    {"offset", 3, 0, [](Tensor& t) { t.offset += 16; }},
});

// The call with the layout on those of the tensors that can have it.
BoundCall LayOut(BoundCall call, const std::vector<Slot>& slots, const Layout& layout) {
  for (const Slot slot : slots) {
    Tensor* tensor = TensorAt(call, slot);
    if (tensor == nullptr || !layout.Fits(*tensor)) continue;
    if (layout.overlaps && call.parameter(slot.parameter).mutated) continue;
    layout.apply(*tensor);
  }
  return call;
}

bool AnyFits(const BoundCall& call, const Layout& layout) {
  return std::ranges::any_of(TensorSlots(call),
                             [&](Slot slot) { return layout.Fits(*TensorAt(call, slot)); });
}

// The layout on all tensors or, failing that, on one; the rank is raised if it has to be.
Alternatives LayOutAll(const BoundCall& call, const Layout& layout) {
  Alternatives alternatives;
  if (AnyFits(call, layout)) {
    alternatives.push_back(LayOut(call, TensorSlots(call), layout));
    for (const Slot slot : MainSlots(call)) alternatives.push_back(LayOut(call, {slot}, layout));
    return alternatives;
  }
  for (const BoundCall& raised : WithRank(call, layout.min_rank)) {
    alternatives.push_back(LayOut(raised, TensorSlots(raised), layout));
  }
  return alternatives;
}

bool SameKind(const Tensor& a, const Tensor& b) { return a.dtype == b.dtype && a.sizes == b.sizes; }

Alternatives ShareStorage(BoundCall call, Slot first, Slot second) {
  Tensor* a = TensorAt(call, first);
  Tensor* b = TensorAt(call, second);
  if (a == nullptr || b == nullptr || !SameKind(*a, *b)) return {};
  if (a->storage == 0) {
    int highest = 0;
    for (const Slot slot : TensorSlots(call)) {
      highest = std::max(highest, TensorAt(call, slot)->storage);
    }
    a->storage = highest + 1;
  }
  *b = *a;
  return {std::move(call)};
}

void AddSharedStorage(const BoundCall& call, Changes& changes) {
  const std::vector<Slot> slots = MainSlots(call);
  for (auto second = slots.begin(); second != slots.end(); ++second) {
    const auto first = std::ranges::find_if(slots.begin(), second, [&](Slot slot) {
      return SameKind(*TensorAt(call, slot), *TensorAt(call, *second));
    });
    if (first == second) continue;
    changes.push_back(
        {.family = Change::kLayout,
         .role = Change::kNeverCombined,
         .tier = 2,
         .trait = absl::StrCat(NameOf(call, *first), " passed as ", NameOf(call, *second), " too"),
         .apply = [a = *first, b = *second](const BoundCall& c) { return ShareStorage(c, a, b); }});
  }
}

}  // namespace

void AddLayoutChanges(const BoundCall& call, Changes& changes) {
  const std::vector<Slot> slots = MainSlots(call);
  if (slots.empty()) return;
  for (int i = 0; i < kVariedLayouts.size(); ++i) {
    const Layout* layout = &kVariedLayouts[i];
    const bool fits = AnyFits(call, *layout);
    if (!fits && layout->apply != Reverse && layout->apply != MakeChannelsLast) continue;
    const std::string who = slots.size() == 1 ? NameOf(call, slots[0]) : "all";
    changes.push_back({.family = Change::kLayout,
                       .role = layout->apply == Reverse ? Change::kPermuted : Change::kPlain,
                       .tier = layout->tier,
                       .trait = absl::StrCat(who, " ", layout->trait),
                       .detail = absl::StrCat(i),
                       .guess = !fits,
                       .apply = [layout](const BoundCall& c) { return LayOutAll(c, *layout); }});
    for (const Slot slot : slots) {
      if (slots.size() == 1 || !layout->Fits(*TensorAt(call, slot))) continue;
      changes.push_back({.family = Change::kLayout,
                         .role = layout->apply == Reverse ? Change::kOwnPermuted : Change::kPlain,
                         .tier = layout->apply == Reverse ? 0 : std::min(layout->tier + 1, 3),
                         .trait = absl::StrCat(NameOf(call, slot), " ", layout->trait),
                         .detail = absl::StrCat(i),
                         .slot = slot,
                         .apply = [slot, layout](const BoundCall& c) {
                           return Alternatives{LayOut(c, {slot}, *layout)};
                         }});
    }
  }
  AddSharedStorage(call, changes);
}

}  // namespace metagate::vary
