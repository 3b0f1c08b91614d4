#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "metagate/samples/vary/change.h"

namespace metagate::vary {
namespace {

constexpr int kShapesGuessed = 14;

// Shapes that a bias, a mask, a scale or a residual might have. The first stand in a fixed order,
// so that a guess that was right stays right when sizes change.
std::vector<Dims> PlausibleShapes(const Draft& draft) {
  const Tensor* main = MainTensor(draft);
  const Dims sizes = main != nullptr && main->rank() > 0 ? main->sizes : Dims{3};
  const Dims result = draft.result ? draft.result->sizes : sizes;
  const int64_t second_last = sizes[std::max<int>(sizes.size(), 2) - 2];
  std::vector<Dims> shapes = {main != nullptr ? main->sizes : sizes,
                              {sizes.back()},
                              result,
                              {sizes[sizes.size() > 1 ? 1 : 0]},
                              {sizes[0]},
                              {result.size() > 1 ? result[1] : 1},
                              {},
                              {1},
                              Dims(sizes.begin(), sizes.end() - 1),
                              Dims(sizes.begin() + 1, sizes.end()),
                              {second_last, second_last},
                              {sizes[0], 1},
                              {sizes[0] + 1}};
  for (const Slot slot : TellingSlots(draft)) {
    const Dims& other = TensorAt(draft, slot)->sizes;
    shapes.push_back(other);
    if (other.empty()) continue;
    shapes.push_back({other.front()});
    shapes.push_back({other.back()});
    shapes.push_back({second_last, other[std::max<int>(other.size(), 2) - 2]});
  }
  return shapes;
}

std::vector<Dtype> PlausibleDtypes(const Draft& draft, const Parameter& parameter) {
  std::vector<Dtype> dtypes;
  if (parameter.mutated && draft.result) dtypes.push_back(draft.result->dtype);
  if (NameHas(parameter, {"mask"})) dtypes.push_back(Dtype::kBool);
  if (NamesIndices(parameter, /*loosely=*/true)) dtypes.push_back(Dtype::kI64);
  const Tensor* main = MainTensor(draft);
  dtypes.insert(dtypes.end(), {main != nullptr ? main->dtype : Dtype::kF32, Dtype::kF32,
                               Dtype::kI64, Dtype::kI32, Dtype::kBool});
  return dtypes;
}

// Gives the slots a tensor each, in the shapes from `first` up to `last`, with each likely dtype.
Ways Give(const Draft& draft, const std::vector<Slot>& slots, int first, int last) {
  if (std::ranges::any_of(slots, [&](Slot slot) {
        return ValueAt(draft, slot) == nullptr || ValueAt(draft, slot)->As<None>() == nullptr;
      })) {
    return {};
  }
  const std::vector<Dims> shapes = PlausibleShapes(draft);
  Ways ways;
  for (int guess = 0; guess < 5; ++guess) {
    for (int shape = first; shape < std::min<int>(last, shapes.size()); ++shape) {
      if (std::ranges::count(shapes[shape], kUnknown) > 0) continue;
      Draft& way = ways.emplace_back(draft);
      for (const Slot slot : slots) {
        const Parameter& parameter = draft.parameter(slot.parameter);
        const Value tensor = MakeTensor(PlausibleDtypes(draft, parameter)[guess], shapes[shape]);
        *ValueAt(way, slot) = parameter.list && slot.element < 0 ? Value(List{tensor}) : tensor;
      }
    }
  }
  return ways;
}

void AddGiven(const std::string& who, const std::vector<Slot>& slots, Changes& changes) {
  const Change given{.role = Change::kGiven,
                     .tier = slots.size() == 1 ? 0 : 1,
                     .trait = absl::StrCat(who, " given"),
                     .slot = slots.back(),
                     .guess = true,
                     .opens = true,
                     .ways = [slots](const Draft& d) { return Give(d, slots, 0, 32); }};
  changes.push_back(given);
  for (int shape = 1; slots.size() == 1 && shape < kShapesGuessed; ++shape) {
    Change& other = changes.emplace_back(given);
    other.role = Change::kPlain;
    other.tier = shape < 8 ? 2 : 3;
    other.detail = absl::StrCat(shape);
    other.opens = false;
    other.ways = [slots, shape](const Draft& d) { return Give(d, slots, shape, shape + 1); };
  }
}

void AddWithheld(const std::string& who, const std::vector<Slot>& slots, Changes& changes) {
  changes.push_back({.role = Change::kMode,
                     .tier = slots.size() == 1 ? 0 : 1,
                     .trait = absl::StrCat(who, " withheld"),
                     .slot = slots.back(),
                     .ways = [slots](Draft d) -> Ways {
                       for (const Slot slot : slots) {
                         if (Value* value = ValueAt(d, slot)) *value = None{};
                       }
                       return {std::move(d)};
                     }});
}

// Each alone; each with the next, as a mean goes with a variance; and all together.
void AddAloneAndTogether(const Draft& draft, const std::vector<Slot>& slots,
                         void (*add)(const std::string&, const std::vector<Slot>&, Changes&),
                         Changes& changes) {
  for (int i = 0; i < slots.size(); ++i) {
    add(NameOf(draft, slots[i]), {slots[i]}, changes);
    if (i == 0) continue;
    add(absl::StrCat(NameOf(draft, slots[i - 1]), " and ", NameOf(draft, slots[i])),
        {slots[i - 1], slots[i]}, changes);
  }
  if (slots.size() > 2) add("all optional tensors", slots, changes);
}

}  // namespace

void AddOptionalTensorChanges(const Draft& draft, Changes& changes) {
  constexpr int kMostElements = 6;
  std::vector<Slot> absent;
  std::vector<Slot> present;
  const auto sort = [&](Slot slot) {
    (ValueAt(draft, slot)->As<None>() != nullptr ? absent : present).push_back(slot);
  };
  for (int i = 0; i < draft.size(); ++i) {
    const Parameter& parameter = draft.parameter(i);
    if (parameter.type != Parameter::kTensor) continue;
    if (parameter.optional) sort({i});
    const List* list = draft.values[i].As<List>();
    if (list == nullptr || !parameter.optional_elements) continue;
    for (int j = 0; j < std::min<int>(list->size(), kMostElements); ++j) sort({i, j});
  }
  AddAloneAndTogether(draft, absent, AddGiven, changes);
  AddAloneAndTogether(draft, present, AddWithheld, changes);
}

}  // namespace metagate::vary
