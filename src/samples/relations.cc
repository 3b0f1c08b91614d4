#include "metagate/samples/relations.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"
#include "metagate/samples/arrangement.h"

namespace metagate {
namespace {

using vary::BoundCall;
using vary::Place;
using vary::Slot;

// As `n` and `hidden_size` do, unlike an int that says how to cut a size up or what to make of it.
bool StatesASize(const Parameter& parameter) {
  const absl::string_view name = parameter.name.view();
  return (name.size() == 1 || vary::NameHas(parameter, {"size", "num", "dim", "len", "rows", "cols",
                                                        "width", "height", "n_", "count"})) &&
         name != "k" &&
         !vary::NameHas(parameter, {"block", "group", "chunk", "tile", "window", "kernel", "pool",
                                    "pad", "out", "split", "max", "min"});
}

std::optional<double> NumberOf(const Value& value) {
  if (value.As<int64_t>()) return static_cast<double>(*value.As<int64_t>());
  return value.As<double>() ? std::optional(*value.As<double>()) : std::nullopt;
}

bool IsIndexWithValues(const Tensor& tensor) {
  return (tensor.dtype == Dtype::kI32 || tensor.dtype == Dtype::kI64) && !tensor.values.empty();
}

bool IsPermutation(const Tensor& tensor) {
  Dims integers = InlineIntegers(tensor);
  std::ranges::sort(integers);
  return tensor.rank() == 1 && tensor.sizes[0] == std::ssize(integers) &&
         integers == RowMajorOrder(integers.size());
}

bool AscendsFromZero(const Tensor& tensor) {
  const Dims integers = InlineIntegers(tensor);
  return Elements(tensor) > 0 && !integers.empty() && integers[0] == 0 &&
         std::ranges::is_sorted(integers);
}

// Elements that share their memory cannot hold the values that they were given.
bool HoldsItsValues(const Tensor& tensor) {
  return StorageElements(tensor) - tensor.offset >= Elements(tensor);
}

// Finds what holds for one example. A relation holds for a call that lacks what it speaks of.
class RelationFinder {
 public:
  RelationFinder(const BoundCall& example, absl::Span<const BoundCall> all)
      : example_(example), all_(all), slots_(vary::MainSlots(example)) {}

  std::vector<Relation> Find() && {
    for (int i = 0; i < example_.size(); ++i) AddArgument(i);
    for (const Slot slot : slots_) AddTensor(slot);
    for (size_t j = 0; j < places_.size(); ++j) {
      for (size_t i = 0; i < j; ++i) AddPair(places_[i], places_[j]);
    }
    // A size may hang on another in a way that no pair shows. Indices hang on all of them.
    const bool indexed = std::ranges::any_of(
        slots_, [&](Slot slot) { return IsIndexWithValues(*TensorAt(example_, slot)); });
    if (!indexed && slots_.size() < 2 &&
        std::ranges::none_of(places_, [](Place p) { return p.dim < 0; }))
      return std::move(found_);
    AddAsInAnExample("", indexed, [](const BoundCall& call) {
      std::string sizes;
      for (const Slot slot : vary::MainSlots(call))
        absl::StrAppend(&sizes, absl::StrJoin(TensorAt(call, slot)->sizes, ","), " ");
      return std::optional(sizes);
    }).topic = Relation::kAllSizes;
    return std::move(found_);
  }

 private:
  using Measure = std::function<std::optional<std::string>(const BoundCall&)>;

  // That a call measures as some example does.
  Relation& AddAsInAnExample(std::string code, bool firm, const Measure& measure) {
    std::set<std::optional<std::string>> known = {std::nullopt};
    for (const BoundCall& each : all_) {
      if (IsLikeExample(each)) known.insert(measure(each));
    }
    return Add(std::move(code), firm,
               [=](const BoundCall& call) { return known.contains(measure(call)); });
  }

  Relation& AddOfTensor(Slot slot, std::string code, bool firm,
                        std::string (*measure)(const Tensor&)) {
    Relation& relation = AddAsInAnExample(std::move(code), firm, [=](const BoundCall& call) {
      const Tensor* tensor = TensorAt(call, slot);
      return tensor != nullptr ? std::optional(measure(*tensor)) : std::nullopt;
    });
    relation.first.slot = slot;
    return relation;
  }

  bool IsLikeExample(const BoundCall& call) const {
    return call.signature->op == example_.signature->op && call.size() == example_.size();
  }

  Relation& Add(std::string code, bool firm, std::function<bool(const BoundCall&)> holds) {
    return found_.emplace_back(Relation{std::move(code), firm,
                                        [op = example_.signature->op, size = example_.size(),
                                         holds = std::move(holds)](const BoundCall& call) {
                                          return call.signature->op != op || call.size() != size ||
                                                 holds(call);
                                        }});
  }

