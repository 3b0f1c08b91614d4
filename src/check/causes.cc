#include "metagate/check/causes.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "metagate/check/causes_table.h"

// A rule is a few clauses that hold for some failing cases and for no passing one. The search tries
// one rule for all the failing cases, then a few rules, and then settles for a bound around them.
namespace metagate::conditions {
namespace {

constexpr size_t kMaxClauses = 6;
constexpr int kMaxRuleCost = 80;
constexpr size_t kMaxRules = 6;
constexpr int kMaxTotalCost = 230;
constexpr size_t kMaxBoundClauses = 4;
constexpr size_t kBeamWidth = 8;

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

class RuleSearch {
 public:
  RuleSearch(const FactTable& table, const std::vector<Literal>& literals, const CaseSet& failing,
             const CaseSet& passing)
      : table_(table), failing_(failing, table.size()), passing_(passing, table.size()) {
    for (const Literal& literal : literals) {
      if (failing_.CountIn(literal.holds) > 0 && !passing_.IsIn(literal.holds)) {
        literals_.push_back(&literal);
      }
    }
  }

  const Sparse& failing() const { return failing_; }
  const Sparse& passing() const { return passing_; }

  Bits Holds(absl::Span<const Rule> rules) const {
    Bits any((table_.size() + 63) / 64);
    for (const Rule& rule : rules) {
      for (size_t i = 0; i < any.size(); ++i) {
        uint64_t all = ~uint64_t{0};
        for (const Literal* literal : rule.literals) all &= literal->holds[i];
        any[i] |= all;
      }
    }
    return any;
  }

  // A few rules that together hold for every failing case, or none.
  std::vector<Rule> Separate() {
    if (std::optional<Rule> rule = Cheapest(failing_)) return {*std::move(rule)};
    std::vector<Rule> rules;
    for (Sparse left = failing_; left.count() > 0; left = left.NotIn(Holds({rules.back()}))) {
      if (rules.size() == 2 * kMaxRules) return {};
      std::optional<Rule> rule = Cheapest(left);
      if (!rule) rule = Widest(left);
      if (!rule) return {};
      const int64_t taken = left.CountIn(Holds({*rule}));
      // The first rules are the widest, so a narrow one means that there will be too many.
      if (taken * static_cast<int64_t>(2 * kMaxRules - rules.size()) < left.count()) return {};
      rules.push_back(*std::move(rule));
    }
    Simplify(rules);
    int cost = 0;
    for (const Rule& rule : rules) cost += rule.cost;
    if (rules.size() > kMaxRules || cost > kMaxTotalCost) return {};
    return rules;
  }

  // Broad clauses that hold for every failing case, each of which shuts out many passing ones.
  Rule Bound() const {
    Rule rule;
    Sparse inside = passing_;
    while (rule.literals.size() < kMaxBoundClauses) {
      const Literal* best = nullptr;
      int64_t fewest = inside.count() - inside.count() / 20;
      for (const Literal* literal : literals_) {
        if (!literal->broad || !failing_.IsIn(literal->holds)) continue;
        if (const int64_t count = inside.CountIn(literal->holds); count < fewest) {
          best = literal;
          fewest = count;
        }
      }
      if (best == nullptr) break;
      rule = rule.With(best);
      inside = inside.In(best->holds);
    }
    return rule;
  }

 private:
  // A rule in the making, and the cases that it still holds for.
  struct Draft {
    Rule rule;
    Sparse wanted;
    Sparse passing;
  };

  // One more clause for a draft. A higher score is better.
  struct Step {
    double score;
    const Draft* draft;
    const Literal* literal;
  };

  static std::vector<Draft> BestDrafts(std::vector<Step>& steps) {
    std::ranges::stable_sort(steps, std::greater(), &Step::score);
    std::vector<Draft> drafts;
    for (size_t i = 0; i < steps.size() && drafts.size() < kBeamWidth; ++i) {
      // An equal score is nearly always the same clauses in another order.
      if (i > 0 && steps[i].score == steps[i - 1].score) continue;
      const auto& [score, draft, literal] = steps[i];
      drafts.push_back({draft->rule.With(literal), draft->wanted.In(literal->holds),
                        draft->passing.In(literal->holds)});
    }
    return drafts;
  }

  std::vector<const Literal*> LiteralsFor(const Sparse& wanted) {
    std::vector<const Literal*> literals = literals_;
    for (Literal& listing : table_.Listings(wanted.Members())) {
      auto known = std::ranges::find(listings_, listing.clause, &Literal::clause);
      literals.push_back(known != listings_.end() ? &*known
                                                  : &listings_.emplace_back(std::move(listing)));
    }
    return literals;
  }

  // The cheapest rule that holds for all of `wanted`.
  std::optional<Rule> Cheapest(const Sparse& wanted, int max_cost = kMaxRuleCost) {
    if (passing_.count() == 0) return Rule();
    std::vector<const Literal*> literals = LiteralsFor(wanted);
    std::erase_if(literals, [&](const Literal* literal) { return !wanted.IsIn(literal->holds); });
    Sparse inseparable = passing_;
    for (const Literal* literal : literals) inseparable = inseparable.In(literal->holds);
    if (inseparable.count() > 0) return std::nullopt;

    std::optional<Rule> best;
    std::vector<Draft> drafts = {{Rule(), wanted, passing_}};
    for (size_t depth = 0; depth < kMaxClauses; ++depth) {
      std::vector<Step> steps;
      for (const Draft& draft : drafts) {
        for (const Literal* literal : literals) {
          const int cost = draft.rule.cost + literal->cost;
          if (cost > max_cost) continue;
          const int64_t left = draft.passing.CountIn(literal->holds);
          if (left == 0) {
            best = draft.rule.With(literal);
            max_cost = cost - 1;
          } else if (left < draft.passing.count()) {
            steps.push_back({-cost - 4 * std::log2(left), &draft, literal});
          }
        }
      }
      drafts = BestDrafts(steps);
    }
    return best;
  }

