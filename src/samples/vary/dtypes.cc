#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/samples/vary/change.h"

namespace metagate::vary {
namespace {

struct RankedDtype {
  Dtype dtype;
  int tier;
};

std::vector<RankedDtype> RankDtypes(const std::vector<Dtype>& other_dtypes) {
  std::vector<RankedDtype> ranked = {
      {Dtype::kF16, 0}, {Dtype::kI32, 0},  {Dtype::kBF16, 0}, {Dtype::kF32, 0}, {Dtype::kF64, 1},
      {Dtype::kI64, 1}, {Dtype::kBool, 1}, {Dtype::kC64, 1},  {Dtype::kU8, 1},  {Dtype::kI8, 2},
      {Dtype::kI16, 2}, {Dtype::kC128, 2}, {Dtype::kC32, 2}};
  for (const Dtype dtype : other_dtypes)
    ranked.push_back(
        {dtype, Name(dtype) == "float8_e4m3fn" || Name(dtype) == "float8_e5m2" ? 2 : 3});
  return ranked;
}

// Retypes the tensors that share the leader's dtype; failing that, dtype arguments too; or all.
Alternatives RetypeTogether(const BoundCall& call, Slot leader, Dtype dtype) {
  if (TensorAt(call, leader) == nullptr) return {};
  const Dtype old = TensorAt(call, leader)->dtype;
  Alternatives alternatives(4, call);
  for (const Slot slot : TensorSlots(call)) {
    Retype(*TensorAt(alternatives[3], slot), dtype);
    const Tensor& tensor = *TensorAt(call, slot);
    if (tensor.dtype != old) continue;
    Retype(*TensorAt(alternatives[0], slot), dtype);
    Retype(*TensorAt(alternatives[1], slot), dtype);
    // Scales and statistics, which have fewer dimensions, often stay in f32.
    if (tensor.rank() >= TensorAt(call, leader)->rank())
      Retype(*TensorAt(alternatives[2], slot), dtype);
  }
  for (Value& value : alternatives[1].values) {
    if (value == Value(old)) value = dtype;
  }
  return alternatives;
}

void AddCommonDtypes(const BoundCall& call, const std::vector<RankedDtype>& dtypes,
                     Changes& changes) {
  const std::vector<Slot> slots = MainSlots(call);
  std::vector<Dtype> seen;
  for (const Slot leader : slots) {
    const Dtype old = TensorAt(call, leader)->dtype;
    if (Contains(seen, old)) continue;
    seen.push_back(old);
    const auto sharing =
        std::ranges::count_if(slots, [&](Slot slot) { return TensorAt(call, slot)->dtype == old; });
    const bool main = leader == slots.front();
    if (sharing == 1 && !main) continue;
    const std::string who = sharing == 1              ? NameOf(call, leader)
                            : sharing == slots.size() ? "all"
                                                      : absl::StrCat("every ", Name(old), " as");
    for (const auto [dtype, tier] : dtypes) {
      changes.push_back({.family = Change::kDtype,
                         .role = Change::kCommonDtype,
                         .tier = main ? tier : std::min(tier + 1, 3),
                         .trait = absl::StrCat(who, " ", Name(dtype)),
                         .detail = "together",
                         .guess = tier == 3,
                         .apply = [leader, to = dtype](const BoundCall& c) {
                           return RetypeTogether(c, leader, to);
                         }});
    }
  }
}

void AddOwnDtypes(const BoundCall& call, Slot slot, const std::vector<RankedDtype>& dtypes,
                  Changes& changes) {
  for (const auto [dtype, tier] : dtypes) {
    const bool usual = dtype == Dtype::kF16 || dtype == Dtype::kF64;
    changes.push_back({.family = Change::kDtype,
                       .role = Change::kOwnDtype,
                       .tier = usual ? tier : std::min(tier + 1, 3),
                       .trait = absl::StrCat(NameOf(call, slot), " ", Name(dtype)),
                       .slot = slot,
                       .guess = !IsStandard(dtype),
                       .apply = [slot, to = dtype](BoundCall c) -> Alternatives {
                         const std::vector<Slot> tensors = TensorsIn(c, slot);
                         for (const Slot each : tensors) Retype(*TensorAt(c, each), to);
                         return {std::move(c)};
                       }});
  }
}

void AddDtypeArguments(const BoundCall& call, int index, const std::vector<RankedDtype>& dtypes,
                       Changes& changes) {
  for (const auto [dtype, tier] : dtypes) {
    changes.push_back({.role = Change::kMode,
                       .tier = dtype == Dtype::kF16 ? 0 : std::min(tier + 1, 3),
                       .trait = absl::StrCat(NameOf(call, {index}), "=", Name(dtype)),
                       .slot = {index},
                       .guess = tier == 3,
                       .apply = [index, to = dtype](BoundCall c) {
                         c.values[index] = to;
                         Alternatives alternatives = WithDtype(c, to);
                         alternatives.insert(alternatives.begin(), std::move(c));
                         return alternatives;
                       }});
  }
}

}  // namespace

Alternatives WithDtype(const BoundCall& call, Dtype dtype) {
  const std::vector<Slot> slots = TensorSlots(call);
  return slots.empty() ? Alternatives() : RetypeTogether(call, slots.front(), dtype);
}

void AddDtypeChanges(const BoundCall& call, const std::vector<Dtype>& other_dtypes,
                     Changes& changes) {
  const std::vector<RankedDtype> dtypes = RankDtypes(other_dtypes);
  AddCommonDtypes(call, dtypes, changes);
  const std::vector<Slot> slots = MainSlots(call);
  if (slots.size() > 1) {
    for (const Slot slot : slots) AddOwnDtypes(call, slot, dtypes, changes);
  }
  for (int i = 0; i < call.size(); ++i) {
    const Parameter& parameter = call.parameter(i);
    if (parameter.type == Parameter::kDtype && !parameter.list) {
      AddDtypeArguments(call, i, dtypes, changes);
    }
    const size_t count = TensorsIn(call, {i}).size();
    if (count > 1 && count < TensorSlots(call).size()) AddOwnDtypes(call, {i}, dtypes, changes);
  }
}

}  // namespace metagate::vary
