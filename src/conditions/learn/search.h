#ifndef METAGATE_CONDITIONS_LEARN_SEARCH_H_
#define METAGATE_CONDITIONS_LEARN_SEARCH_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "metagate/core/case_set.h"
#include "metagate/conditions/learn/fact_table.h"

// Finds rules: a few clauses that together hold for failing cases and not for passing ones.
namespace metagate::conditions {

// A set of cases that keeps only its non-zero words, so work shrinks as a rule narrows it.
class Sparse {
 public:
  Sparse(const CaseSet& set, size_t size) {
    for (size_t start = 0; start < size; start += 64) {
      uint64_t bits = 0;
      for (size_t i = start; i < std::min(start + 64, size); ++i) {
        bits |= static_cast<uint64_t>(set.Contains(i)) << (i - start);
      }
      Append(start / 64, bits);
    }
  }

  int64_t count() const { return count_; }

  int64_t CountIn(const Bits& other) const {
    int64_t count = 0;
    for (const auto& [index, bits] : words_) count += std::popcount(bits & other[index]);
    return count;
  }

  bool IsIn(const Bits& other) const {
    return std::ranges::all_of(words_,
                               [&](const auto& w) { return (w.second & ~other[w.first]) == 0; });
  }

  Sparse In(const Bits& other) const { return Masked(other, 0); }
  Sparse NotIn(const Bits& other) const { return Masked(other, ~uint64_t{0}); }

  std::vector<uint32_t> Members() const {
    std::vector<uint32_t> members;
    for (auto [index, bits] : words_) {
      for (; bits != 0; bits &= bits - 1) members.push_back(index * 64 + std::countr_zero(bits));
    }
    return members;
  }

 private:
  Sparse() = default;

  void Append(size_t index, uint64_t bits) {
    if (bits != 0) words_.emplace_back(index, bits);
    count_ += std::popcount(bits);
  }

  Sparse Masked(const Bits& other, uint64_t flip) const {
    Sparse result;
    for (const auto& [index, bits] : words_) result.Append(index, bits & (other[index] ^ flip));
    return result;
  }

  std::vector<std::pair<size_t, uint64_t>> words_;
  int64_t count_ = 0;
};

struct Rule {
  std::vector<const Literal*> literals;
  int cost = 0;

  Rule With(const Literal* literal) const {
    Rule rule = *this;
    rule.literals.push_back(literal);
    rule.cost += literal->cost;
    return rule;
  }
};

// Its rules refer to it and to `literals`.
class RuleSearch {
 public:
  RuleSearch(const FactTable& table, const std::vector<Literal>& literals, const Sparse& failing);

  // The cases for which one of the rules holds.
  Bits Holds(absl::Span<const Rule> rules) const;

  // A few rules that between them hold for all of `failing` and none of `passing`; or no rule.
  std::vector<Rule> Separate(const Sparse& failing, const Sparse& passing);

  // Adds clauses that hold for all of `failing` and shut out `passing`, or failing that much of it.
  // A clause is added only where chance would hardly explain that it does.
  Rule Narrow(Rule rule, const Sparse& failing, const Sparse& passing);

  // The same with broad clauses alone, for cases that no short rule separates.
  Rule Bound(Rule rule, const Sparse& failing, const Sparse& passing) const;

 private:
  std::vector<const Literal*> LiteralsFor(const Sparse& failing);
  std::optional<Rule> Cheapest(const Sparse& failing, const Sparse& passing, int max_cost);
  std::optional<Rule> Widest(const Sparse& failing, const Sparse& passing);
  bool Replace(std::vector<Rule>& rules, size_t i, size_t j, const Sparse& failing,
               const Sparse& passing);

  const FactTable& table_;
  std::vector<const Literal*> literals_;
  std::deque<Literal> listings_;
};

}  // namespace metagate::conditions

#endif  // METAGATE_CONDITIONS_LEARN_SEARCH_H_
