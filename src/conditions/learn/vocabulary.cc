#include "metagate/conditions/learn/vocabulary.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"

namespace metagate::conditions {
namespace {

using Values = absl::Span<const Facts* const>;

constexpr int kNever = 0;
constexpr size_t kMaxValuesTried = 24;
constexpr size_t kMaxValueBytes = 40;
constexpr size_t kMaxListed = 6;

struct TraitCost {
  Trait trait;
  int cost;
  int opposite_cost;
  bool broad = false;
};

// Row-major is not broad: it ignores the stride of a size-1 dimension, which a result can depend
// on.
constexpr TraitCost kTraitCosts[] = {
    {Trait::kInplace, 9, 11, true},
    {Trait::kHasOut, 9, 11, true},
    {Trait::kGiven, 10, kNever, true},
    {Trait::kNone, 10, kNever, true},
    {Trait::kPythonScalar, 10, kNever, true},
    {Trait::kTensor, 11, kNever},
    {Trait::kZeroDim, 7, 13},
    {Trait::kRanked, 8, kNever},
    {Trait::kEmpty, 11, 13},
    {Trait::kRowMajor, 13, 10},
    {Trait::kPermuted, 11, 14},
    {Trait::kChannelsLast, 11, 15},
    {Trait::kExpanded, 11, 14},
    {Trait::kGapped, 11, 14},
    {Trait::kOverlapping, 12, 15},
    {Trait::kDense, 14, 12},
    {Trait::kOffset, 11, 15},
    {Trait::kSizeOneDimension, 14, 17},
    {Trait::kDefaultStrides, 16, 14, true},
    {Trait::kDeviceMark, 11, 15, true},
    {Trait::kSharedStorage, 11, 15, true},
    {Trait::kHasCommonDtype, 16, 14},
    {Trait::kHoldsCommonDtype, 15, 13, true},
    {Trait::kHasBroadcastShape, 17, 16},
    {Trait::kDifferInDtype, 11, 14, true},
    {Trait::kDifferInCategory, 14, 15},
    {Trait::kDifferInRank, 15, 16},
    {Trait::kDifferInShape, 13, 15},
    {Trait::kDifferInOrder, 12, 16},
    {Trait::kDifferInStrides, 16, 17},
    {Trait::kBroadcast, 12, 10},
    {Trait::kPromoteByPriority, 15, 18},
    {Trait::kMultipleOfOther, 20, 19},
    {Trait::kAboveOther, 20, 21},
    {Trait::kBelowOther, 20, 21},
    {Trait::kEqualToOther, 20, 19},
};

constexpr Trait kCategories[] = {Trait::kBool, Trait::kInteger, Trait::kFloating, Trait::kComplex};
constexpr Trait kPythonTypes[] = {Trait::kPythonBool, Trait::kPythonInt, Trait::kPythonFloat,
                                  Trait::kPythonComplex};

Clause AnyOf(const Topic& topic, absl::Span<const Test> tests, bool negated = false) {
  Clause clause{.topic = topic, .negated = negated};
  for (const Test& test : tests) clause.options.push_back({test});
  return clause;
}

bool AnyHas(Values values, Trait trait) {
  return std::ranges::any_of(values, [&](const Facts* value) { return value->Has(trait); });
}

// The standard dtypes come first; the others' numbers differ from one process to the next.
std::vector<Dtype> DtypesOf(Values values) {
  std::vector<Dtype> dtypes;
  for (const Facts* value : values) {
    if (value->dtype && std::ranges::count(dtypes, *value->dtype) == 0) {
      dtypes.push_back(*value->dtype);
    }
  }
  std::ranges::sort(dtypes, [](Dtype a, Dtype b) {
    return IsStandard(a) || IsStandard(b) ? a < b : Name(a) < Name(b);
  });
  return dtypes;
}

// A test of equality for each of the values that has a short spelling.
std::vector<Test> EqualitiesOf(Values values) {
  absl::btree_map<std::pair<double, std::string>, bool> is_number;
  for (const Facts* value : values) {
    if (!value->text.empty() && value->text.size() <= kMaxValueBytes) {
      is_number[{value->number, value->text}] = value->Has(Trait::kNumber);
    }
  }
  std::vector<Test> tests;
  for (const auto& [value, number] : is_number) {
    tests.push_back({.kind = Test::kEquals,
                     .number = number ? std::optional(value.first) : std::nullopt,
                     .text = value.second});
  }
  return tests;
}

class Proposer {
 public:
  explicit Proposer(bool ufunc) : ufunc_(ufunc) {}