  // A rule that holds for much of `wanted`. Drafts grow by the information that a clause gains.
  std::optional<Rule> Widest(const Sparse& wanted) {
    const auto purity = [](double in, double out) { return std::log2(in / (in + out)); };
    const double base = purity(wanted.count(), passing_.count());
    const std::vector<const Literal*> literals = LiteralsFor(wanted);
    std::optional<Rule> best;
    double best_worth = 0;
    std::vector<Draft> drafts = {{Rule(), wanted, passing_}};
    for (size_t depth = 0; depth < kMaxClauses; ++depth) {
      std::vector<Step> steps;
      for (const Draft& draft : drafts) {
        for (const Literal* literal : literals) {
          const int cost = draft.rule.cost + literal->cost;
          if (cost > kMaxRuleCost) continue;
          const int64_t in = draft.wanted.CountIn(literal->holds);
          const double weight = static_cast<double>(in) / std::sqrt(cost);
          if (weight <= best_worth) continue;
          const int64_t out = draft.passing.CountIn(literal->holds);
          if (out == 0) {
            best = draft.rule.With(literal);
            best_worth = weight;
          } else if (out < draft.passing.count()) {
            steps.push_back({weight * (purity(in, out) - base), &draft, literal});
          }
        }
      }
      drafts = BestDrafts(steps);
    }
    if (!best) return std::nullopt;
    return Cheapest(wanted.In(Holds({*best})), best->cost - 1).value_or(*best);
  }

  // Replaces rules i and j, or rule i alone if they are one, with a cheaper rule or with none.
  bool Replace(std::vector<Rule>& rules, size_t i, size_t j) {
    std::vector<Rule> others = rules;
    others.erase(others.begin() + j);
    if (i != j) others.erase(others.begin() + i);
    const Sparse left = failing_.NotIn(Holds(others));
    if (left.count() > 0) {
      std::optional<Rule> rule =
          Cheapest(left, std::min(kMaxRuleCost, rules[i].cost + (i == j ? -1 : rules[j].cost)));
      if (!rule) return false;
      others.push_back(*std::move(rule));
    }
    rules = std::move(others);
    return true;
  }

  void Simplify(std::vector<Rule>& rules) {
    for (bool changed = true; changed;) {
      changed = false;
      for (size_t j = 0; j < rules.size() && !changed; ++j) {
        for (size_t i = j + 1; i-- > 0 && !changed;) changed = Replace(rules, i, j);
      }
    }
  }

  const FactTable& table_;
  const Sparse failing_;
  const Sparse passing_;
  std::vector<const Literal*> literals_;
  std::deque<Literal> listings_;
};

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
  std::vector<Clause> clauses;
  clauses.reserve(rule.literals.size());
  for (const Literal* literal : rule.literals) clauses.push_back(literal->clause);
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
        clause.topic.source.kind != Source::kArgument || clause.topic.part != Topic::kWhole) {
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
  auto impl = std::make_shared<Condition::Impl>();
  for (const Rule& rule : rules) impl->alternatives.push_back(Wording(rule, table));
  std::ranges::sort(impl->alternatives, {}, [](const auto& clauses) { return Print(clauses[0]); });
  return Condition(std::move(impl));
}

std::vector<Cause> FindCauses(RuleSearch& search, const FactTable& table) {
  std::vector<std::vector<Rule>> groups;
  for (Rule& rule : search.Separate()) {
    auto group = std::ranges::find_if(groups, [&](const auto& g) { return Mirror(g[0], rule); });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(std::move(rule));
  }
  if (groups.empty()) groups.push_back({search.Bound()});

  std::vector<Cause> causes;
  for (Sparse left = search.failing(); left.count() > 0;) {
    const auto largest = std::ranges::max_element(
        groups, {}, [&](const auto& group) { return left.CountIn(search.Holds(group)); });
    const Bits holds = search.Holds(*largest);
    Cause& cause = causes.emplace_back();
    cause.when = ToCondition(*largest, table);
    for (const uint32_t index : left.In(holds).Members()) cause.cases.Insert(index);
    cause.passing_inside = search.passing().CountIn(holds);
    left = left.NotIn(holds);
  }
  return causes;
}

}  // namespace
}  // namespace metagate::conditions

namespace metagate {

struct CauseFinder::Impl {
  explicit Impl(const Op& op) : table(op) {}

  conditions::FactTable table;
  std::mutex mutex;
  // Made by the first Find after an Add.
  std::optional<std::vector<conditions::Literal>> literals;
};

CauseFinder::CauseFinder(const Op& op) : impl_(std::make_unique<Impl>(op)) {}
CauseFinder::~CauseFinder() = default;

void CauseFinder::Add(const Case& call) {
  impl_->table.Add(call);
  impl_->literals.reset();
}

std::vector<Cause> CauseFinder::Find(const CaseSet& failing, const CaseSet& passing) const {
  if (failing.empty()) return {};
  {
    const std::lock_guard lock(impl_->mutex);
    if (!impl_->literals) impl_->literals = impl_->table.Literals();
  }
  conditions::RuleSearch search(impl_->table, *impl_->literals, failing, passing - failing);
  return conditions::FindCauses(search, impl_->table);
}

}  // namespace metagate
