#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "metagate/conditions/condition.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"

namespace metagate::conditions {
namespace {

constexpr size_t kMaxConditionBytes = 4096;

constexpr Test::Kind kComparisons[] = {Test::kAbove, Test::kBelow, Test::kAtLeast, Test::kAtMost,
                                       Test::kMultipleOf};

bool FollowsIs(const Phrase& phrase) {
  return phrase.grammar == Phrase::kAdjective || phrase.grammar == Phrase::kNoun;
}

// The sources of which a trait can be true.
bool Suits(Trait trait, Source::Kind source) {
  if (trait >= Trait::kInplace && trait <= Trait::kLastUnderCheck) return source == Source::kCall;
  return source != Source::kCall && source != Source::kOverload;
}

class ConditionParser {
 public:
  explicit ConditionParser(absl::string_view text) : text_(text) {}

  absl::StatusOr<Condition> Parse() {
    if (text_.size() > kMaxConditionBytes) {
      return Error(absl::StrCat("a condition is limited to ", kMaxConditionBytes, " bytes"));
    }
    if (Rest().empty()) return Condition();
    Condition::Alternatives alternatives(1);
    while (true) {
      METAGATE_ASSIGN_OR_RETURN(Clause clause, ParseClause());
      alternatives.back().push_back(std::move(clause));
      if (Rest().empty()) return Condition(std::move(alternatives));
      if (Eat("; or")) {
        alternatives.emplace_back();
      } else if (Peek(", or") || Peek("or") || Peek(";")) {
        return Error(R"(alternatives are parted by "; or")");
      } else if (!Eat(", and") && !Eat(",") && !Eat("and")) {
        return Error(absl::StrCat(R"(expected "," or "; or" before )", Excerpt(Rest())));
      }
    }
  }

 private:
  absl::string_view Rest() {
    while (const size_t size = SpaceAtStart(text_.substr(at_))) at_ += size;
    return text_.substr(at_);
  }

  absl::Status Error(absl::string_view cause) {
    Rest();
    return BadInput(ColumnAt(text_, at_), ": ", cause);
  }

  // Takes these words, in any letter case and with any spaces around them and their punctuation.
  bool Eat(absl::string_view words) {
    const size_t start = at_;
    for (size_t i = 0; i < words.size();) {
      const auto in_word = [](char c) { return IsNameCharacter(c) || c == '-'; };
      size_t end = i + 1;
      while (in_word(words[i]) && end < words.size() && in_word(words[end])) ++end;
      const absl::string_view word = words.substr(i, end - i);
      i = end;
      if (word == " ") continue;
      const absl::string_view rest = Rest();
      if (!absl::StartsWithIgnoreCase(rest, word) ||
          (in_word(word[0]) && rest.size() > word.size() && in_word(rest[word.size()]))) {
        at_ = start;
        return false;
      }
      at_ += word.size();
    }
    return true;
  }

  bool Peek(absl::string_view words) {
    const size_t start = at_;
    const bool found = Eat(words);
    at_ = start;
    return found;
  }

  // The text up to the next space or separator outside quotes and brackets.
  absl::string_view NextValue() {
    const absl::string_view rest = Rest();
    size_t end = 0;
    char quote = 0;
    for (int depth = 0; end < rest.size(); ++end) {
      const char c = rest[end];
      if (quote != 0) {
        if (c == quote) quote = 0;
        if (c == '\\') ++end;
      } else if (c == '"' || c == '\'') {
        quote = c;
      } else if (c == '[' || c == ']') {
        depth += c == '[' ? 1 : -1;
      } else if (depth <= 0 && (SpaceAtStart(rest.substr(end)) > 0 || c == ',' || c == ';')) {
        break;
      }
    }
    return rest.substr(0, end);
  }

  std::optional<int> EatInteger() {
    const absl::string_view rest = Rest();
    const size_t size = std::min(rest.find_first_not_of("-0123456789"), rest.size());
    int value = 0;
    if (!absl::SimpleAtoi(rest.substr(0, size), &value)) return std::nullopt;
    at_ += size;
    return value;
  }

  absl::StatusOr<int> ParseIndex() {
    const std::optional<int> index = EatInteger();
    if (!index || !Eat("]")) return Error("expected an index and \"]\"");
    return *index;
  }

  absl::StatusOr<ArgumentName> ParseName() {
    const absl::string_view rest = Rest();
    const absl::string_view name =
        rest.substr(0, std::ranges::find_if_not(rest, IsNameCharacter) - rest.begin());
    if (name.empty() || absl::ascii_isdigit(name[0])) {
      return Error(R"(expected the name of an argument, "an operand" or "the call")");
    }
    at_ += name.size();
    if (absl::EqualsIgnoreCase(name, "argument") && !absl::StartsWith(Rest(), "-")) {
      if (const std::optional<int> position = EatInteger()) {
        return ArgumentName{.position = *position};
      }
    }
    return ArgumentName{.name = Symbol(name)};
  }

