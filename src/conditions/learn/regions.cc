#include "metagate/conditions/learn/regions.h"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "metagate/conditions/learn/fact_table.h"
#include "metagate/conditions/learn/search.h"
#include "metagate/core/contains.h"

namespace metagate::conditions {
namespace {

// About that of naming both operands' dtypes and whether they are 0-dim.
constexpr int kPlainRuleCost = 50;

bool IsTypeClause(const Clause& clause) {
  return std::ranges::all_of(clause.options, [](const std::vector<Test>& tests) {
    const Test& test = tests.back();
    return test.kind == Test::kDtype || (test.kind == Test::kTrait && test.trait >= Trait::kBool &&
                                         test.trait <= Trait::kComplex);
  });
}

bool IsAdjectiveClause(const Clause& clause) {
  const Test& test = clause.options[0][0];
  return clause.options.size() == 1 && test.kind == Test::kTrait && test.trait >= Trait::kZeroDim &&
         test.trait <= Trait::kDense;
}

// The rule's clauses in reading order, with "x is 0-dim, x is f16" as "x is a 0-dim f16".
std::vector<Clause> Wording(const Rule& rule, const FactTable& table) {
  std::vector<Clause> clauses = Mapped(rule.literals, &Literal::clause);
  std::ranges::sort(clauses, {}, [&](const Clause& clause) {
    return std::tuple(table.ReadingOrder(clause.topic.source), !IsTypeClause(clause),
                      Print(clause));
  });
  std::vector<Clause> merged;
  for (Clause& clause : clauses) {
    const auto noun = std::ranges::find_if(merged, [&](const Clause& other) {
      return other.topic == clause.topic && !other.negated && IsTypeClause(other);
    });
    if (noun == merged.end() || clause.negated || !IsAdjectiveClause(clause) ||
        clause.topic.source.kind == Source::kEachOperand || clause.topic.part != Topic::kWhole) {
      merged.push_back(std::move(clause));
      continue;
    }
    for (std::vector<Test>& tests : noun->options)
      tests.insert(tests.end() - 1, clause.options[0][0]);
  }
  return merged;
}

// Whether the rules say the same of different arguments, as those of a symmetric fault do.
bool Mirror(const Rule& a, const Rule& b) {
  return std::ranges::is_permutation(a.literals, b.literals, [](const auto* x, const auto* y) {
    return x->clause.negated == y->clause.negated && x->clause.options == y->clause.options;
  });
}

Condition ToCondition(absl::Span<const Rule> rules, const FactTable& table) {
  if (rules[0].literals.empty()) return Condition();
  auto alternatives = Mapped(rules, [&](const Rule& rule) { return Wording(rule, table); });
  std::ranges::sort(alternatives, {}, [](const auto& clauses) { return Print(clauses[0]); });
  return Condition(std::move(alternatives));
}

// Drops the clauses that shut out no case which the others let in, the costliest first.
void DropIdleClauses(const RuleSearch& search, const CaseSet& accepted, const CaseSet& refused,
                     Rule& rule) {
  const auto passing_inside = [&](const Rule& some) {
    const CaseSet holds = search.Holds({some});
    return accepted.CountCommon(holds) + refused.CountCommon(holds);
  };
  std::ranges::stable_sort(rule.literals, {}, &Literal::cost);
  for (size_t i = rule.literals.size(); i-- > 0;) {
    Rule shorter = rule;
    shorter.cost -= rule.literals[i]->cost;
    shorter.literals.erase(shorter.literals.begin() + i);
    if (passing_inside(shorter) == passing_inside(rule)) rule = std::move(shorter);
  }
}

// The rules of each region.
std::vector<std::vector<Rule>> FindRules(RuleSearch& search, const CaseSet& failing,
                                         const CaseSet& accepted) {
  std::vector<Rule> rules = search.Separate(failing, accepted);
  // A long rule for a few cases is most likely an accident of the sample, so they get a bound.
  std::vector<Rule> sound;
  for (const Rule& rule : rules) {
    if (rules.size() == 1 || rule.cost <= kPlainRuleCost ||
        2 * failing.CountCommon(search.Holds({rule})) >= rule.cost) {
      sound.push_back(rule);
    }
  }
  if (const CaseSet rest = failing - search.Holds(sound); rest.Count() > 0) {
    sound.push_back(search.Bound(Rule(), rest, accepted));
    if (rules.empty() || !sound.back().literals.empty()) rules = std::move(sound);
  }
  std::vector<std::vector<Rule>> groups;
  for (Rule& rule : rules) {
    auto group = std::ranges::find_if(groups, [&](const auto& g) { return Mirror(g[0], rule); });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(std::move(rule));
  }
  return groups;
}

std::vector<Region> FindCauses(const FactTable& table, const std::vector<Literal>& literals,
                               CaseSet left, const CaseSet& accepted, const CaseSet& refused) {
  RuleSearch search(table, literals, left);
  std::vector<std::vector<Rule>> groups = FindRules(search, left, accepted);
  std::vector<Region> regions;
  while (left.Count() > 0) {
    std::vector<Rule>& rules = *std::ranges::max_element(
        groups, {}, [&](const auto& group) { return left.CountCommon(search.Holds(group)); });
    for (Rule& rule : rules) {
      const CaseSet holds = search.Holds({rule});
      rule = search.Narrow(rule, left & holds, refused & holds);
      DropIdleClauses(search, accepted, refused, rule);
    }
    const CaseSet holds = search.Holds(rules);
    Region& region = regions.emplace_back();
    region.when = ToCondition(rules, table);
    region.cases = left & holds;
    region.passing_inside = accepted.CountCommon(holds) + refused.CountCommon(holds);
    left -= holds;
  }
  return regions;
}

}  // namespace
}  // namespace metagate::conditions

namespace metagate {

const std::vector<conditions::Literal>& RegionFinder::Literals() const {
  if (!literals_) literals_ = table_.Literals();
  return *literals_;
}

std::vector<Region> RegionFinder::Find(const CaseSet& failing, const CaseSet& passing,
                                       const CaseSet& refused) const {
  if (failing.empty()) return {};
  return conditions::FindCauses(table_, Literals(), failing, passing - failing - refused,
                                (passing - failing) & refused);
}

Condition RegionFinder::Bound(const CaseSet& failing, const CaseSet& passing) const {
  const conditions::RuleSearch search(table_, Literals(), failing);
  return conditions::ToCondition({search.Bound({}, failing, passing)}, table_);
}

}  // namespace metagate