  Relation& AddOfSizes(Place a, Place b, std::string code, bool firm,
                       std::function<bool(int64_t, int64_t)> holds) {
    Relation& relation = Add(std::move(code), firm, [=, example = example_](const BoundCall& call) {
      const auto holds_at = [&](Place first, Place second) {
        return SizeAt(call, first) < 0 || SizeAt(call, second) < 0 ||
               holds(SizeAt(call, first), SizeAt(call, second));
      };
      // In a tensor of another rank, a dimension may count from either end.
      const std::optional<Place> first = FromTheEnd(example, call, a);
      const std::optional<Place> second = FromTheEnd(example, call, b);
      const bool from_the_front = SizeAt(call, a) >= 0 && SizeAt(call, b) >= 0 && holds_at(a, b);
      return !first || !second || from_the_front || holds_at(*first, *second);
    });
    std::tie(relation.first, relation.second) = std::pair(a, b);
    return relation;
  }

  void AddArgument(int index) {
    const Parameter& parameter = example_.parameter(index);
    const Value& value = example_.values[index];
    if (parameter.type == Parameter::kBool) return;
    const bool of_tensors = parameter.type == Parameter::kTensor;
    const auto measure = [=](const BoundCall& call) {
      const Value& own = call.values[index];
      if (of_tensors && own.As<List>()) return std::optional(absl::StrCat(own.As<List>()->size()));
      if (own.As<Dtype>())
        return std::optional(absl::StrCat(static_cast<int>(CategoryOf(*own.As<Dtype>()))));
      return std::optional(own.As<Tensor>() ? "a tensor" : ToString(own));
    };
    Relation& alike = AddAsInAnExample("", !vary::NamesDimensions(parameter), measure);
    if (value.As<None>()) alike.topic = Relation::kLeftOut;
    if (of_tensors && value.As<List>()) alike.topic = Relation::kListLength;
    alike.first.slot = {index};
    const std::optional<double> number = NumberOf(value);
    if (!number || vary::NamesDimensions(parameter)) return;
    if (*number >= 0)
      AddOfNumber(index, " >= 0", Relation::kNotNegative, [](double n) { return n < 0; });
    if (*number < 1 || !value.As<int64_t>()) return;
    places_.push_back({{index}});
    AddOfNumber(index, " > 0", Relation::kNotZero, [](double n) { return n == 0; });
  }

  void AddOfNumber(int index, absl::string_view words, Relation::Topic topic,
                   bool (*breaks)(double)) {
    const auto holds = [=](const BoundCall& call) {
      const std::optional<double> number = NumberOf(call.values[index]);
      return !number || !breaks(*number);
    };
    Relation& relation =
        Add(absl::StrCat(example_.parameter(index).name.view(), words), true, holds);
    relation.topic = topic;
    relation.first.slot = {index};
  }

  void AddTensor(Slot slot) {
    const Tensor& tensor = *TensorAt(example_, slot);
    const Tensor& main = *TensorAt(example_, slots_[0]);
    const std::string name = NameOf(example_, slot);
    AddOfTensor(slot, absl::StrCat(name, ".dim() == ", tensor.rank()), true, [](const Tensor& own) {
      return absl::StrCat(own.rank());
    }).topic = Relation::kRank;
    const std::string dtype =
        absl::StrCat(name, ".dtype == ", kLibraryPrefix, LongName(tensor.dtype));
    AddOfTensor(slot, dtype, false, [](const Tensor& own) { return std::string(Name(own.dtype)); });
    AddOfTensor(slot, dtype, true, [](const Tensor& own) {
      return absl::StrCat(static_cast<int>(CategoryOf(own.dtype)));
    }).topic = Relation::kCategory;
    AddOfTensor(slot, "", true, [](const Tensor& own) {
      return absl::StrCat(own.values.view(), " ", own.device.view(), " ", own.storage);
    });
    const Slot like = *std::ranges::find(
        slots_, tensor.dtype, [&](Slot other) { return TensorAt(example_, other)->dtype; });
    if (like != slot) {
      Add(absl::StrCat(name, ".dtype == ", NameOf(example_, like), ".dtype"), true,
          [=](const BoundCall& call) {
            const Tensor *a = TensorAt(call, slot), *b = TensorAt(call, like);
            return a == nullptr || b == nullptr || a->dtype == b->dtype;
          })
          .topic = Relation::kEqualDtypes;
    }
    if (IsIndexWithValues(tensor)) AddIndices(slot);
    for (int dim = 0; dim < tensor.rank(); ++dim) {
      const Place place{slot, dim};
      const std::string code = SizeName(example_, place);
      // A program's batch may be empty, but hardly its features.
      const bool batch = main.rank() > 0 && tensor.sizes[dim] == main.sizes[0] && dim == 0;
      if (!batch) {
        AddOfSizes(place, place, code + " > 0", true, [](int64_t n, int64_t) {
          return n > 0;
        }).topic = Relation::kNotZero;
      } else if (tensor.sizes[0] == 1 && tensor.rank() > 1 && slot != slots_[0]) {
        // It may be broadcast over a batch, or have that batch.
        const Place first{slots_[0], 0};
        AddOfSizes(place, first, absl::StrCat(code, " in (1, ", SizeName(example_, first), ")"),
                   true, [](int64_t own, int64_t whole) { return own == 1 || own == whole; });
      }
      if (tensor.sizes[dim] == 1 && !batch)
        AddOfSizes(place, place, code + " == 1", slot != slots_[0],
                   [](int64_t n, int64_t) { return n == 1; });
      if (const int64_t width = tensor.sizes[dim]; dim > 0 && dim + 1 == tensor.rank()) {
        AddOfSizes(place, place, absl::StrCat(code, " == ", width), false, [=](int64_t n, int64_t) {
          return n == width;
        }).topic = Relation::kWidth;
      }
      places_.push_back(place);
    }
  }