  void ProposeAll(const Source& source, Values values) {
    const Topic whole{.source = source};
    const int extra = ExtraCost(source.kind);
    ProposeForValues(whole, values, extra);
    if (AnyHas(values, Trait::kTensor)) ProposeForShapes(source, values, extra);
    if (AnyHas(values, Trait::kList)) ProposeForLists(source, values);
  }

  std::vector<Literal> Take() { return std::move(literals_); }

 private:
  // Of two ways to say one thing, the one that names the argument is the clearer. A ufunc's target
  // is the exception: it gives one wording to ops with and without an in-place form.
  int ExtraCost(Source::Kind kind) const {
    if (kind == Source::kTarget) return ufunc_ ? -1 : 1;
    if (kind == Source::kEachOperand) return 1;
    return kind == Source::kArgument || kind == Source::kCall || kind == Source::kOperands ? 0 : 2;
  }

  // The clause and its opposite, which for "an operand is" is "no operand is".
  void Add(const Topic& topic, absl::Span<const Test> tests, int cost, int opposite_cost, int extra,
           bool broad = false) {
    const auto add = [&](Topic::Quantifier quantifier, bool negated, int own) {
      if (own == kNever) return;
      literals_.push_back({AnyOf(topic, tests, negated), own + extra, broad});
      literals_.back().clause.topic.quantifier = quantifier;
    };
    add(Topic::kSome, false, cost);
    const bool several = topic.source.kind == Source::kEachOperand ||
                         topic.part == Topic::kEachElement || topic.part == Topic::kEachSize;
    // Where the opposite is the plainer, as "not row-major" is, it is the one to find in a member.
    const bool inverse = opposite_cost != kNever && opposite_cost < cost;
    add(Topic::kSome, true, several && !inverse ? cost + 10 : opposite_cost);
    if (!several) return;
    add(Topic::kNo, false, inverse ? cost + 4 : std::max(opposite_cost, cost + 2));
    add(Topic::kEvery, false, cost + 3);
  }

  void ProposeForValues(const Topic& topic, Values values, int extra) {
    for (const TraitCost& row : kTraitCosts) {
      if (!AnyHas(values, row.trait)) continue;
      Add(topic, {TraitTest(row.trait)}, row.cost, row.opposite_cost, extra, row.broad);
    }
    ProposeTypes(topic, values, extra);
    // A ufunc's scalar operands stand for their types.
    if (AnyHas(values, Trait::kOperand) && (ufunc_ || topic.source.kind == Source::kEachOperand)) {
      return;
    }
    std::vector<Test> equalities = EqualitiesOf(values);
    equalities.resize(std::min(equalities.size(), kMaxValuesTried));
    const bool numeric = AnyHas(values, Trait::kNumber);
    absl::btree_set<int64_t> integers;
    for (const Test& test : equalities) {
      const int cost = numeric ? 14 : (test.text[0] == '[' ? 20 : 9);
      Add(topic, {test}, cost, cost + 3, extra, cost < 10);
      if (test.number && std::abs(*test.number) < 1e15) {
        integers.insert(static_cast<int64_t>(*test.number));
      }
    }
    if (!numeric) return;
    Add(topic, {TraitTest(Trait::kNegative)}, 10, 12, extra, true);
    Add(topic, {TraitTest(Trait::kPositive)}, 12, 13, extra, true);
    ProposeBounds(topic, integers, extra + 15);
    ProposeMultiples(topic, integers, extra + 16);
  }

