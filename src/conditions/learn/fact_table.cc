#include "metagate/conditions/learn/fact_table.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "metagate/core/contains.h"

namespace metagate::conditions {
namespace {

// Relations are tried between each two of an op's first few tensors.
constexpr size_t kMaxPairedTensors = 5;

// The keys, in the order of their numbers.
std::vector<const Facts*> InOrder(const absl::flat_hash_map<Facts, uint32_t>& numbers) {
  std::vector<const Facts*> values(numbers.size());
  for (const auto& [facts, number] : numbers) values[number - 1] = &facts;
  return values;
}

// The first few sizes against the first few ints, and against each other.
void AddRelations(const Schema& schema, std::vector<Source>& sources) {
  constexpr size_t kMostTensors = 2;
  constexpr size_t kMostInts = 4;
  std::vector<ArgumentName> tensors;
  std::vector<std::pair<ArgumentName, Quantity>> ints;
  for (const Parameter& parameter : schema.parameters) {
    if (parameter.type == Parameter::kTensor && !parameter.list && tensors.size() < kMostTensors) {
      tensors.push_back({parameter.name});
    } else if (parameter.type == Parameter::kInt && ints.size() < kMostInts) {
      ints.push_back({{parameter.name}, {parameter.list ? Quantity::kElement : Quantity::kWhole}});
    }
  }
  const auto size = [](int dim) { return Quantity{Quantity::kSize, dim}; };
  for (size_t i = 0; i < ints.size(); ++i) {
    const auto& [name, quantity] = ints[i];
    for (const ArgumentName& tensor : tensors) {
      for (const Quantity own : {size(-1), size(0), size(1), size(-2), {Quantity::kNumel}}) {
        sources.push_back({Source::kRelation, tensor, name, own, quantity});
      }
    }
    for (size_t j = 0; j < i; ++j) {
      sources.push_back({Source::kRelation, ints[j].first, name, ints[j].second, quantity});
    }
  }
  if (tensors.empty()) return;
  sources.push_back({Source::kRelation, tensors[0], tensors[0], size(-2), size(-1)});
  if (tensors.size() == 1) return;
  for (const int dim : {-1, 0}) {
    sources.push_back({Source::kRelation, tensors[0], tensors[1], size(dim), size(dim)});
  }
}

}  // namespace

std::vector<Source> SourcesToLearnFrom(const Op& op) {
  std::vector<Source> sources;
  for (const Source::Kind kind :
       {Source::kCall, Source::kOverload, Source::kTarget, Source::kOperands, Source::kCommonDtype,
        Source::kBroadcastShape}) {
    if (kind != Source::kOverload || op.schemas.size() > 1) sources.push_back({kind});
  }
  for (const Schema& schema : op.schemas) {
    if (!op.ufunc) AddRelations(schema, sources);
    std::vector<Symbol> tensors;
    for (const Parameter& parameter : schema.parameters) {
      if (parameter.type == Parameter::kTensor) tensors.push_back(parameter.name);
      if (parameter.type == Parameter::kDtype && !tensors.empty()) {
        sources.push_back({Source::kPair, {tensors[0]}, {parameter.name}});
      }
    }
    // Two alone are "the operands", unless one is the out argument.
    if (tensors.size() == 2 && !schema.parameters.back().mutated) continue;
    for (size_t j = 1; j < std::min(tensors.size(), kMaxPairedTensors); ++j) {
      for (size_t i = 0; i < j; ++i) sources.push_back({Source::kPair, {tensors[i]}, {tensors[j]}});
    }
  }
  return sources;
}

void AddSourcesOf(const Condition& condition, std::vector<Source>& sources) {
  for (const std::vector<Clause>& clauses : condition.alternatives()) {
    for (const Clause& clause : clauses) sources.push_back(clause.topic.source);
  }
}

FactTable::FactTable(const Op& op, absl::Span<const Source> sources) : op_(op) {
  for (const Source& source : sources) {
    if (source.kind != Source::kEachOperand) AddColumn(source);
  }
}

void FactTable::AddColumn(const Source& source) {
  if (std::ranges::find(columns_, source, &Column::source) == columns_.end()) {
    columns_.push_back({.source = source, .cases = std::vector<uint32_t>(size_)});
  }
}

void FactTable::Add(const Case& call) {
  const CaseFacts facts(op_, call);
  for (const CaseFacts::Entry& argument : facts.arguments()) {
    if (!argument.name.name.empty()) {
      AddColumn({Source::kArgument, {argument.name.name}});
    } else if (op_.schemas.empty()) {
      AddColumn({Source::kArgument, argument.name});
    }
  }
  for (Column& column : columns_) {
    std::optional<Facts> value = FactsOf(column.source, facts);
    const auto next = static_cast<uint32_t>(column.numbers.size() + 1);
    column.cases.push_back(value ? column.numbers.try_emplace(*std::move(value), next).first->second
                                 : 0);
  }
  ++size_;
}

CaseSet FactTable::Evaluate(const Clause& clause) const {
  const bool operands = clause.topic.source.kind == Source::kEachOperand;
  const bool wanted = clause.topic.quantifier == Topic::kSome;
  std::vector<uint64_t> bits((size_ + 63) / 64);
  std::vector<uint8_t> marks;
  for (const Column& column : columns_) {
    if (operands ? column.source.kind != Source::kArgument : column.source != clause.topic.source) {
      continue;
    }
    marks.assign(column.numbers.size() + 1, 0);
    for (const auto& [facts, number] : column.numbers) {
      marks[number] = HasMatch(clause, facts) == (operands || wanted) ? 1 : 0;
    }
    if (!Contains(marks, 1)) continue;
    for (size_t start = 0; start < size_; start += 64) {
      uint64_t word = 0;
      for (size_t i = std::min(start + 64, size_); i-- > start;) {
        word = word << 1 | marks[column.cases[i]];
      }
      bits[start / 64] |= word;
    }
  }
  const CaseSet found(std::move(bits));
  return operands && !wanted ? CaseSet::FirstOf(size_) - found : found;
}

CaseSet FactTable::Where(const Condition& condition) const {
  if (condition.alternatives().empty()) return CaseSet::FirstOf(size_);
  CaseSet any;
  for (const std::vector<Clause>& clauses : condition.alternatives()) {
    CaseSet all = CaseSet::FirstOf(size_);
    for (const Clause& clause : clauses) all &= Evaluate(clause);
    any |= all;
  }
  return any;
}

std::vector<Literal> FactTable::Literals() const {
  std::vector<Literal> proposed;
  const auto propose = [&](const Source& source, absl::Span<const Facts* const> values) {
    std::ranges::move(ProposeLiterals(source, values, op_.ufunc.has_value()),
                      std::back_inserter(proposed));
  };
  std::vector<const Facts*> operands;
  for (const Column& column : columns_) {
    const std::vector<const Facts*> values = InOrder(column.numbers);
    propose(column.source, values);
    for (const Facts* value : values) {
      if (value->Has(Trait::kOperand)) operands.push_back(value);
      for (const Facts& element : value->elements) {
        if (element.Has(Trait::kOperand)) operands.push_back(&element);
      }
    }
  }
  propose({Source::kEachOperand}, operands);

  std::ranges::stable_sort(proposed, {}, &Literal::cost);
  std::vector<Literal> literals;
  absl::flat_hash_map<std::vector<uint64_t>, size_t> known;
  for (Literal& literal : proposed) {
    literal.holds = Evaluate(literal.clause);
    const int64_t count = literal.holds.Count();
    if (count == 0 || count == size_) continue;
    const auto [same, is_new] = known.try_emplace(literal.holds.words(), literals.size());
    if (is_new) {
      literals.push_back(std::move(literal));
    } else if (literal.broad) {
      literals[same->second].broad = true;
    }
  }
  return literals;
}

std::vector<Literal> FactTable::Listings(absl::Span<const size_t> cases) const {
  std::vector<Literal> literals;
  for (const Column& column : columns_) {
    const std::vector<const Facts*> values = InOrder(column.numbers);
    std::vector<bool> taken(values.size() + 1);
    std::vector<const Facts*> chosen;
    for (const size_t index : cases) {
      const uint32_t number = column.cases[index];
      if (number != 0 && !taken[number]) chosen.push_back(values[number - 1]);
      taken[number] = true;
    }
    if (taken[0]) continue;
    std::ranges::move(ProposeListings(column.source, values, chosen), std::back_inserter(literals));
  }
  return literals;
}

int FactTable::ReadingOrder(const Source& source) const {
  const auto column = std::ranges::find(columns_, source, &Column::source) - columns_.begin();
  return static_cast<int>(source.kind * (columns_.size() + 1) + column);
}

}  // namespace metagate::conditions