  void AddIndices(Slot slot) {
    const Tensor& tensor = *TensorAt(example_, slot);
    const auto add = [&](bool (*trait)(const Tensor&)) {
      if (!trait(tensor)) return;
      Add("", true, [=](const BoundCall& call) {
        return TensorAt(call, slot) == nullptr || trait(*TensorAt(call, slot));
      }).topic = Relation::kIndices;
    };
    add(HoldsItsValues);
    // Any indices may count up from 0 by chance.
    if (!std::ranges::is_sorted(InlineIntegers(tensor))) add(IsPermutation);
    if (vary::NamesBounds(example_.parameter(slot.parameter))) add(AscendsFromZero);
    if (!vary::NamesIndices(example_.parameter(slot.parameter), /*loosely=*/false)) return;
    for (const Slot table : slots_) {
      const auto in_range = [=](const BoundCall& call) {
        const Tensor* indices = TensorAt(call, slot);
        const int64_t rows = SizeAt(call, {table, 0});
        return indices == nullptr || rows < 0 ||
               std::ranges::all_of(InlineIntegers(*indices), [&](int64_t i) { return i < rows; });
      };
      if (table != slot && in_range(example_)) Add("", true, in_range).topic = Relation::kIndices;
    }
  }

  // An int's place comes before any tensor's.
  void AddPair(Place a, Place b) {
    const int64_t m = SizeAt(example_, a);
    const int64_t n = SizeAt(example_, b);
    if (b.dim < 0 || m < 2 || n < 2) return;
    const std::string first = SizeName(example_, a);
    const std::string second = SizeName(example_, b);
    const bool states_size = a.dim < 0 && StatesASize(example_.parameter(a.slot.parameter));
    const bool by_chance = a.dim < 0 && !states_size;
    if (m == n) {
      AddOfSizes(b, a, absl::StrCat(second, " == ", first), a.slot != b.slot && !by_chance,
                 std::equal_to<>())
          .topic = states_size && m > 2 ? Relation::kSizeInInt : Relation::kEqualSizes;
      if (!by_chance) return;
    }
    if (a.dim < 0 && n % m == 0 && b.dim + 1 == TensorAt(example_, b.slot)->rank()) {
      AddOfSizes(b, a, absl::StrCat(second, " % ", first, " == 0"), true,
                 [](int64_t size, int64_t part) { return part == 0 || size % part == 0; });
    }
  }

  const BoundCall& example_;
  const absl::Span<const BoundCall> all_;
  const std::vector<Slot> slots_;
  std::vector<Place> places_;
  std::vector<Relation> found_;
};

}  // namespace

std::optional<Place> FromTheEnd(const BoundCall& example, const BoundCall& call, Place place) {
  const Tensor *usual = TensorAt(example, place.slot), *own = TensorAt(call, place.slot);
  if (place.dim < 0) return place;
  if (usual == nullptr || own == nullptr) return std::nullopt;
  place.dim += own->rank() - usual->rank();
  return place.dim < 0 ? std::nullopt : std::optional(place);
}

bool Departure::keeps_all() const {
  return !firm &&
         std::ranges::count(broken, Relation::kWidth, &Relation::topic) == std::ssize(broken);
}

Relations::Relations(const Op& op, absl::Span<const Case> examples) : op_(&op) {
  constexpr size_t kMostExamples = 64;
  constexpr size_t kMostSources = 8;
  std::vector<BoundCall> all;
  for (const Case& example : examples.subspan(0, kMostExamples)) {
    most_elements_ =
        std::max(most_elements_, LargestTensor(all.emplace_back(vary::Bind(op, example))));
  }
  for (const BoundCall& example : all) {
    if (Contains(overloads_, example.signature->op) && overloads_.size() >= kMostSources) continue;
    overloads_.push_back(example.signature->op);
    for (Relation& relation : RelationFinder(example, all).Find()) {
      if (std::ranges::all_of(all, relation.holds)) relations_.push_back(std::move(relation));
    }
  }
}

bool Relations::HasExampleOf(Symbol overload) const { return Contains(overloads_, overload); }

Departure Relations::Of(const Case& call) const {
  constexpr int64_t kFewElements = 1024;
  const BoundCall bound = vary::Bind(*op_, call);
  Departure departure{.firm = !HasExampleOf(call.op),
                      .grown = LargestTensor(bound) > std::max(kFewElements, 8 * most_elements_)};
  for (const Relation& relation : relations_) {
    if (relation.holds(bound)) continue;
    departure.broken.push_back(&relation);
    departure.firm |= relation.firm;
  }
  return departure;
}

}  // namespace metagate