  // Takes "a NOUN", "no NOUN" or "every NOUN".
  bool EatQuantified(absl::string_view noun, Topic& topic) {
    constexpr std::pair<absl::string_view, Topic::Quantifier> kQuantifiers[] = {
        {"a", Topic::kSome}, {"an", Topic::kSome},     {"some", Topic::kSome},
        {"no", Topic::kNo},  {"every", Topic::kEvery}, {"each", Topic::kEvery}};
    for (const auto& [word, quantifier] : kQuantifiers) {
      if (Eat(absl::StrCat(word, " ", noun))) {
        topic.quantifier = quantifier;
        return true;
      }
    }
    return false;
  }

  absl::Status ParseSource(Topic& topic, bool pairs) {
    Source& source = topic.source;
    if (topic.part == Topic::kWhole ? EatQuantified("operand", topic)
                                    : topic.part == Topic::kEachSize && Eat("an operand")) {
      source.kind = Source::kEachOperand;
      return absl::OkStatus();
    }
    std::vector<std::string> known;
    for (const Source::Kind kind :
         {Source::kCall, Source::kOverload, Source::kTarget, Source::kOperands,
          Source::kCommonDtype, Source::kBroadcastShape}) {
      known.emplace_back(Words(kind));
      if (Eat(Words(kind))) {
        source.kind = kind;
        return absl::OkStatus();
      }
    }
    if (Peek("the") && !Peek("the is") && !Peek("the has")) {
      return Error(UnknownName("topic", Rest().substr(0, Rest().find(' ', 4)), known));
    }
    METAGATE_ASSIGN_OR_RETURN(source.first, ParseName());
    if (pairs && topic.part == Topic::kWhole && Eat("and")) {
      source.kind = Source::kPair;
      METAGATE_ASSIGN_OR_RETURN(source.second, ParseName());
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Topic> ParseTopic(bool pairs = true) {
    Topic topic;
    if (EatQuantified("element of", topic)) {
      topic.part = Topic::kEachElement;
    } else if (EatQuantified("size of", topic)) {
      topic.part = Topic::kEachSize;
    }
    METAGATE_RETURN_IF_ERROR(ParseSource(topic, pairs));
    if (topic.part != Topic::kWhole || topic.source.kind != Source::kArgument) return topic;
    if (Eat(".numel()")) {
      topic.part = Topic::kNumel;
    } else if (const bool size = Eat(".shape["); size || Eat("[")) {
      topic.part = size ? Topic::kSize : Topic::kElement;
      METAGATE_ASSIGN_OR_RETURN(topic.index, ParseIndex());
    }
    return topic;
  }

  // Takes a phrase that has its own verb, such as "has no offset".
  bool EatPredicate(Clause& clause, std::vector<std::string>& known) {
    const Source::Kind source = clause.topic.source.kind;
    const bool plural = source == Source::kOperands || source == Source::kPair;
    for (const Phrase& phrase : Phrases()) {
      if (phrase.opposite.empty() || plural != (phrase.grammar == Phrase::kPlural) ||
          !Suits(phrase.trait, source)) {
        continue;
      }
      for (const bool negated : {false, true}) {
        known.emplace_back(negated ? phrase.opposite : phrase.words);
        if (!Eat(known.back())) continue;
        clause.negated = negated;
        clause.options = {{TraitTest(phrase.trait)}};
        return true;
      }
    }
    return false;
  }

  bool EatVerb(Clause& clause) {
    const Source::Kind source = clause.topic.source.kind;
    if (source == Source::kOperands || source == Source::kPair) return false;
    if (Eat("is")) {
      clause.negated = Eat("not");
      return true;
    }
    if (clause.topic.part != Topic::kWhole) return false;
    for (const auto& [noun, part] :
         {std::pair("rank", Topic::kRank), std::pair("length", Topic::kLength)}) {
      clause.negated = Eat(absl::StrCat("does not have ", noun));
      if (clause.negated || Eat(absl::StrCat("has ", noun))) {
        clause.topic.part = part;
        return true;
      }
    }
    return false;
  }

  // Takes "a multiple of k": a comparison with another number of the case.
  bool EatRelation(Clause& clause) {
    const std::optional<Quantity> own = QuantityOf(clause.topic);
    const size_t start = at_;
    for (const Phrase& phrase : Phrases()) {
      if (!own || phrase.grammar != Phrase::kRelational || !Eat(phrase.words)) continue;
      const absl::StatusOr<Value> value = ParseValue(NextValue());
      const absl::StatusOr<Topic> other = ParseTopic(/*pairs=*/false);
      if ((value.ok() && IsScalar(*value)) || !other.ok() || !QuantityOf(*other)) break;
      clause.topic = {{Source::kRelation, clause.topic.source.first, other->source.first, *own,
                       *QuantityOf(*other)}};
      clause.options = {{TraitTest(phrase.trait)}};
      return true;
    }
    at_ = start;
    return false;
  }

  absl::StatusOr<Clause> ParseClause() {
    Clause clause;
    METAGATE_ASSIGN_OR_RETURN(clause.topic, ParseTopic());
    std::vector<std::string> known;
    if (EatPredicate(clause, known)) return clause;
    if (!EatVerb(clause)) {
      const absl::string_view words = Rest().substr(0, Rest().find_first_of(",;"));
      if (words.empty()) return Error(R"(expected "is", "has" or another verb)");
      return Error(UnknownName("phrase", words, known));
    }
    if (EatRelation(clause)) return clause;
    std::vector<Test> shared;
    do {
      const bool article = (Peek("a") || Peek("an")) && !Peek(Words(Test::kMultipleOf));
      METAGATE_ASSIGN_OR_RETURN(std::vector<Test> tests, ParseOption(clause.topic.source.kind));
      if (!article && tests.size() == 1) tests.insert(tests.begin(), shared.begin(), shared.end());
      shared.assign(tests.begin(), tests.end() - 1);
      clause.options.push_back(std::move(tests));
    } while (EatOr());
    return clause;
  }

  // Takes an "or" between options, but not one that a whole clause follows.
  bool EatOr() {
    const size_t start = at_;
    if (!Eat("or")) return false;
    const size_t after = at_;
    const absl::StatusOr<Topic> topic = ParseTopic();
    const bool clause_follows =
        topic.ok() && topic->source.kind != Source::kPair && (Peek("is") || Peek("has"));
    at_ = clause_follows ? start : after;
    return !clause_follows;
  }

  absl::StatusOr<std::vector<Test>> ParseOption(Source::Kind source) {
    std::vector<Test> tests;
    do {
      // In "a 0-dim complex tensor" the noun adds nothing.
      if (!tests.empty() && Eat("tensor")) break;
      std::optional<Test> test = EatAdjectiveOrNoun(source);
      if (!test && tests.empty() && !Peek(Words(Test::kMultipleOf)) && (Eat("a") || Eat("an"))) {
        test = EatAdjectiveOrNoun(source);
      }
      if (!test) {
        METAGATE_ASSIGN_OR_RETURN(test, ParseComparison(source));
      }
      tests.push_back(*std::move(test));
    } while (!NextValue().empty() && !Peek("or") && !Peek("and"));
    return tests;
  }

  std::optional<Test> EatAdjectiveOrNoun(Source::Kind source) {
    for (const Phrase& phrase : Phrases()) {
      if (FollowsIs(phrase) && Suits(phrase.trait, source) && Eat(phrase.words)) {
        return TraitTest(phrase.trait);
      }
    }
    return std::nullopt;
  }

  absl::StatusOr<Test> ParseComparison(Source::Kind source) {
    if (source == Source::kCall) return UnknownWord(source);
    const auto* const comparison =
        std::ranges::find_if(kComparisons, [&](Test::Kind kind) { return Eat(Words(kind)); });
    const Test::Kind kind = comparison == std::end(kComparisons) ? Test::kEquals : *comparison;
    const bool named_dtype = kind == Test::kEquals && Eat("of dtype");
    const absl::string_view word = NextValue();
    if (word.empty()) return Error("expected a property, a dtype or a value");
    absl::StatusOr<Value> value = ParseValue(word);
    if (!value.ok()) {
      if (absl::ascii_isalpha(word[0])) return UnknownWord(source);
      return Error(absl::StrCat(Excerpt(word), " is not a value"));
    }
    Test test{.kind = kind, .text = ToString(*value)};
    if (const auto* integer = value->As<int64_t>()) test.number = static_cast<double>(*integer);
    if (const auto* real = value->As<double>(); real != nullptr && !std::isnan(*real)) {
      test.number = *real;
    }
    if (kind != Test::kEquals && !test.number) return Error("expected a number");
    if (value->As<Tensor>() != nullptr) {
      return Error(R"(a condition describes a tensor in words, as in "a ranked f32")");
    }
    if (value->As<None>() != nullptr) test = TraitTest(Trait::kNone);
    if (const auto* dtype = value->As<Dtype>()) {
      if (!IsStandard(*dtype) && !named_dtype && !LooksLikeDtype(Name(*dtype))) {
        return UnknownWord(source);
      }
      test = DtypeTest(*dtype);
    } else if (named_dtype) {
      return Error("expected a dtype");
    }
    at_ += word.size();
    return test;
  }

  absl::Status UnknownWord(Source::Kind source) {
    std::vector<std::string> known;
    for (const Phrase& phrase : Phrases()) {
      if (FollowsIs(phrase) && Suits(phrase.trait, source)) known.emplace_back(phrase.words);
    }
    if (source != Source::kCall) {
      for (const Dtype dtype : kStandardDtypes) known.emplace_back(Name(dtype));
    }
    return Error(UnknownName("word", NextValue(), known));
  }

  absl::string_view text_;
  size_t at_ = 0;
};

}  // namespace
}  // namespace metagate::conditions

namespace metagate {

absl::StatusOr<Condition> Condition::Parse(absl::string_view text) {
  return conditions::ConditionParser(text).Parse();
}

}  // namespace metagate
