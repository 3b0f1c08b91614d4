#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"
#include "metagate/samples/vary/change.h"

namespace metagate::vary {
namespace {

// A value for an argument. None is far above the example's, since a kernel may allocate by it.
struct Candidate {
  Value value;
  int tier = 0;
  bool mode = false;
};
using Candidates = std::vector<Candidate>;

// Past this an int is a sentinel, such as the end of an open slice.
constexpr int64_t kSentinel = int64_t{1} << 24;

int MainRank(const BoundCall& call) {
  const Tensor* main = MainTensor(call);
  return main != nullptr ? main->rank() : 0;
}

bool IsDimension(const BoundCall& call, const Parameter& parameter, const Value& value) {
  const int64_t* dim = value.As<int64_t>();
  return NamesDimensions(parameter) &&
         (dim == nullptr || (*dim <= MainRank(call) && *dim >= -MainRank(call) - 1));
}

Candidates DimensionCandidates(int64_t rank) {
  Candidates candidates = {{int64_t{0}, 0}, {int64_t{-1}, 0}};
  for (int64_t dim = 1; dim < rank; ++dim) {
    candidates.insert(candidates.end(), {{dim, 1}, {-dim - 1, 1}});
  }
  candidates.insert(candidates.end(), {{rank, 2}, {-rank - 1, 2}});
  return candidates;
}

Candidates IntCandidates(const BoundCall& call, const Value& old) {
  Candidates candidates;
  const auto add = [&](int64_t value, int tier) { candidates.push_back({value, tier}); };
  if (const int64_t* n = old.As<int64_t>(); n != nullptr && *n < kSentinel && *n > -kSentinel) {
    add(*n + 1, 0), add(*n - 1, 1), add(*n * 2, 1), add(*n / 2, 2), add(-*n, 2);
  } else {
    add(2, 0);
  }
  add(0, 0), add(1, 1), add(-1, 1), add(2, 1), add(3, 1), add(-2, 2), add(4, 2), add(8, 2);
  add(5, 3), add(7, 3), add(16, 3), add(32, 3);
  if (const Tensor* main = MainTensor(call)) {
    for (const int64_t size : main->sizes) {
      if (size <= 256) add(size, 2), add(size + 1, 2), add(size - 1, 3), add(-size - 1, 3);
    }
  }
  return candidates;
}

Candidates FloatCandidates(const Value& old) {
  Candidates candidates = {{0.0, 0}, {1.0, 1}, {-1.0, 1}, {0.5, 1}, {1.7, 1}, {2.0, 2}, {0.3, 2}};
  if (const double* x = old.As<double>(); x != nullptr && std::abs(*x) < kSentinel) {
    candidates.insert(candidates.end(), {{*x + 1, 2}, {*x - 1, 3}, {*x * 2, 3}, {*x / 2, 3}});
  }
  return candidates;
}

Candidates ScalarCandidates() {
  return {{2.5, 0, true},   {int64_t{2}, 0, true},
          {true, 1, true},  {int64_t{0}, 1},
          {int64_t{1}, 1},  {std::complex<double>(2, 1), 1, true},
          {int64_t{-1}, 1}, {1.0, 2, true},
          {0.0, 2},         {0.5, 2},
          {false, 2},       {-1.5, 3},
          {int64_t{3}, 3}};
}

Value Bare(absl::string_view name) { return Word{Symbol(name)}; }

// For a parameter that is no list, or for one element of a list.
Candidates CandidatesFor(const BoundCall& call, const Parameter& parameter, const Value& old) {
  switch (parameter.type) {
    case Parameter::kBool:
      return {{true, 0, true}, {false, 0, true}};
    case Parameter::kInt:
      return IsDimension(call, parameter, old) ? DimensionCandidates(MainRank(call))
                                               : IntCandidates(call, old);
    case Parameter::kFloat:
      return FloatCandidates(old);
    case Parameter::kComplex:
    case Parameter::kScalar:
      return ScalarCandidates();
    case Parameter::kLayout:
      return {{Bare("strided"), 2}};
    case Parameter::kDevice:
      return {{Bare("device"), 1}};
    case Parameter::kMemoryFormat:
      return {{Bare("contiguous_format"), 0},
              {Bare("channels_last"), 0},
              {Bare("preserve_format"), 1},
              {Bare("channels_last_3d"), 1}};
    default:
      return {};
  }
}

// Sets the slot; failing that, sizes that equalled its old value follow it.
Alternatives Assign(const BoundCall& call, Slot slot, const Value& value) {
  const Value* old = ValueAt(call, slot);
  if (old == nullptr || *old == value) return {};
  Alternatives alternatives = {call};
  *ValueAt(alternatives[0], slot) = value;
  if (value == Bare("channels_last") || value == Bare("channels_last_3d")) {
    for (BoundCall& alternative :
         WithRank(alternatives[0], value == Bare("channels_last") ? 4 : 5)) {
      alternatives.push_back(std::move(alternative));
    }
  }
  const int64_t* from = old->As<int64_t>();
  const int64_t* to = value.As<int64_t>();
  if (from != nullptr && to != nullptr && *to > 0 && *to < kSentinel) {
    const auto follow = [&](Dims& sizes) { std::ranges::replace(sizes, *from, *to); };
    alternatives.push_back(Resized(alternatives[0], TensorSlots(alternatives[0]), follow));
  }
  return alternatives;
}

// The example's own value is left out: `Assign` could only undo another change with it.
void AddValue(const BoundCall& call, Slot slot, const Candidate& candidate, Changes& changes) {
  if (*ValueAt(call, slot) == candidate.value) return;
  changes.push_back({.role = candidate.mode ? Change::kMode : Change::kPlain,
                     .tier = std::min(candidate.tier, 3),
                     .trait = absl::StrCat(NameOf(call, slot), "=", ToString(candidate.value)),
                     .slot = slot,
                     .opens = candidate.value.As<List>() != nullptr,
                     .apply = [slot, value = candidate.value](const BoundCall& c) {
                       return Assign(c, slot, value);
                     }});
}

// The same dimensions, counted from the other end.
Alternatives NegateDimensions(BoundCall call, int index) {
  const int64_t rank = std::max(MainRank(call), 1);
  const auto negate = [&](Value& value) {
    int64_t* dim = value.As<int64_t>();
    if (dim != nullptr) *dim += *dim < 0 ? rank : -rank;
  };
  negate(call.values[index]);
  if (List* list = call.values[index].As<List>()) std::ranges::for_each(*list, negate);
  return {std::move(call)};
}

// Another element for the list: a dimension that it lacks, or its last once more.
Value NextElement(const BoundCall& call, const Parameter& parameter, const List& list) {
  const int64_t rank = MainRank(call);
  for (int64_t dim = 0; NamesDimensions(parameter) && dim < rank; ++dim) {
    if (!Contains(list, Value(dim)) && !Contains(list, Value(dim - rank))) {
      return dim;
    }
  }
  Value next = list.back();
  if (Tensor* tensor = next.As<Tensor>()) tensor->storage = 0;
  return next;
}

struct ListEdit {
  absl::string_view trait;
  int tier;
  int growth;  // Elements added, or dropped if negative; no list is cut to nothing.
  void (*rearrange)(List&) = nullptr;
};

constexpr ListEdit kListEdits[] = {
    {"emptied", 1, 0, [](List& list) { list.clear(); }},
    {"shortened", 0, -1},
    {"lengthened", 0, 1},
    {"lengthened", 2, 2},
    {"lengthened", 3, 7},
    {"shortened", 1, 0, [](List& list) { list.resize(1); }},
    {"shortened", 2, 0, [](List& list) { list.erase(list.begin()); }},
    {"reversed", 1, 0, [](List& list) { std::ranges::reverse(list); }},
};

// Edits the list; failing that, all lists of its length with it.
Alternatives EditList(const BoundCall& call, int index, const ListEdit& edit) {
  const List* edited = call.values[index].As<List>();
  if (edited == nullptr || edited->empty() || std::ssize(*edited) + edit.growth < 1) return {};
  Alternatives alternatives(2, call);
  for (int i = 0; i < call.size(); ++i) {
    List* list = alternatives[1].values[i].As<List>();
    if (list == nullptr || list->size() != edited->size()) continue;
    if (edit.rearrange != nullptr) edit.rearrange(*list);
    if (edit.growth < 0) list->pop_back();
    for (int n = 0; n < edit.growth; ++n)
      list->push_back(NextElement(call, call.parameter(i), *list));
  }
  alternatives[0].values[index] = alternatives[1].values[index];
  return alternatives;
}

// Whole lists, for a parameter that the example gave none, an empty one or one number for all.
Candidates FreshLists(const BoundCall& call, const Parameter& parameter) {
  const Tensor* main = MainTensor(call);
  if (parameter.type == Parameter::kTensor) {
    if (main == nullptr || parameter.optional) return {};
    const Value like_main = MakeTensor(main->dtype, main->sizes);
    return {{List{like_main}, 0}, {List{like_main, like_main}, 1}};
  }
  const auto ints = [](const Dims& values) { return List(values.begin(), values.end()); };
  if (NamesDimensions(parameter)) {
    return {{ints({0}), 0},     {ints({-1}), 0},     {ints({1}), 1}, {ints({0, 1}), 1},
            {ints({-1, 0}), 2}, {ints({-2, -1}), 2}, {List{}, 1}};
  }
  Candidates lists = {{List{}, 2}};
  const Candidates elements = CandidatesFor(call, parameter, None{});
  for (int length = 1; length <= std::max(4, parameter.length); ++length) {
    if (parameter.length != 0 && length != parameter.length) continue;
    for (const Candidate& element : elements) {
      if (element.tier > 1) continue;
      const bool likely = parameter.length != 0 || length <= 2;
      lists.push_back({List(length, element.value), element.tier + (likely ? 0 : 2)});
    }
    if (parameter.type == Parameter::kInt && length > 1) {
      lists.push_back({List(length, int64_t{2}), 1});
      lists.back().value.As<List>()->back() = int64_t{1};
    }
  }
  if (parameter.type == Parameter::kInt && main != nullptr) lists.push_back({ints(main->sizes), 1});
  return lists;
}

void AddListChanges(const BoundCall& call, int index, Changes& changes) {
  const Parameter& parameter = call.parameter(index);
  const List* list = call.values[index].As<List>();
  if (list == nullptr || list->empty()) {
    for (const Candidate& fresh : FreshLists(call, parameter))
      AddValue(call, {index}, fresh, changes);
    return;
  }
  for (const ListEdit& edit : kListEdits) {
    changes.push_back(
        {.tier = edit.tier,
         .trait = absl::StrCat(NameOf(call, {index}), " ", edit.trait),
         .detail = absl::StrCat(edit.tier),
         .slot = {index},
         .opens = edit.growth == 1,
         .apply = [index, how = &edit](const BoundCall& c) { return EditList(c, index, *how); }});
  }
  constexpr int kMostElements = 6;
  const int length = static_cast<int>(list->size());
  for (int i = 0; i < std::min(length, kMostElements); ++i) {
    for (Candidate candidate : CandidatesFor(call, parameter, (*list)[i])) {
      if (i == 0 && length > 1 && !NamesDimensions(parameter)) {
        AddValue(call, {index}, {List(length, candidate.value), candidate.tier}, changes);
        if (changes.back().slot == Slot{index}) changes.back().opens = false;
      }
      if (length > 1 && parameter.type != Parameter::kBool) ++candidate.tier;
      if (candidate.tier <= 3) AddValue(call, {index, i}, candidate, changes);
    }
  }
}

// A framework's own binary ops take a Python scalar for a tensor.
void AddScalarsForTensor(const BoundCall& call, int index, Changes& changes) {
  const absl::string_view op = call.signature->op.view();
  const bool given_scalar = IsScalar(call.values[index]);
  const absl::string_view name = call.parameter(index).name.view();
  if (!given_scalar && HasNamespace(op) && !(absl::StartsWith(op, "aten::") && name == "other")) {
    return;
  }
  if (call.parameter(index).mutated) return;
  for (const Candidate& scalar : ScalarCandidates()) {
    if (!scalar.mode || call.values[index] == scalar.value) continue;
    AddValue(call, {index}, scalar, changes);
    changes.back().guess = true;
  }
  if (const Tensor* main = MainTensor(call); main != nullptr && given_scalar) {
    AddValue(call, {index}, {MakeTensor(main->dtype, main->sizes), 0}, changes);
    changes.back().opens = true;
  }
}

}  // namespace

void AddArgumentChanges(const BoundCall& call, const KnownValues& known, Changes& changes) {
  for (int i = 0; i < call.size(); ++i) {
    const Parameter& parameter = call.parameter(i);
    const Value& value = call.values[i];
    if (IsDimension(call, parameter, value) && value.As<None>() == nullptr) {
      changes.push_back({.trait = absl::StrCat(NameOf(call, {i}), " negated"),
                         .slot = {i},
                         .apply = [i](const BoundCall& c) { return NegateDimensions(c, i); }});
    }
    if (parameter.list) {
      AddListChanges(call, i, changes);
    } else {
      for (const Candidate& candidate : CandidatesFor(call, parameter, value)) {
        AddValue(call, {i}, candidate, changes);
      }
    }
    if (parameter.type == Parameter::kTensor) {
      if (!parameter.list) AddScalarsForTensor(call, i, changes);
      continue;
    }
    if (parameter.optional) AddValue(call, {i}, {None{}, 0, true}, changes);
    if (parameter.default_value) AddValue(call, {i}, {*parameter.default_value, 0}, changes);
    const bool text = parameter.type == Parameter::kString;
    for (int n = 0; n < known[i].size(); ++n) {
      AddValue(call, {i}, {known[i][n], (text ? 0 : 1) + n / 3, text}, changes);
    }
  }
}

Alternatives Repairs(const BoundCall& refused) {
  Alternatives alternatives;
  const auto resize = [&](const std::vector<Slot>& slots, absl::FunctionRef<void(Dims&)> edit) {
    alternatives.push_back(Resized(refused, slots, edit));
  };
  const auto first_of = [&](Alternatives some) {
    if (!some.empty()) alternatives.push_back(std::move(some.front()));
  };
  const std::vector<Slot> all = TensorSlots(refused);
  const Dims distinct = DistinctSizes(refused);
  if (all.empty()) return alternatives;
  for (const Slot slot : MainSlots(refused)) {
    resize({slot}, [](Dims& sizes) {
      if (sizes.size() > 1) std::swap(sizes.back(), sizes[sizes.size() - 2]);
    });
  }
  first_of(WithDtype(refused, Dtype::kF16));
  first_of(WithDtype(refused, Dtype::kI64));
  first_of(WithRank(refused, MainRank(refused) + 1));
  // An argument may reach into the storage around a view.
  TensorAt(alternatives.emplace_back(refused), all.front())->offset += 8;
  for (const int64_t size : distinct) {
    resize(all, [&](Dims& sizes) { std::ranges::replace(sizes, size, size * 2); });
  }
  for (const Slot slot : MainSlots(refused)) {
    for (int dim = 0; all.size() > 1 && dim < TensorAt(refused, slot)->rank(); ++dim) {
      resize({slot}, [&](Dims& sizes) { sizes[dim] *= 2; });
    }
  }
  // As when a weight goes with whichever dimension is named.
  for (const Slot slot : MainSlots(refused)) {
    if (slot == all.front() || TensorAt(refused, slot)->rank() != 1) continue;
    for (const int64_t size : MainTensor(refused)->sizes) {
      resize({slot}, [&](Dims& sizes) { sizes[0] = size; });
    }
  }
  resize(all, [](Dims& sizes) { std::ranges::fill(sizes, 4); });
  return alternatives;
}

}  // namespace metagate::vary
