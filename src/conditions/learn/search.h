#ifndef METAGATE_CONDITIONS_LEARN_SEARCH_H_
#define METAGATE_CONDITIONS_LEARN_SEARCH_H_

#include <deque>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "metagate/conditions/learn/fact_table.h"
#include "metagate/core/case_set.h"

// Finds rules: a few clauses that together hold for failing cases and not for passing ones.
namespace metagate::conditions {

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
  RuleSearch(const FactTable& table, const std::vector<Literal>& literals, const CaseSet& failing);

  // The cases for which one of the rules holds.
  CaseSet Holds(absl::Span<const Rule> rules) const;

  // A few rules that between them hold for all of `failing` and none of `passing`; or no rule.
  std::vector<Rule> Separate(const CaseSet& failing, const CaseSet& passing);

  // Adds clauses that hold for all of `failing` and shut out `passing`, or failing that much of it.
  // A clause is added only where chance would hardly explain that it does.
  Rule Narrow(Rule rule, const CaseSet& failing, const CaseSet& passing);

  // The same with broad clauses alone, for cases that no short rule separates.
  Rule Bound(Rule rule, const CaseSet& failing, const CaseSet& passing) const;

 private:
  std::vector<const Literal*> LiteralsFor(const CaseSet& failing);
  std::optional<Rule> Cheapest(const CaseSet& failing, const CaseSet& passing, int max_cost);
  std::optional<Rule> Widest(const CaseSet& failing, const CaseSet& passing);

  const FactTable& table_;
  std::vector<const Literal*> literals_;
  std::deque<Literal> listings_;
};

}  // namespace metagate::conditions

#endif  // METAGATE_CONDITIONS_LEARN_SEARCH_H_
