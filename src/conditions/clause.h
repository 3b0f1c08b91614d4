#ifndef METAGATE_CONDITIONS_CLAUSE_H_
#define METAGATE_CONDITIONS_CLAUSE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "metagate/conditions/facts.h"

// The parts of a condition, and the words for them that the parser and the printer share.
namespace metagate::conditions {

// A number of a case: an argument, or one of its elements or sizes.
struct Quantity {
  enum Part : uint8_t { kWhole, kElement, kSize, kNumel };

  Part part = kWhole;
  int index = 0;  // For kElement and kSize; from the end if negative.

  friend bool operator==(const Quantity&, const Quantity&) = default;
};

// Where in a case a clause looks.
struct Source {
  enum Kind : uint8_t {
    kCall,
    kOverload,
    kArgument,
    kTarget,
    kEachOperand,
    kPair,
    kOperands,
    kCommonDtype,
    kBroadcastShape,
    kRelation  // How one number stands to another.
  };

  Kind kind = kArgument;
  ArgumentName first;   // For kArgument, kPair and kRelation.
  ArgumentName second;  // For kPair and kRelation.
  Quantity of_first;    // These two are for kRelation.
  Quantity of_second;

  friend bool operator==(const Source&, const Source&) = default;
};

// What a clause is about: a source, or a part or measure of it.
struct Topic {
  enum Part : uint8_t {
    kWhole,
    kElement,      // dims[0]
    kEachElement,  // an element of dims
    kSize,         // x.shape[-1]
    kEachSize,     // a size of x
    kNumel,        // x.numel()
    kRank,         // x has rank
    kLength,       // dims has length
  };
  enum Quantifier : uint8_t { kSome, kNo, kEvery };

  Source source;
  Part part = kWhole;
  int index = 0;  // For kElement and kSize; from the end if negative.
  Quantifier quantifier = kSome;

  friend bool operator==(const Topic&, const Topic&) = default;
};

struct Test {
  enum Kind : uint8_t { kTrait, kDtype, kEquals, kAbove, kBelow, kAtLeast, kAtMost, kMultipleOf };

  Kind kind = kTrait;
  Trait trait = Trait::kAnything;
  Dtype dtype = Dtype::kBool;
  std::optional<double> number;
  std::string text;  // The value or the bound, in the notation.

  friend bool operator==(const Test&, const Test&) = default;
};

Test TraitTest(Trait trait);
Test DtypeTest(Dtype dtype);
Test NumberTest(Test::Kind kind, int64_t number);

// "rhs is a 0-dim f16 or bf16" has two options, each of two tests.
struct Clause {
  Topic topic;
  bool negated = false;
  std::vector<std::vector<Test>> options;

  friend bool operator==(const Clause&, const Clause&) = default;
};

// Nothing unless the topic can be one number of an argument.
std::optional<Quantity> QuantityOf(const Topic& topic);

// Nothing if the case lacks the source. Not for kEachOperand, which is in every argument.
std::optional<Facts> FactsOf(const Source& source, const CaseFacts& facts);

// Whether something that the clause is about, within `source`, is as the clause says; for kEvery,
// whether something is not. A clause with kNo or kEvery holds where there is no such witness.
bool HasMatch(const Clause& clause, const Facts& source);

std::string PrintName(const ArgumentName& name);
std::string Print(const Clause& clause);

// The words for a trait.
struct Phrase {
  enum Grammar : uint8_t {
    kAdjective,   // Follows "is".
    kNoun,        // Follows "is", with an article.
    kPredicate,   // Has its own verb, and an opposite.
    kPlural,      // The same, for several operands.
    kRelational,  // Follows "is", and comes before another number of the case.
  };

  Trait trait;
  Grammar grammar;
  absl::string_view words;
  absl::string_view opposite;
  // Neither the trait nor its opposite is true of a value that lacks this one.
  Trait domain = Trait::kAnything;
};

// A trait's first phrase is the one that is printed.
absl::Span<const Phrase> Phrases();

// The words before the bound of a comparison; empty for other kinds.
absl::string_view Words(Test::Kind kind);

// The words for a source that names no argument; empty for the others.
absl::string_view Words(Source::Kind kind);

// Whether a word that is no standard dtype reads as a dtype all the same, as float8_e5m2 does.
bool LooksLikeDtype(absl::string_view word);

}  // namespace metagate::conditions

#endif  // METAGATE_CONDITIONS_CLAUSE_H_
