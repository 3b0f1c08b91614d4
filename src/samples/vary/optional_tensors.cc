#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/samples/vary/change.h"

namespace metagate::vary {
namespace {

constexpr int kShapesGuessed = 14;

// Shapes that a bias, a mask, a scale or a residual might have. The first stand in a fixed order,
// so that a guess that was right stays right when sizes change.
std::vector<Dims> PlausibleShapes(const BoundCall& call) {
  const Tensor* main = MainTensor(call);
  const Dims sizes = main != nullptr && main->rank() > 0 ? main->sizes : Dims{3};
  const Dims result = call.result ? call.result->sizes : sizes;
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
  for (const Slot slot : MainSlots(call)) {
    const Dims& other = TensorAt(call, slot)->sizes;
    shapes.push_back(other);
    if (other.empty()) continue;
    shapes.push_back({other.front()});
    shapes.push_back({other.back()});
    shapes.push_back({second_last, other[std::max<int>(other.size(), 2) - 2]});
  }
  return shapes;
}

std::vector<Dtype> PlausibleDtypes(const BoundCall& call, const Parameter& parameter) {
  std::vector<Dtype> dtypes;
  if (parameter.mutated && call.result) dtypes.push_back(call.result->dtype);
  if (NameHas(parameter, {"mask"})) dtypes.push_back(Dtype::kBool);
  if (NamesIndices(parameter, /*loosely=*/true)) dtypes.push_back(Dtype::kI64);
  const Tensor* main = MainTensor(call);
  dtypes.insert(dtypes.end(), {main != nullptr ? main->dtype : Dtype::kF32, Dtype::kF32,
                               Dtype::kI64, Dtype::kI32, Dtype::kBool});
  return dtypes;
}

// Gives the slots a tensor each, in the shapes from `first` up to `last`, with each likely dtype.
Alternatives Give(const BoundCall& call, const std::vector<Slot>& slots, int first, int last) {
  if (std::ranges::any_of(slots, [&](Slot slot) {
        return ValueAt(call, slot) == nullptr || ValueAt(call, slot)->As<None>() == nullptr;
      })) {
    return {};
  }
  const std::vector<Dims> shapes = PlausibleShapes(call);
  Alternatives alternatives;
  for (int guess = 0; guess < 5; ++guess) {
    for (int shape = first; shape < std::min<int>(last, shapes.size()); ++shape) {
      if (std::ranges::count(shapes[shape], kUnknown) > 0) continue;
      BoundCall& alternative = alternatives.emplace_back(call);
      for (const Slot slot : slots) {
        const Parameter& parameter = call.parameter(slot.parameter);
        const Value tensor = MakeTensor(PlausibleDtypes(call, parameter)[guess], shapes[shape]);
        *ValueAt(alternative, slot) =
            parameter.list && slot.element < 0 ? Value(List{tensor}) : tensor;
      }
    }
  }
  return alternatives;
}

// The tensors that the call has; and those that start as one of them and end as another, as new
// keys have the batch of the queries and the heads of the cache.
std::vector<Tensor> TensorsFromOthers(const BoundCall& call) {
  std::vector<Tensor> tensors;
  const auto add = [&](const Tensor& tensor) {
    if (!Contains(tensors, tensor)) tensors.push_back(tensor);
  };
  for (const Slot slot : MainSlots(call)) {
    const Tensor& start = *TensorAt(call, slot);
    add(MakeTensor(start.dtype, start.sizes));
    for (const Slot other : MainSlots(call)) {
      const Tensor& end = *TensorAt(call, other);
      for (int kept = 1; kept <= std::min(2, start.rank()) && other != slot; ++kept) {
        for (const int skipped : {kept, 0}) {
          if (skipped >= end.rank()) continue;
          Dims sizes(start.sizes.begin(), start.sizes.begin() + kept);
          sizes.insert(sizes.end(), end.sizes.begin() + skipped, end.sizes.end());
          if (skipped > 0 || sizes.size() <= 2) add(MakeTensor(end.dtype, sizes));
        }
      }
    }
  }
  return tensors;
}

// The same for each of those.
Alternatives GiveFromOthers(const BoundCall& call, const std::vector<Slot>& slots) {
  Alternatives alternatives = Give(call, slots, 0, 1);
  if (alternatives.empty()) return {};
  const BoundCall given = alternatives[0];
  alternatives.clear();
  for (const Tensor& tensor : TensorsFromOthers(call)) {
    BoundCall& alternative = alternatives.emplace_back(given);
    for (const Slot slot : slots) {
      for (const Slot each : TensorsIn(given, slot)) *TensorAt(alternative, each) = tensor;
    }
  }
  return alternatives;
}

// What an optional argument of attention holds for so many sequences of this length, or None.
Value ForSequences(const Parameter& parameter, int64_t count, int64_t length, Dtype dtype) {
  if (parameter.type == Parameter::kInt && NameHas(parameter, {"max_", "len"})) return length;
  if (parameter.type != Parameter::kTensor || parameter.list) return None{};
  List values;
  for (int64_t i = 0; i < count + NamesBounds(parameter); ++i)
    values.emplace_back(NamesBounds(parameter)                ? i * length
                        : NameHas(parameter, {"len", "used"}) ? length
                                                              : i);
  Tensor tensor = MakeTensor(dtype, {std::ssize(values)});
  tensor.values = InlineValues(values);
  if (NameHas(parameter, {"table"})) Resize(tensor, {count, 1});
  return NamesBounds(parameter) || NameHas(parameter, {"len", "used", "table"}) ? Value(tensor)
                                                                                : None{};
}

// Gives the optionals that describe sequences. With their bounds, a batch is packed into one
// dimension; with a table, each sequence is a page.
Alternatives GiveSequences(const BoundCall& call, bool packed) {
  constexpr int64_t kMostSequences = 64;
  const Tensor* main = MainTensor(call);
  if (main == nullptr || main->rank() < 2 || main->sizes[0] > kMostSequences) return {};
  const int64_t count = main->sizes[0];
  std::vector<Slot> batched = TensorSlots(call);
  std::erase_if(batched, [&](Slot slot) {
    return TensorAt(call, slot)->rank() != main->rank() || TensorAt(call, slot)->sizes[0] != count;
  });
  Alternatives alternatives;
  for (const Dtype dtype : {Dtype::kI32, Dtype::kI64}) {
    BoundCall given = call;
    for (int i = 0; i < call.size(); ++i) {
      const Parameter& parameter = call.parameter(i);
      const bool of_keys = NameHas(parameter, {"_k", "kv", "cache"});
      const int64_t length = TensorAt(call, of_keys ? batched.back() : batched[0])->sizes[1];
      if (call.values[i].As<None>() &&
          (packed ? !NameHas(parameter, {"table", "used"}) : !NamesBounds(parameter)))
        given.values[i] = ForSequences(parameter, count, length, dtype);
    }
    if (given.values == call.values) return {};
    if (packed) {
      alternatives.push_back(Resized(given, batched, [](Dims& sizes) {
        sizes[1] *= sizes[0];
        sizes.erase(sizes.begin());
      }));
      alternatives.push_back(
          Resized(given, batched, [](Dims& sizes) { sizes[1] *= std::exchange(sizes[0], 1); }));
    }
    alternatives.push_back(std::move(given));
  }
  return alternatives;
}

void AddGiven(const std::string& who, const std::vector<Slot>& slots, Changes& changes) {
  const Change given{.role = Change::kGiven,
                     .tier = slots.size() == 1 ? 0 : 1,
                     .trait = absl::StrCat(who, " given"),
                     .slot = slots.back(),
                     .guess = true,
                     .opens = true,
                     .apply = [slots](const BoundCall& c) { return Give(c, slots, 0, 32); }};
  changes.push_back(given);
  changes.emplace_back(given).detail = "from the others";
  changes.back().tier = 0;
  changes.back().apply = [slots](const BoundCall& c) { return GiveFromOthers(c, slots); };
  for (int shape = 1; slots.size() == 1 && shape < kShapesGuessed; ++shape) {
    Change& other = changes.emplace_back(given);
    other.role = Change::kPlain;
    other.tier = shape < 8 ? 2 : 3;
    other.detail = absl::StrCat(shape);
    other.opens = false;
    other.apply = [slots, shape](const BoundCall& c) { return Give(c, slots, shape, shape + 1); };
  }
}

void AddWithheld(const std::string& who, const std::vector<Slot>& slots, Changes& changes) {
  changes.push_back({.role = Change::kMode,
                     .tier = slots.size() == 1 ? 0 : 1,
                     .trait = absl::StrCat(who, " withheld"),
                     .slot = slots.back(),
                     .apply = [slots](BoundCall c) -> Alternatives {
                       for (const Slot slot : slots) {
                         if (Value* value = ValueAt(c, slot)) *value = None{};
                       }
                       // Without their bounds, packed sequences may be a batch.
                       Alternatives alternatives = MainTensor(c) != nullptr
                                                       ? WithRank(c, MainTensor(c)->rank() + 1)
                                                       : Alternatives();
                       alternatives.insert(alternatives.begin(), std::move(c));
                       return alternatives;
                     }});
}

// Each alone; each with the next, as a mean goes with a variance; and all together.
void AddAloneAndTogether(const BoundCall& call, const std::vector<Slot>& slots,
                         void (*add)(const std::string&, const std::vector<Slot>&, Changes&),
                         Changes& changes) {
  for (int i = 0; i < slots.size(); ++i) {
    add(NameOf(call, slots[i]), {slots[i]}, changes);
    if (i == 0) continue;
    add(absl::StrCat(NameOf(call, slots[i - 1]), " and ", NameOf(call, slots[i])),
        {slots[i - 1], slots[i]}, changes);
  }
  if (slots.size() > 2) add("all optional tensors", slots, changes);
}

}  // namespace

void AddOptionalTensorChanges(const BoundCall& call, Changes& changes) {
  constexpr int kMostElements = 6;
  std::vector<Slot> absent;
  std::vector<Slot> present;
  const auto sort = [&](Slot slot) {
    (ValueAt(call, slot)->As<None>() != nullptr ? absent : present).push_back(slot);
  };
  for (int i = 0; i < call.size(); ++i) {
    const Parameter& parameter = call.parameter(i);
    if (parameter.type != Parameter::kTensor) continue;
    if (parameter.optional) sort({i});
    const List* list = call.values[i].As<List>();
    if (list == nullptr || !parameter.optional_elements) continue;
    for (int j = 0; j < std::min<int>(list->size(), kMostElements); ++j) sort({i, j});
  }
  AddAloneAndTogether(call, absent, AddGiven, changes);
  for (const bool packed : {true, false}) {
    const auto asks_for_it = [&](Slot slot) {
      const Parameter& parameter = call.parameter(slot.parameter);
      return packed ? NamesBounds(parameter) : NameHas(parameter, {"table", "len"});
    };
    const auto slot = std::ranges::find_if(absent, asks_for_it);
    if (slot == absent.end()) continue;
    changes.push_back({.role = Change::kGiven,
                       .trait = absl::StrCat(NameOf(call, *slot), " given"),
                       .detail = packed ? "packed" : "paged",
                       .slot = *slot,
                       .guess = true,
                       .opens = true,
                       .apply = [packed](const BoundCall& c) { return GiveSequences(c, packed); }});
  }
  AddAloneAndTogether(call, present, AddWithheld, changes);
}

}  // namespace metagate::vary
