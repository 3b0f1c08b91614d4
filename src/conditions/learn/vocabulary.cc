#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "metagate/conditions/learn/fact_table.h"
#include "metagate/core/contains.h"

namespace metagate::conditions {
namespace {

using Values = absl::Span<const Facts* const>;

// What a clause costs: how much it asks of a reader, and how likely it is to fit by chance.
constexpr int kPlain = 10;
constexpr int kDetailed = 14;
constexpr int kNumeric = 17;
constexpr int kStep = 2;  // More for a negation, a further option, or a less direct wording.

constexpr size_t kMaxValuesTried = 24;
constexpr size_t kMaxValueBytes = 40;
constexpr size_t kMaxListed = 6;

using enum Trait;

// These merge into the next clause's words, as in "a 0-dim f16".
constexpr Trait kAdjectives[] = {kZeroDim, kRanked};
constexpr Trait kPlainTraits[] = {
    kInplace,     kHasOut,   kGiven,        kNone,         kPythonScalar,  kTensor,
    kEmpty,       kRowMajor, kPermuted,     kChannelsLast, kExpanded,      kGapped,
    kOverlapping, kDense,    kOffset,       kDeviceMark,   kSharedStorage, kDifferInDtype,
    kBroadcast,   kConstant, kSymbolicSize, kHiddenRank};
constexpr Trait kDetailedTraits[] = {kSizeOneDimension, kDefaultStrides,    kHasCommonDtype,
                                     kHoldsCommonDtype, kHasBroadcastShape, kDifferInCategory,
                                     kDifferInRank,     kDifferInShape,     kDifferInOrder,
                                     kDifferInStrides,  kPromoteByPriority};
constexpr Trait kRelations[] = {kMultipleOfOther, kAboveOther, kBelowOther, kEqualToOther};

// These are usual, so it is their opposite that marks a fault.
constexpr Trait kUsual[] = {
    kRowMajor,          kDense,     kDefaultStrides,  kHasCommonDtype, kHoldsCommonDtype,
    kHasBroadcastShape, kBroadcast, kMultipleOfOther, kEqualToOther};
// Row-major is not among them: it ignores the stride of a size-1 dimension, which a result can
// depend on.
constexpr Trait kBroad[] = {kInplace,          kHasOut,         kGiven,      kNone,
                            kPythonScalar,     kDefaultStrides, kDeviceMark, kSharedStorage,
                            kHoldsCommonDtype, kDifferInDtype};

constexpr Trait kCategories[] = {kBool, kInteger, kFloating, kComplex};
constexpr Trait kPythonTypes[] = {kPythonBool, kPythonInt, kPythonFloat, kPythonComplex};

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
    if (value->dtype && !Contains(dtypes, *value->dtype)) {
      dtypes.push_back(*value->dtype);
    }
  }
  std::ranges::sort(dtypes, [](Dtype a, Dtype b) {
    return IsStandard(a) || IsStandard(b) ? a < b : Name(a) < Name(b);
  });
  return dtypes;
}

class Proposer {
 public:
  Proposer(const Source& source, bool ufunc) : source_(source), ufunc_(ufunc) {
    // Of two ways to say one thing, the one that names the argument is the clearer. A ufunc's
    // target is the exception: it gives one wording to ops with and without an in-place form.
    if (source.kind == Source::kTarget) extra_ = ufunc ? -1 : 1;
    if (source.kind == Source::kEachOperand) extra_ = 1;
    if (source.kind == Source::kPair || source.kind > Source::kOperands) extra_ = kStep;
  }

  std::vector<Literal> Propose(Values values) && {
    ProposeForValues({source_}, values, 0);
    ProposeForShapes(values);
    absl::btree_set<int64_t> lengths;
    std::vector<const Facts*> elements;
    for (const Facts* value : values) {
      if (value->Has(kList)) lengths.insert(std::ssize(value->elements));
      // A tensor's values are spoken of only by the name of its argument.
      if (value->Has(kTensor) && source_.kind != Source::kArgument) continue;
      for (const Facts& element : value->elements) elements.push_back(&element);
    }
    ProposeForNumbers({source_, Topic::kLength}, lengths, kDetailed);
    ProposeForValues({source_, Topic::kEachElement}, elements, kStep);
    for (const int index : {0, 1})
      ProposeForValues({source_, Topic::kElement, index}, elements, 2 * kStep);
    return std::move(literals_);
  }