  void ProposeTypes(const Topic& topic, Values values, int extra) {
    const std::vector<Dtype> dtypes = DtypesOf(values);
    for (size_t i = 0; i < std::size(kCategories); ++i) {
      const Test category = TraitTest(kCategories[i]);
      const Test python = TraitTest(kPythonTypes[i]);
      if (!dtypes.empty()) {
        Add(topic, {category}, 10, 12, extra, true);
        if (i > 0) Add(topic, {TraitTest(kCategories[i - 1]), category}, 11, 15, extra, true);
      }
      if (!AnyHas(values, kPythonTypes[i])) continue;
      Add(topic, {python}, 11, 14, extra);
      if (!dtypes.empty()) Add(topic, {category, python}, 13, 16, extra);
    }
    if (dtypes.empty()) return;
    Add(topic, {DtypeTest(Dtype::kF16), DtypeTest(Dtype::kBF16)}, 12, 16, extra);
    Add(topic, {DtypeTest(Dtype::kF32), DtypeTest(Dtype::kF64)}, 14, 16, extra);
    for (const Dtype dtype : dtypes) Add(topic, {DtypeTest(dtype)}, 12, 15, extra);
  }

  void ProposeBounds(const Topic& topic, const absl::btree_set<int64_t>& numbers, int cost) {
    size_t tried = 0;
    for (const int64_t number : numbers) {
      // Past the first few, only the sizes of blocks make likely bounds.
      const bool round = number > 0 && (number & (number - 1)) == 0;
      if (++tried > kMaxValuesTried && !round) continue;
      const int own = cost + (round || number < 8 ? 0 : 2);
      literals_.push_back({AnyOf(topic, {NumberTest(Test::kAbove, number)}), own});
      // Either bound takes in the numbers between two that were tried.
      const auto next = numbers.upper_bound(number);
      const bool gap = next != numbers.end() && *next > number + 1;
      literals_.push_back({AnyOf(topic, {gap ? NumberTest(Test::kBelow, *next)
                                             : NumberTest(Test::kAtMost, number)}),
                           own + 1});
    }
  }

  void ProposeMultiples(const Topic& topic, const absl::btree_set<int64_t>& numbers, int cost) {
    if (numbers.empty()) return;
    Add(topic, {TraitTest(Trait::kOdd)}, cost - 2, kNever, 0);
    Add(topic, {TraitTest(Trait::kEven)}, cost - 1, kNever, 0);
    for (const int64_t factor : {4, 8, 16, 32, 64, 128, 256, 512, 1024, 3}) {
      if (factor > *numbers.rbegin()) continue;
      Add(topic, {NumberTest(Test::kMultipleOf, factor)}, cost + 1, cost, factor == 3 ? 4 : 0);
    }
  }

  // For a count that takes these values.
  void ProposeCounts(const Topic& topic, const absl::btree_set<int64_t>& counts, int cost) {
    size_t tried = 0;
    for (const int64_t count : counts) {
      if (++tried > kMaxValuesTried) break;
      Add(topic, {NumberTest(Test::kEquals, count)}, cost + (count > 1 ? 1 : 0), cost + 3, 0);
    }
    ProposeBounds(topic, counts, cost);
  }

  void ProposeForShapes(const Source& source, Values values, int extra) {
    absl::btree_set<int64_t> ranks;
    absl::btree_set<int64_t> numels;
    absl::btree_map<int, absl::btree_set<int64_t>> sizes_at;
    absl::btree_set<int64_t> sizes;
    for (const Facts* value : values) {
      if (!value->Has(Trait::kTensor)) continue;
      const int rank = static_cast<int>(value->sizes.size());
      ranks.insert(rank);
      numels.insert(Elements({.sizes = value->sizes}));
      sizes.insert(value->sizes.begin(), value->sizes.end());
      for (int dim = -std::min(rank, 2); dim < std::min(rank, 4); ++dim) {
        sizes_at[dim].insert(value->sizes[dim < 0 ? dim + rank : dim]);
      }
    }
    ProposeCounts({source, Topic::kRank}, ranks, 14 + extra);
    const auto propose_sizes = [&](const Topic& topic, const auto& numbers, int cost) {
      ProposeCounts(topic, numbers, cost + 1);
      ProposeMultiples(topic, numbers, cost);
    };
    // To an elementwise op all dimensions are alike.
    if (!ufunc_ || source.kind == Source::kBroadcastShape) {
      propose_sizes({source, Topic::kEachSize}, sizes, ufunc_ ? 22 : 19 + extra);
    }
    if (source.kind != Source::kArgument) return;
    propose_sizes({source, Topic::kNumel}, numels, ufunc_ ? 24 : 20);
    if (ufunc_) return;
    for (const auto& [dim, numbers] : sizes_at) {
      propose_sizes({source, Topic::kSize, dim}, numbers, dim == 0 || dim == -1 ? 17 : 18);
    }
  }

