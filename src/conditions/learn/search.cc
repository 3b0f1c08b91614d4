#include "metagate/conditions/learn/search.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

namespace metagate::conditions {
namespace {

constexpr size_t kMaxClauses = 6;
constexpr int kMaxRuleCost = 80;
constexpr size_t kMaxRules = 6;
constexpr int kMaxTotalCost = 230;
constexpr size_t kMaxBoundClauses = 4;
constexpr size_t kBeamWidth = 8;

// The evidence, in bits, that a clause needs for each unit of its cost if it is optional.
constexpr double kBitsPerCost = 2;
// What a clause about any operand is worth over one that names it: faults tend to be symmetric.
constexpr double kSymmetryBits = 12;

// A rule in the making, and the cases that it still holds for.
struct Candidate {
  Rule rule;
  CaseSet failing;
  CaseSet passing;
};

// One more clause for a candidate. A higher score is better.
struct Step {
  double score;
  const Candidate* candidate;
  const Literal* literal;
};

std::vector<Candidate> BestCandidates(std::vector<Step>& steps) {
  std::ranges::stable_sort(steps, std::greater(), &Step::score);
  std::vector<Candidate> candidates;
  for (size_t i = 0; i < steps.size() && candidates.size() < kBeamWidth; ++i) {
    // An equal score is nearly always the same clauses in another order.
    if (i > 0 && steps[i].score == steps[i - 1].score) continue;
    const auto& [score, candidate, literal] = steps[i];
    candidates.push_back({candidate->rule.With(literal), candidate->failing & literal->holds,
                          candidate->passing & literal->holds});
  }
  return candidates;
}

// The rule that holds for no passing case, and for the most failing ones for its cost. `score`
// ranks unfinished rules by the failing and passing cases that they hold for.
std::optional<Rule> BeamSearch(absl::Span<const Literal* const> literals, const CaseSet& failing,
                               const CaseSet& passing, int max_cost,
                               absl::FunctionRef<double(double in, double out, int cost)> score) {
  std::optional<Rule> best;
  double best_weight = 0;
  std::vector<Candidate> candidates = {{Rule(), failing, passing}};
  for (size_t depth = 0; depth < kMaxClauses; ++depth) {
    std::vector<Step> steps;
    for (const Candidate& candidate : candidates) {
      const int64_t before = candidate.passing.Count();
      for (const Literal* literal : literals) {
        const int cost = candidate.rule.cost + literal->cost;
        if (cost > max_cost) continue;
        const double in = candidate.failing.CountCommon(literal->holds);
        if (in / cost <= best_weight) continue;
        const int64_t out = candidate.passing.CountCommon(literal->holds);
        if (out == 0) {
          best = candidate.rule.With(literal);
          best_weight = in / cost;
        } else if (out < before) {
          steps.push_back({score(in, out, cost), &candidate, literal});
        }
      }
    }
    candidates = BestCandidates(steps);
  }
  return best;
}

// The bits that it takes to say which of the cases are the failing ones.
double BitsToTellApart(int64_t failing, int64_t passing) {
  if (failing == 0 || passing == 0) return 0;
  const auto all = static_cast<double>(failing + passing);
  return failing * std::log2(all / failing) + passing * std::log2(all / passing);
}

}  // namespace

RuleSearch::RuleSearch(const FactTable& table, const std::vector<Literal>& literals,
                       const CaseSet& failing)
    : table_(table) {
  for (const Literal& literal : literals) {
    if (failing.CountCommon(literal.holds) > 0) literals_.push_back(&literal);
  }
}

CaseSet RuleSearch::Holds(absl::Span<const Rule> rules) const {
  CaseSet any;
  for (const Rule& rule : rules) {
    CaseSet all = CaseSet::FirstOf(table_.size());
    for (const Literal* literal : rule.literals) all &= literal->holds;
    any |= all;
  }
  return any;
}

std::vector<Rule> RuleSearch::Separate(const CaseSet& failing, const CaseSet& passing) {
  std::vector<Rule> rules;
  for (CaseSet left = failing; left.Count() > 0; left -= Holds({rules.back()})) {
    std::optional<Rule> rule = Cheapest(left, passing, kMaxRuleCost);
    if (!rule) rule = Widest(left, passing);
    if (!rule) return {};
    // The first rules are the widest, so a narrow one means that there will be too many.
    const auto rules_left = static_cast<int64_t>(2 * kMaxRules - rules.size());
    if (left.CountCommon(Holds({*rule})) * rules_left < left.Count()) return {};
    rules.push_back(*std::move(rule));
  }
  // Later rules may have made an earlier one needless.
  for (size_t i = rules.size(); i-- > 0;) {
    std::vector<Rule> others = rules;
    others.erase(others.begin() + i);
    if (failing.IsIn(Holds(others))) rules = std::move(others);
  }
  int cost = 0;
  for (const Rule& rule : rules) cost += rule.cost;
  if (rules.size() > kMaxRules || cost > kMaxTotalCost) return {};
  return rules;
}

Rule RuleSearch::Narrow(Rule rule, const CaseSet& failing, const CaseSet& passing) {
  if (failing.Count() == 0 || passing.Count() == 0) return rule;
  // A rule that is often wrong is worth any cure.
  const bool misleads = passing.Count() >= std::min(failing.Count(), 8 + failing.Count() / 8);
  const double affordable =
      misleads ? kMaxRuleCost : BitsToTellApart(failing.Count(), passing.Count()) / kBitsPerCost;
  const std::optional<Rule> exact = Cheapest(
      failing, passing, static_cast<int>(std::min<double>(affordable, kMaxRuleCost - rule.cost)));
  if (!exact) return Bound(std::move(rule), failing, passing);
  for (const Literal* literal : exact->literals) rule = rule.With(literal);
  return rule;
}

Rule RuleSearch::Bound(Rule rule, const CaseSet& failing, const CaseSet& passing) const {
  CaseSet inside = passing;
  while (rule.literals.size() < kMaxBoundClauses) {
    const Literal* best = nullptr;
    double best_worth = 0;
    for (const Literal* literal : literals_) {
      if (!literal->broad || !failing.IsIn(literal->holds)) continue;
      const int64_t left = inside.CountCommon(literal->holds);
      if (left >= inside.Count() - inside.Count() / 10) continue;
      const double bits =
          BitsToTellApart(failing.Count(), inside.Count()) - BitsToTellApart(failing.Count(), left);
      // Any first clause says more than none.
      if (!rule.literals.empty() && bits < kBitsPerCost * literal->cost) continue;
      const bool symmetric = literal->clause.topic.source.kind == Source::kEachOperand;
      const double worth = bits + (symmetric ? kSymmetryBits : 0) - literal->cost / 4.0;
      if (best == nullptr || worth > best_worth) {
        best = literal;
        best_worth = worth;
      }
    }
    if (best == nullptr) break;
    rule = rule.With(best);
    inside &= best->holds;
  }
  return rule;
}

std::vector<const Literal*> RuleSearch::LiteralsFor(const CaseSet& failing) {
  std::vector<const Literal*> literals = literals_;
  for (Literal& listing : table_.Listings(failing.Members())) {
    auto known = std::ranges::find(listings_, listing.clause, &Literal::clause);
    if (known == listings_.end()) listing.holds = table_.Evaluate(listing.clause);
    literals.push_back(known != listings_.end() ? &*known
                                                : &listings_.emplace_back(std::move(listing)));
  }
  return literals;
}

// The cheapest rule that holds for all of `failing` and none of `passing`.
std::optional<Rule> RuleSearch::Cheapest(const CaseSet& failing, const CaseSet& passing,
                                         int max_cost) {
  if (passing.Count() == 0) return Rule();
  std::vector<const Literal*> literals = LiteralsFor(failing);
  std::erase_if(literals, [&](const Literal* literal) { return !failing.IsIn(literal->holds); });
  CaseSet inseparable = passing;
  for (const Literal* literal : literals) inseparable &= literal->holds;
  if (inseparable.Count() > 0) return std::nullopt;

  return BeamSearch(literals, failing, passing, max_cost,
                    [](double /*in*/, double out, int cost) { return -cost - 4 * std::log2(out); });
}

// A rule that holds for much of `failing`. Candidates grow by the information that a clause gains.
std::optional<Rule> RuleSearch::Widest(const CaseSet& failing, const CaseSet& passing) {
  const auto purity = [](double in, double out) { return std::log2(in / (in + out)); };
  const double base = purity(failing.Count(), passing.Count());
  const std::optional<Rule> best = BeamSearch(
      LiteralsFor(failing), failing, passing, kMaxRuleCost, [&](double in, double out, int cost) {
        return in * (purity(in, out) - base) / std::sqrt(cost);
      });
  if (!best) return std::nullopt;
  return Cheapest(failing & Holds({*best}), passing, best->cost - 1).value_or(*best);
}

}  // namespace metagate::conditions
