#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/samples/vary/axes.h"

namespace metagate::vary {
namespace {

struct BlockSize {
  int64_t size;
  int tier;
};

// Just past a block is where a count of blocks rounds; at and below it is where a fast path ends.
constexpr BlockSize kBlockSizes[] = {
    {129, 1}, {33, 1},  {16, 1},  {1025, 2}, {257, 2},  {128, 2},  {65, 2},   {64, 2}, {32, 2},
    {17, 2},  {9, 2},   {8, 2},   {7, 2},    {256, 2},  {127, 3},  {63, 3},   {31, 3}, {15, 3},
    {255, 3}, {513, 3}, {512, 3}, {511, 3},  {1024, 3}, {1023, 3}, {4097, 3}, {96, 3}, {12, 3}};

// Sets the axis; failing that, every size that equals it, as those of a tensor given since do.
Alternatives SetAxis(const BoundCall& call, const Axis& axis, int64_t size) {
  const int64_t old = SizeAt(call, axis[0].place);
  if (old < 0) return {};
  return {WithSize(call, axis, size), WithSize(call, EqualSizes(call, old), size)};
}

// A kernel that needs a multiple of something gets the nearest one on the same side of the block.
Alternatives SetNearBlock(const BoundCall& call, const Axis& axis, int64_t size) {
  Alternatives alternatives = SetAxis(call, axis, size);
  if (alternatives.empty()) return alternatives;
  const bool below = size % 4 == 3;
  for (const int64_t unit : Dims{2, 8, SizeAt(call, axis[0].place), 32}) {
    if (unit == 0) continue;
    const int64_t rounded = (below ? size : size + unit - 1) / unit * unit;
    alternatives.push_back(rounded > 0 ? WithSize(call, axis, rounded) : call);
  }
  return alternatives;
}

void AddAxisChanges(const BoundCall& call, const Axis& axis, int index, bool minor,
                    Changes& changes) {
  const int64_t old = SizeAt(call, axis[0].place);
  const auto add = [&](absl::string_view what, int64_t size, int tier, decltype(SetAxis)* set) {
    changes.push_back({.family = Change::kSize,
                       .tier = std::min(tier + (minor ? 1 : 0), 3),
                       .trait = absl::StrCat(SizeName(call, axis[0].place), what),
                       .detail = absl::StrCat(index, " ", size),
                       .slot = {-2, index},
                       .opens = size == 1,
                       .apply = [=](const BoundCall& c) { return set(c, axis, size); }});
  };
  add("=0", 0, 0, SetAxis);
  add("=1", 1, 0, SetAxis);
  const auto by_parity = [&](int64_t size, int tier) {
    if (size > 1) add(size % 2 == 1 ? " odd" : " even", size, tier, SetAxis);
  };
  by_parity(old + 1, 0), by_parity(2, 1), by_parity(3, 1), by_parity(old * 2, 0);
  by_parity(old - 1, 2), by_parity(4, 3), by_parity(5, 3), by_parity(10, 3);
  for (const int64_t other : DistinctSizes(call)) {
    if (other > 1 && other != old) add(" equal to another size", other, 2, SetAxis);
  }
  for (const auto [size, tier] : kBlockSizes) add(" near a block size", size, tier, SetNearBlock);
}

// One size set apart from those that equalled it: 1 may broadcast, and the others should be
// refused.
void AddApart(const BoundCall& call, Place place, Changes& changes) {
  const int64_t old = SizeAt(call, place);
  const bool last = place.dim + 1 == TensorAt(call, place.slot)->rank();
  for (const auto& [size, tier] :
       {std::pair<int64_t, int>{1, 0}, {old + 1, 1}, {old - 1, 3}, {0, 3}}) {
    if (size < 0) continue;
    changes.push_back(
        {.family = Change::kSize,
         .tier = size == old + 1             ? !last
                 : place.dim > 0 && tier < 3 ? tier + 1
                                             : tier,
         .trait = absl::StrCat(SizeName(call, place), size == 1 ? "=1 alone" : " apart"),
         .detail = absl::StrCat(size),
         .slot = place.slot,
         .opens = size == 1,
         .apply = [place, old, to = size](const BoundCall& c) {
           Alternatives alternatives = {WithSize(c, {{place}}, to)};
           // For a kernel that needs a multiple of something.
           if (to > old) alternatives.push_back(WithSize(c, {{place}}, 2 * old));
           return alternatives;
         }});
  }
}

// Every size set to one number, or with `from` all from that dimension on, as the pixels of an
// image.
void AddUniform(absl::string_view trait, int64_t size, int from, Changes& changes) {
  changes.push_back({.family = Change::kSize,
                     .tier = 2,
                     .trait = std::string(trait),
                     .guess = true,
                     .apply = [=](const BoundCall& c) -> Alternatives {
                       return {Resized(c, TensorSlots(c), [&](Dims& sizes) {
                         for (int dim = from; dim < sizes.size(); ++dim) sizes[dim] = size;
                       })};
                     }});
}

}  // namespace

void AddSizeChanges(const BoundCall& call, const std::vector<Axis>& axes, Changes& changes) {
  std::vector<Place> seen;
  for (int i = 0; i < axes.size(); ++i) {
    const bool minor = Contains(seen, axes[i][0].place);
    AddAxisChanges(call, axes[i], i, minor, changes);
    for (const Link& link : axes[i]) seen.push_back(link.place);
  }
  for (const Slot slot : MainSlots(call)) {
    for (int dim = 0; dim < TensorAt(call, slot)->rank(); ++dim) {
      const Axis alone = {{{slot, dim}}};
      if (!Contains(axes, alone)) AddApart(call, {slot, dim}, changes);
    }
  }
  AddUniform("all sizes 1", 1, 0, changes);
  AddUniform("all sizes 0", 0, 0, changes);
  AddUniform("all sizes equal", 3, 0, changes);
  AddUniform("all sizes past the second 1", 1, 2, changes);
}

}  // namespace metagate::vary