  void ProposeForLists(const Source& source, Values values) {
    absl::btree_set<int64_t> lengths;
    std::vector<const Facts*> elements;
    absl::btree_map<int, std::vector<const Facts*>> elements_at;
    for (const Facts* value : values) {
      if (!value->Has(Trait::kList)) continue;
      lengths.insert(static_cast<int64_t>(value->elements.size()));
      int index = 0;
      for (const Facts& element : value->elements) {
        elements.push_back(&element);
        if (index < 4) elements_at[index++].push_back(&element);
      }
    }
    ProposeCounts({source, Topic::kLength}, lengths, 13);
    ProposeForValues({source, Topic::kEachElement}, elements, 2);
    for (const auto& [index, some] : elements_at) {
      ProposeForValues({source, Topic::kElement, index}, some, 4);
    }
  }

  bool ufunc_;
  std::vector<Literal> literals_;
};

// Tests for the types in `chosen`, with a category's name where it has all those of `values`.
std::vector<Test> TypesOf(Values values, Values chosen) {
  const std::vector<Dtype> all = DtypesOf(values);
  const std::vector<Dtype> dtypes = DtypesOf(chosen);
  std::vector<Test> tests;
  for (const Dtype dtype : dtypes) {
    const Category category = CategoryByName(dtype);
    const auto count = std::ranges::count(dtypes, category, CategoryByName);
    const bool whole = category != Category::kOther && count > 1 &&
                       count == std::ranges::count(all, category, CategoryByName);
    const Test test = whole ? TraitTest(kCategories[static_cast<int>(category)]) : DtypeTest(dtype);
    if (std::ranges::count(tests, test) == 0) tests.push_back(test);
  }
  const auto has = [&](Trait trait) { return AnyHas(chosen, trait); };
  if (std::ranges::all_of(kPythonTypes, has)) {
    tests.push_back(TraitTest(Trait::kPythonScalar));
  } else {
    for (const Trait type : kPythonTypes) {
      if (has(type)) tests.push_back(TraitTest(type));
    }
  }
  return tests;
}

}  // namespace

std::vector<Literal> ProposeLiterals(const Source& source, Values values, bool ufunc) {
  Proposer proposer(ufunc);
  proposer.ProposeAll(source, values);
  return proposer.Take();
}

std::vector<Literal> ProposeListings(const Source& source, Values values, Values chosen) {
  const bool typed =
      std::ranges::any_of(values, [](const Facts* v) { return v->dtype.has_value(); });
  std::vector<Literal> literals;
  const auto add = [&](std::vector<Test> tests, Values listed, bool negated) {
    if (AnyHas(listed, Trait::kNone)) tests.push_back(TraitTest(Trait::kNone));
    if (tests.size() < 2 || tests.size() > kMaxListed) return;
    const int each = typed || !AnyHas(listed, Trait::kNumber) ? 3 : 7;
    const int cost = 9 + each * static_cast<int>(tests.size()) + (negated ? 3 : 0) +
                     (source.kind == Source::kArgument ? 0 : 2);
    literals.push_back({AnyOf({.source = source}, tests, negated), cost});
  };
  if (!typed) {
    if (!AnyHas(values, Trait::kList)) add(EqualitiesOf(chosen), chosen, false);
    return literals;
  }
  add(TypesOf(values, chosen), chosen, false);
  const std::vector<Dtype> dtypes = DtypesOf(chosen);
  std::vector<const Facts*> others;
  for (const Facts* value : values) {
    if (value->dtype && std::ranges::count(dtypes, *value->dtype) == 0) others.push_back(value);
  }
  add(TypesOf(values, others), others, true);
  return literals;
}

}  // namespace metagate::conditions
