#include "metagate/meta/promotion.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

namespace metagate::meta {
namespace {

using enum Dtype;

//                                      f16 ───────▶ c32
//          ┌▶ u8 ─┐                  ↗     ↘           ↘
//   bool ──┤      ├▶ i16 ▶ i32 ▶ i64        f32 ──────▶ c64
//          └▶ i8 ─┘                  ↘     ↗   ↘           ↘
//                                      bf16     f64 ──────▶ c128
//
// Sorted by source. Every edge leads to a later enumerator.
constexpr std::pair<Dtype, Dtype> kLatticeEdges[] = {
    {kBool, kU8}, {kBool, kI8},  {kU8, kI16},  {kI8, kI16},  {kI16, kI32},  {kI32, kI64},
    {kI64, kF16}, {kI64, kBF16}, {kF16, kF32}, {kF16, kC32}, {kBF16, kF32}, {kF32, kF64},
    {kF32, kC64}, {kF64, kC128}, {kC32, kC64}, {kC64, kC128}};

constexpr DtypeSet UpperBounds(Dtype dtype) {
  DtypeSet reached = {dtype};
  for (const auto& [from, to] : kLatticeEdges) {
    if (reached.Contains(from)) reached = reached | DtypeSet{to};
  }
  return reached;
}

constexpr auto kJoins = [] {
  std::array<std::array<Dtype, kStandardDtypes.size()>, kStandardDtypes.size()> grid = {};
  for (Dtype a : kStandardDtypes) {
    for (Dtype b : kStandardDtypes) {
      const DtypeSet above_a = UpperBounds(a);
      const DtypeSet above_b = UpperBounds(b);
      grid[static_cast<size_t>(a)][static_cast<size_t>(b)] = *std::ranges::find_if(
          kStandardDtypes, [&](Dtype c) { return above_a.Contains(c) && above_b.Contains(c); });
    }
  }
  return grid;
}();

}  // namespace

Dtype BComplex32() {
  static const Dtype kDtype = OtherDtype("bcomplex32");
  return kDtype;
}

Dtype Join(Dtype a, Dtype b) { return kJoins[static_cast<size_t>(a)][static_cast<size_t>(b)]; }

Dtype CommonDtype(Dtype a, Priority a_priority, Dtype b, Priority b_priority) {
  if (a_priority == b_priority) return Join(a, b);
  const auto [strong, weak] = a_priority > b_priority ? std::pair(a, b) : std::pair(b, a);
  if (CategoryOf(weak) <= CategoryOf(strong)) return strong;
  return IsFloating(strong) ? ComplexOf(strong) : weak;
}

Dtype ComplexOf(Dtype floating) { return floating == kBF16 ? BComplex32() : Join(floating, kC32); }

bool CanStore(Dtype result, Dtype target) {
  return IsComplex(target) || CategoryOf(result) <= CategoryOf(target);
}

}  // namespace metagate::meta