 private:
  // The clause and its opposite, which for "an operand is" is "no operand is".
  void Add(const Topic& topic, absl::Span<const Test> tests, int cost, bool broad = false,
           bool usual = false) {
    const auto add = [&](Topic::Quantifier quantifier, bool negated, int steps) {
      const int own = steps == 0 ? cost : std::max(cost, kPlain - 1) + steps * kStep;
      literals_.push_back({AnyOf(topic, tests, negated), own + extra_, broad});
      literals_.back().clause.topic.quantifier = quantifier;
    };
    const bool several = topic.source.kind == Source::kEachOperand ||
                         topic.part == Topic::kEachElement || topic.part == Topic::kEachSize;
    add(Topic::kSome, false, usual ? 1 : 0);
    add(Topic::kSome, true, usual ? 0 : several ? 5 : 2);
    if (!several) return;
    add(Topic::kNo, false, usual ? 3 : 2);
    add(Topic::kEvery, false, 2);
  }

  void ProposeForValues(const Topic& topic, Values values, int extra) {
    if (values.empty()) return;
    const auto add_traits = [&](absl::Span<const Trait> traits, int cost) {
      for (const Trait trait : traits) {
        if (!AnyHas(values, trait)) continue;
        Add(topic, {TraitTest(trait)}, cost + extra, Contains(kBroad, trait),
            Contains(kUsual, trait));
      }
    };
    add_traits(kAdjectives, kDetailed / 2 - 1);  // Two are plainer than one detail.
    add_traits(kPlainTraits, kPlain);
    add_traits(kDetailedTraits, kDetailed);
    add_traits(kRelations, kNumeric);
    add_traits(kPythonTypes, kPlain + 1);
    // That a call is under no check is never why it fails.
    for (const auto& [check, trait] : ChecksWithWords()) {
      if (AnyHas(values, trait))
        literals_.push_back({AnyOf(topic, {TraitTest(trait)}), kPlain / 2, true});
    }
    ProposeTypes(topic, values, kPlain + extra);
    // A ufunc's scalar operands stand for their types.
    if (AnyHas(values, kOperand) && (ufunc_ || source_.kind == Source::kEachOperand)) return;

    absl::btree_set<int64_t> integers;
    absl::btree_map<std::string, const Facts*> others;
    for (const Facts* value : values) {
      if (value->Has(kPythonInt) && std::abs(value->number) < 1e15) {
        integers.insert(static_cast<int64_t>(value->number));
      } else if (!value->text.empty() && value->text.size() <= kMaxValueBytes &&
                 others.size() < kMaxValuesTried) {
        others[value->text] = value;
      }
    }
    for (const auto& [text, value] : others) {
      const bool mode =
          !AnyHas(values, kNumber) && !value->Has(kList);  // A flag, a string or a word.
      Add(topic,
          {{.kind = Test::kEquals,
            .number = value->Has(kNumber) ? std::optional(value->number) : std::nullopt,
            .text = text}},
          extra + (mode ? kPlain - 1 : kNumeric), mode);
    }
    if (!AnyHas(values, kNumber)) return;
    for (const Trait sign : {kNegative, kPositive})
      Add(topic, {TraitTest(sign)}, kPlain + extra, true);
    ProposeForNumbers(topic, integers, kDetailed + extra);
  }

  void ProposeTypes(const Topic& topic, Values values, int cost) {
    const std::vector<Dtype> dtypes = DtypesOf(values);
    if (dtypes.empty()) return;
    for (size_t i = 0; i < std::size(kCategories); ++i) {
      const Test category = TraitTest(kCategories[i]);
      Add(topic, {category}, cost, true);
      if (i > 0) Add(topic, {TraitTest(kCategories[i - 1]), category}, cost + 1, true);
      Add(topic, {category, TraitTest(kPythonTypes[i])}, cost + 2 * kStep);
    }
    for (const Dtype dtype : dtypes) Add(topic, {DtypeTest(dtype)}, cost + kStep);
    Add(topic, {DtypeTest(Dtype::kF16), DtypeTest(Dtype::kBF16)}, cost + kStep);
  }

