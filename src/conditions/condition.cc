#include "metagate/conditions/condition.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/core/text.h"

namespace metagate::conditions {
namespace {

constexpr Phrase kPhrases[] = {
    {Trait::kNone, Phrase::kAdjective, "None"},
    {Trait::kGiven, Phrase::kAdjective, "given"},
    {Trait::kTensor, Phrase::kNoun, "tensor"},
    {Trait::kList, Phrase::kNoun, "list"},
    {Trait::kBool, Phrase::kAdjective, "bool"},
    {Trait::kInteger, Phrase::kNoun, "integer"},
    {Trait::kFloating, Phrase::kAdjective, "floating"},
    {Trait::kComplex, Phrase::kAdjective, "complex"},
    {Trait::kPythonScalar, Phrase::kNoun, "Python scalar"},
    {Trait::kPythonBool, Phrase::kNoun, "Python bool"},
    {Trait::kPythonInt, Phrase::kNoun, "Python int"},
    {Trait::kPythonFloat, Phrase::kNoun, "Python float"},
    {Trait::kPythonComplex, Phrase::kNoun, "Python complex"},
    {Trait::kZeroDim, Phrase::kAdjective, "0-dim"},
    {Trait::kRanked, Phrase::kAdjective, "ranked"},
    {Trait::kEmpty, Phrase::kAdjective, "empty"},
    {Trait::kRowMajor, Phrase::kAdjective, "row-major", "", Trait::kTensor},
    {Trait::kChannelsLast, Phrase::kAdjective, "channels-last"},
    {Trait::kPermuted, Phrase::kAdjective, "permuted"},
    {Trait::kGapped, Phrase::kAdjective, "gapped"},
    {Trait::kExpanded, Phrase::kAdjective, "expanded"},
    {Trait::kOverlapping, Phrase::kAdjective, "overlapping"},
    {Trait::kDense, Phrase::kAdjective, "dense", "", Trait::kTensor},
    {Trait::kNegative, Phrase::kAdjective, "negative", "", Trait::kNumber},
    {Trait::kPositive, Phrase::kAdjective, "positive", "", Trait::kNumber},
    {Trait::kOdd, Phrase::kAdjective, "odd", "", Trait::kNumber},
    {Trait::kEven, Phrase::kAdjective, "even", "", Trait::kNumber},
    {Trait::kInplace, Phrase::kAdjective, "in-place"},
    {Trait::kHasOut, Phrase::kPredicate, "has out=", "has no out="},
    {Trait::kOffset, Phrase::kPredicate, "has an offset", "has no offset"},
    {Trait::kSizeOneDimension, Phrase::kPredicate, "has a size-1 dimension",
     "has no size-1 dimension"},
    {Trait::kDefaultStrides, Phrase::kPredicate, "has default strides", "has non-default strides",
     Trait::kTensor},
    {Trait::kDeviceMark, Phrase::kPredicate, "has a device mark", "has no device mark"},
    {Trait::kSharedStorage, Phrase::kPredicate, "shares storage", "shares no storage"},
    {Trait::kConstant, Phrase::kAdjective, "constant", "", Trait::kTensor},
    {Trait::kSymbolicSize, Phrase::kPredicate, "has a symbolic size", "has no symbolic size"},
    {Trait::kHiddenRank, Phrase::kPredicate, "hides its rank", "shows its rank"},
    {Trait::kHasCommonDtype, Phrase::kPredicate, "has the common dtype", "lacks the common dtype",
     Trait::kPromotable},
    {Trait::kHoldsCommonDtype, Phrase::kPredicate, "can hold the common dtype",
     "cannot hold the common dtype", Trait::kPromotable},
    {Trait::kHasBroadcastShape, Phrase::kPredicate, "has the broadcast shape",
     "lacks the broadcast shape", Trait::kTensor},
    {Trait::kDifferInDtype, Phrase::kPlural, "differ in dtype", "agree in dtype"},
    {Trait::kDifferInCategory, Phrase::kPlural, "differ in category", "agree in category"},
    {Trait::kDifferInRank, Phrase::kPlural, "differ in rank", "agree in rank"},
    {Trait::kDifferInShape, Phrase::kPlural, "differ in shape", "agree in shape"},
    {Trait::kDifferInOrder, Phrase::kPlural, "differ in dimension order",
     "agree in dimension order"},
    {Trait::kDifferInStrides, Phrase::kPlural, "differ in strides", "agree in strides"},
    {Trait::kBroadcast, Phrase::kPlural, "broadcast", "do not broadcast"},
    {Trait::kPromoteByPriority, Phrase::kPlural, "promote by priority",
     "do not promote by priority"},
    {Trait::kMultipleOfOther, Phrase::kRelational, "a multiple of"},
    {Trait::kAboveOther, Phrase::kRelational, "above"},
    {Trait::kBelowOther, Phrase::kRelational, "below"},
    {Trait::kEqualToOther, Phrase::kRelational, "equal to"},
    // Other spellings.
    {Trait::kInteger, Phrase::kAdjective, "an int"},
    {Trait::kFloating, Phrase::kAdjective, "a float"},
    {Trait::kFloating, Phrase::kAdjective, "floating-point"},
    {Trait::kZeroDim, Phrase::kAdjective, "zero-dim"},
    {Trait::kRowMajor, Phrase::kAdjective, "contiguous"},
    {Trait::kInplace, Phrase::kAdjective, "inplace"},
    {Trait::kHasOut, Phrase::kPredicate, "has out", "has no out"},
};

// The phrase of a test of a trait, or null.
const Phrase* PhraseOf(const Test& test) {
  if (test.kind != Test::kTrait) return nullptr;
  return std::ranges::find(Phrases().begin(), Phrases().end(), test.trait, &Phrase::trait);
}

bool Passes(const Test& test, const Facts& facts) {
  if (test.kind == Test::kTrait) return facts.Has(test.trait);
  if (test.kind == Test::kDtype) return facts.dtype == test.dtype;
  if (!test.number) return facts.text == test.text;
  if (!facts.Has(Trait::kNumber)) return false;
  switch (test.kind) {
    case Test::kAbove:
      return facts.number > *test.number;
    case Test::kBelow:
      return facts.number < *test.number;
    case Test::kAtLeast:
      return facts.number >= *test.number;
    case Test::kAtMost:
      return facts.number <= *test.number;
    case Test::kMultipleOf:
      return std::fmod(facts.number, *test.number) == 0;
    default:
      return facts.number == *test.number;
  }
}

// Whether the test, or its opposite, can be true of the value.
bool Applies(const Test& test, const Facts& facts) {
  if (const Phrase* phrase = PhraseOf(test)) return facts.Has(phrase->domain);
  return Words(test.kind).empty() || facts.Has(Trait::kNumber);
}

bool IsMatch(const Clause& clause, const Facts& facts) {
  const auto some_option = [&](auto check) {
    return std::ranges::any_of(clause.options, [&](const std::vector<Test>& tests) {
      return std::ranges::all_of(tests, [&](const Test& test) { return check(test, facts); });
    });
  };
  if (clause.negated == (clause.topic.quantifier == Topic::kEvery)) return some_option(Passes);
  return !some_option(Passes) && some_option(Applies);
}

// The element at a Python index, or null.
template <typename Sequence>
const typename Sequence::value_type* At(const Sequence& sequence, int64_t index) {
  const auto size = static_cast<int64_t>(sequence.size());
  if (index < 0) index += size;
  return index >= 0 && index < size ? &sequence[index] : nullptr;
}

std::optional<double> NumberAt(const CaseFacts::Entry* argument, Quantity quantity) {
  if (argument == nullptr) return std::nullopt;
  const Value* value = argument->value;
  if (quantity.part == Quantity::kSize || quantity.part == Quantity::kNumel) {
    const auto* tensor = value->As<Tensor>();
    if (tensor == nullptr) return std::nullopt;
    if (quantity.part == Quantity::kNumel) return Elements(*tensor);
    const int64_t* size = At(tensor->sizes, quantity.index);
    return size != nullptr ? std::optional<double>(*size) : std::nullopt;
  }
  if (quantity.part == Quantity::kElement) {
    value = value->As<List>() != nullptr ? At(*value->As<List>(), quantity.index) : nullptr;
    if (value == nullptr) return std::nullopt;
  }
  if (const auto* integer = value->As<int64_t>()) return *integer;
  return value->As<double>() != nullptr ? std::optional(*value->As<double>()) : std::nullopt;
}

std::optional<Facts> RelationFacts(const Source& source, const CaseFacts& of_case) {
  const std::optional<double> a = NumberAt(of_case.Find(source.first), source.of_first);
  const std::optional<double> b = NumberAt(of_case.Find(source.second), source.of_second);
  if (!a || !b) return std::nullopt;
  Facts facts;
  facts.Set(Trait::kMultipleOfOther, *a == 0 || std::fmod(*a, *b) == 0);
  facts.Set(Trait::kAboveOther, *a > *b);
  facts.Set(Trait::kBelowOther, *a < *b);
  facts.Set(Trait::kEqualToOther, *a == *b);
  return facts;
}

bool HasMatchInPart(const Clause& clause, const Facts& facts) {
  const auto value_is = [&](const Facts& value) { return IsMatch(clause, value); };
  const auto number_is = [&](auto n) { return value_is(NumberFacts(static_cast<double>(n))); };
  switch (clause.topic.part) {
    case Topic::kWhole:
      return value_is(facts);
    case Topic::kElement: {
      const Facts* element = At(facts.elements, clause.topic.index);
      return element != nullptr && value_is(*element);
    }
    case Topic::kEachElement:
      return std::ranges::any_of(facts.elements, value_is);
    case Topic::kSize: {
      const int64_t* size = At(facts.sizes, clause.topic.index);
      return size != nullptr && number_is(*size);
    }
    case Topic::kEachSize:
      return std::ranges::any_of(facts.sizes, number_is);
    case Topic::kNumel: {
      double numel = 1;
      for (const int64_t size : facts.sizes) numel *= static_cast<double>(size);
      return facts.Has(Trait::kTensor) && number_is(numel);
    }
    case Topic::kRank:
      return facts.Has(Trait::kTensor) && number_is(facts.sizes.size());
    case Topic::kLength:
      return facts.Has(Trait::kList) && number_is(facts.elements.size());
  }
  return false;
}

bool ClauseHolds(const Clause& clause, const CaseFacts& facts) {
  const bool wanted = clause.topic.quantifier == Topic::kSome;
  if (clause.topic.source.kind == Source::kEachOperand) {
    return wanted == std::ranges::any_of(facts.arguments(), [&](const CaseFacts::Entry& entry) {
             return entry.operand && HasMatch(clause, facts.Of(entry));
           });
  }
  const std::optional<Facts> source = FactsOf(clause.topic.source, facts);
  return source && wanted == HasMatch(clause, *source);
}

std::string WithArticle(absl::string_view words) {
  const bool vowel = absl::StrContains("aeio", words[0]) || absl::StartsWith(words, "f1") ||
                     absl::StartsWith(words, "f3") || absl::StartsWith(words, "f6");
  return absl::StrCat(vowel ? "an " : "a ", words);
}

std::string PrintQuantity(const std::string& name, Quantity quantity) {
  if (quantity.part == Quantity::kWhole) return name;
  if (quantity.part == Quantity::kNumel) return absl::StrCat(name, ".numel()");
  return absl::StrCat(name, quantity.part == Quantity::kSize ? ".shape[" : "[", quantity.index,
                      "]");
}

std::string PrintTopic(const Topic& topic) {
  const auto quantified = [&](absl::string_view noun) {
    if (topic.quantifier == Topic::kSome) return WithArticle(noun);
    return absl::StrCat(topic.quantifier == Topic::kNo ? "no " : "every ", noun);
  };
  const Source& source = topic.source;
  if (source.kind == Source::kRelation)
    return PrintQuantity(PrintName(source.first), source.of_first);
  std::string name(Words(source.kind));
  if (source.kind == Source::kArgument) name = PrintName(source.first);
  if (source.kind == Source::kEachOperand) {
    name = topic.part == Topic::kEachSize ? "an operand" : quantified("operand");
  }
  if (source.kind == Source::kPair) {
    name = absl::StrCat(PrintName(source.first), " and ", PrintName(source.second));
  }
  if (topic.part == Topic::kEachElement) return absl::StrCat(quantified("element"), " of ", name);
  if (topic.part == Topic::kEachSize) return absl::StrCat(quantified("size"), " of ", name);
  return PrintQuantity(name, QuantityOf(topic).value_or(Quantity()));
}

std::string PrintTest(const Test& test) {
  if (const Phrase* phrase = PhraseOf(test)) return std::string(phrase->words);
  if (test.kind == Test::kEquals) return test.text;
  if (test.kind != Test::kDtype) return absl::StrCat(Words(test.kind), " ", test.text);
  const absl::string_view name = Name(test.dtype);
  return absl::StrCat(IsStandard(test.dtype) || LooksLikeDtype(name) ? "" : "of dtype ", name);
}

// An option leaves out the adjectives that it shares with the one before it; an article starts
// anew.
std::string PrintOptions(const std::vector<std::vector<Test>>& options) {
  std::vector<std::string> parts;
  absl::Span<const Test> shared;
  for (const std::vector<Test>& tests : options) {
    const absl::Span<const Test> adjectives = absl::MakeSpan(tests).first(tests.size() - 1);
    const Phrase* phrase = PhraseOf(tests.back());
    std::string words = PrintTest(tests.back());
    if (adjectives != shared) {
      for (size_t i = adjectives.size(); i-- > 0;) words.insert(0, PrintTest(adjectives[i]) + " ");
      words = WithArticle(words);
    } else if (shared.empty() && phrase != nullptr && phrase->grammar == Phrase::kNoun) {
      words = WithArticle(words);
    }
    shared = adjectives;
    parts.push_back(std::move(words));
  }
  const Test& last = options.back().back();
  const bool needs_noun = !shared.empty() && last.kind == Test::kTrait &&
                          last.trait != Trait::kBool &&
                          PhraseOf(last)->grammar == Phrase::kAdjective;
  return absl::StrCat(absl::StrJoin(parts, " or "), needs_noun ? " tensor" : "");
}

}  // namespace

Test TraitTest(Trait trait) { return {.trait = trait}; }

Test DtypeTest(Dtype dtype) {
  return dtype == Dtype::kBool ? TraitTest(Trait::kBool)
                               : Test{.kind = Test::kDtype, .dtype = dtype};
}

Test NumberTest(Test::Kind kind, int64_t number) {
  return {.kind = kind, .number = static_cast<double>(number), .text = absl::StrCat(number)};
}

std::optional<Quantity> QuantityOf(const Topic& topic) {
  if (topic.source.kind != Source::kArgument) return std::nullopt;
  if (topic.part == Topic::kWhole) return Quantity();
  if (topic.part == Topic::kElement) return Quantity{Quantity::kElement, topic.index};
  if (topic.part == Topic::kSize) return Quantity{Quantity::kSize, topic.index};
  if (topic.part == Topic::kNumel) return Quantity{Quantity::kNumel};
  return std::nullopt;
}

std::optional<Facts> FactsOf(const Source& source, const CaseFacts& facts) {
  switch (source.kind) {
    case Source::kRelation:
      return RelationFacts(source, facts);
    case Source::kCall:
      return facts.OfCall();
    case Source::kOverload:
      return facts.OfOverload();
    case Source::kTarget:
      return facts.OfTarget();
    case Source::kOperands:
      return facts.OfOperands();
    case Source::kCommonDtype:
      return facts.OfCommonDtype();
    case Source::kBroadcastShape:
      return facts.OfBroadcastShape();
    default:
      break;
  }
  const CaseFacts::Entry* first = facts.Find(source.first);
  if (first == nullptr) return std::nullopt;
  if (source.kind == Source::kArgument) return facts.Of(*first);
  const CaseFacts::Entry* second = facts.Find(source.second);
  if (second == nullptr) return std::nullopt;
  return facts.OfPair(*first, *second);
}

bool HasMatch(const Clause& clause, const Facts& source) {
  if (clause.topic.source.kind != Source::kEachOperand) return HasMatchInPart(clause, source);
  const auto is_match = [&](const Facts& facts) {
    return facts.Has(Trait::kOperand) && HasMatchInPart(clause, facts);
  };
  return is_match(source) || std::ranges::any_of(source.elements, is_match);
}

std::string PrintName(const ArgumentName& name) {
  return name.name.empty() ? absl::StrCat("argument ", name.position) : name.name.str();
}

std::string Print(const Clause& clause) {
  const std::string topic = PrintTopic(clause.topic);
  const Phrase* phrase = PhraseOf(clause.options[0][0]);
  if (phrase != nullptr && !phrase->opposite.empty()) {
    return absl::StrCat(topic, " ", clause.negated ? phrase->opposite : phrase->words);
  }
  std::string verb = clause.negated ? "is not" : "is";
  if (clause.topic.part == Topic::kRank || clause.topic.part == Topic::kLength) {
    verb = absl::StrCat(clause.negated ? "does not have " : "has ",
                        clause.topic.part == Topic::kRank ? "rank" : "length");
  }
  std::string text = absl::StrCat(topic, " ", verb, " ", PrintOptions(clause.options));
  if (const Source& source = clause.topic.source; source.kind == Source::kRelation) {
    absl::StrAppend(&text, " ", PrintQuantity(PrintName(source.second), source.of_second));
  }
  return text;
}

absl::Span<const Phrase> Phrases() {
  static const auto* const kAll = [] {
    auto* all = new std::vector<Phrase>(std::begin(kPhrases), std::end(kPhrases));
    for (const auto& [check, trait] : ChecksWithWords())
      all->push_back({trait, Phrase::kAdjective, RowOf(check).words});
    return all;
  }();
  return *kAll;
}

absl::string_view Words(Test::Kind kind) {
  constexpr absl::string_view kWords[] = {"",      "",         "",        "above",
                                          "below", "at least", "at most", "a multiple of"};
  return kWords[kind];
}

absl::string_view Words(Source::Kind kind) {
  constexpr absl::string_view kWords[] = {
      "the call",         "the overload",        "", "the target", "", "", "the operands",
      "the common dtype", "the broadcast shape", ""};
  return kWords[kind];
}

bool LooksLikeDtype(absl::string_view word) {
  return word.size() > 4 && absl::ascii_islower(word[0]) &&
         std::ranges::all_of(word, IsNameCharacter) &&
         std::ranges::any_of(word, absl::ascii_isdigit);
}

}  // namespace metagate::conditions

namespace metagate {

bool Condition::Holds(const Op& op, const Case& call) const {
  if (alternatives_.empty()) return true;
  const conditions::CaseFacts facts(op, call);
  return std::ranges::any_of(alternatives_, [&](const auto& clauses) {
    return std::ranges::all_of(clauses, [&](const conditions::Clause& clause) {
      return conditions::ClauseHolds(clause, facts);
    });
  });
}

Condition Condition::Or(const Condition& other) const {
  if (alternatives_.empty() || other.alternatives_.empty()) return Condition();
  Condition both = *this;
  std::ranges::copy(other.alternatives_, std::back_inserter(both.alternatives_));
  return both;
}

std::string Condition::ToString() const {
  std::string text;
  for (const auto& clauses : alternatives_) {
    absl::string_view separator = text.empty() ? "" : "; or ";
    for (const conditions::Clause& clause : clauses) {
      absl::StrAppend(&text, separator, conditions::Print(clause));
      separator = ", ";
    }
  }
  return text;
}

}  // namespace metagate