  // A number is never one of a list, as in "k is 2 or 7": that says only which values were tried.
  void ProposeForNumbers(const Topic& topic, const absl::btree_set<int64_t>& numbers, int cost) {
    size_t tried = 0;
    for (auto at = numbers.begin(); at != numbers.end(); ++at) {
      // Past the first few, only the sizes of blocks are likely to matter.
      if (++tried > kMaxValuesTried && !std::has_single_bit<uint64_t>(*at)) continue;
      Add(topic, {NumberTest(Test::kEquals, *at)}, cost + (*at > 1 ? 1 : 0));
      const auto next = std::next(at);
      if (next == numbers.end()) break;
      // Either bound takes in the numbers between two that were tried.
      for (const Test& bound :
           {NumberTest(Test::kAbove, *at),
            *next > *at + 1 ? NumberTest(Test::kBelow, *next) : NumberTest(Test::kAtMost, *at)})
        literals_.push_back({AnyOf(topic, {bound}), cost + extra_ + 1});
    }
    if (numbers.empty() || topic.part == Topic::kRank || topic.part == Topic::kLength) return;
    for (const Trait parity : {kOdd, kEven}) Add(topic, {TraitTest(parity)}, cost - 1);
    for (int64_t factor = 4; factor <= std::min<int64_t>(*numbers.rbegin(), 1024); factor *= 2)
      Add(topic, {NumberTest(Test::kMultipleOf, factor)}, cost + 1, false, /*usual=*/true);
    Add(topic, {NumberTest(Test::kMultipleOf, 3)}, cost + 2 * kStep, false, /*usual=*/true);
  }

  void ProposeForShapes(Values values) {
    absl::btree_set<int64_t> ranks;
    absl::btree_set<int64_t> numels;
    absl::btree_set<int64_t> sizes;
    for (const Facts* value : values) {
      if (!value->Has(kTensor)) continue;
      ranks.insert(std::ssize(value->sizes));
      numels.insert(Elements({.sizes = value->sizes}));
      sizes.insert(value->sizes.begin(), value->sizes.end());
    }
    ProposeForNumbers({source_, Topic::kRank}, ranks, kDetailed);
    // To an elementwise op all dimensions are alike.
    if (!ufunc_ || source_.kind == Source::kBroadcastShape)
      ProposeForNumbers({source_, Topic::kEachSize}, sizes, kNumeric + kStep);
    if (source_.kind != Source::kArgument) return;
    ProposeForNumbers({source_, Topic::kNumel}, numels, kNumeric + (ufunc_ ? 4 : 2) * kStep);
    if (ufunc_) return;
    for (const int dim : {-1, 0, -2, 1, 2, 3})
      ProposeForNumbers({source_, Topic::kSize, dim}, sizes,
                        kNumeric + (dim == -1 || dim == 0 ? 0 : 1));
  }

  Source source_;
  bool ufunc_;
  int extra_ = 0;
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
    if (!Contains(tests, test)) tests.push_back(test);
  }
  const auto has = [&](Trait trait) { return AnyHas(chosen, trait); };
  if (std::ranges::all_of(kPythonTypes, has)) {
    tests.push_back(TraitTest(kPythonScalar));
  } else {
    for (const Trait type : kPythonTypes) {
      if (has(type)) tests.push_back(TraitTest(type));
    }
  }
  return tests;
}

}  // namespace

std::vector<Literal> ProposeLiterals(const Source& source, Values values, bool ufunc) {
  return Proposer(source, ufunc).Propose(values);
}

std::vector<Literal> ProposeListings(const Source& source, Values values, Values chosen) {
  const std::vector<Dtype> dtypes = DtypesOf(chosen);
  std::vector<const Facts*> others;
  for (const Facts* value : values) {
    if (value->dtype && !Contains(dtypes, *value->dtype)) others.push_back(value);
  }
  std::vector<Literal> literals;
  for (const bool negated : {false, true}) {
    std::vector<Test> tests = TypesOf(values, negated ? others : chosen);
    if (!negated && AnyHas(chosen, kNone)) tests.push_back(TraitTest(kNone));
    if (dtypes.empty() || tests.size() < 2 || tests.size() > kMaxListed) continue;
    const int steps = static_cast<int>(tests.size()) + (negated ? 2 : 0) +
                      (source.kind == Source::kArgument ? 0 : 1);
    literals.push_back({AnyOf({source}, tests, negated), kDetailed - kStep + steps * kStep});
  }
  return literals;
}

}  // namespace metagate::conditions
