#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "metagate/gate/explain/candidates.h"

namespace metagate::rules {
namespace {

// A number of the arguments, with its value in each sample.
struct Term {
  std::string words;
  std::vector<int64_t> values;
};

// Those that every sample has, and that vary.
std::vector<Term> TermsOf(const Schema& schema, absl::Span<const Sample* const> samples) {
  constexpr int64_t kLargest = int64_t{1} << 30;  // So that no product overflows.
  std::vector<Term> terms;
  const auto add = [&](std::string words, auto number) {
    Term term{std::move(words)};
    for (const Sample* sample : samples) {
      const std::optional<int64_t> value = number(*sample);
      if (!value || *value > kLargest || *value < -kLargest) return;
      term.values.push_back(*value);
    }
    if (std::ranges::min(term.values) < std::ranges::max(term.values))
      terms.push_back(std::move(term));
  };
  using Number = std::optional<int64_t>;
  for (const Parameter& parameter : schema.parameters) {
    const Symbol name = parameter.name;
    for (const int dim : {0, 1, 2, 3, 4, -1, -2, -3}) {
      add(absl::StrCat(TensorName(parameter), ".size(", dim, ")"),
          [&](const Sample& sample) -> Number {
            const Tensor* tensor = sample.TensorOf(name);
            if (tensor == nullptr || dim >= tensor->rank() || dim < -tensor->rank())
              return std::nullopt;
            return tensor->sizes[(dim + tensor->rank()) % tensor->rank()];
          });
    }
    add(TensorName(parameter) + ".numel()", [&](const Sample& sample) {
      return sample.TensorOf(name) ? Number(Elements(*sample.TensorOf(name))) : std::nullopt;
    });
    add(parameter.list ? absl::StrCat("len(", name.view(), ")") : name.str(),
        [&](const Sample& sample) -> Number {
          const Value* value = sample.Argument(name);
          if (value->As<List>() != nullptr) return std::ssize(*value->As<List>());
          return value->As<int64_t>() != nullptr && !parameter.list ? Number(*value->As<int64_t>())
                                                                    : std::nullopt;
        });
  }
  return terms;
}

std::string Plus(int64_t number) {
  return number == 0 ? "" : absl::StrCat(number < 0 ? " - " : " + ", std::abs(number));
}

class FormulaSearch {
 public:
  explicit FormulaSearch(std::vector<int64_t> wanted) : wanted_(std::move(wanted)) {}

  std::string Linear(const Term& term) const {
    const auto [low, high] = std::ranges::minmax_element(term.values);
    const auto at = [&](auto value) { return wanted_[value - term.values.begin()]; };
    const int64_t factor = (at(high) - at(low)) / (*high - *low);
    const int64_t rest = at(low) - factor * *low;
    if (factor <= 0 || !Fits([&](size_t i) { return factor * term.values[i] + rest; })) return "";
    return absl::StrCat(factor == 1 ? "" : absl::StrCat(factor, " * "), term.words, Plus(rest));
  }

  std::string Combined(const Term& term, const Term& other) const {
    const std::vector<int64_t>& a = term.values;
    const std::vector<int64_t>& b = other.values;
    if (Fits([&](size_t i) { return a[i] * b[i]; }))
      return absl::StrCat(term.words, " * ", other.words);
    if (Fits([&](size_t i) { return a[i] + b[i]; }))
      return absl::StrCat(term.words, " + ", other.words);
    if (std::ranges::min(a) < 0 || std::ranges::min(b) <= 0) return "";
    if (Fits([&](size_t i) { return a[i] / b[i]; }))
      return absl::StrCat(term.words, " // ", other.words);
    const auto blocks = [&](size_t i) { return (a[i] + b[i] - 1) / b[i]; };
    std::string ceil = absl::StrCat("ceil(", term.words, " / ", other.words, ")");
    if (Fits(blocks)) return ceil;
    // Rounding up to another argument fits by chance wherever sizes broadcast.
    const bool pads = std::ranges::min(b) > 1 && Fits([&](size_t i) { return blocks(i) * b[i]; });
    return pads ? absl::StrCat(ceil, " * ", other.words) : "";
  }

 private:
  bool Fits(absl::FunctionRef<int64_t(size_t)> formula) const {
    for (size_t i = 0; i < wanted_.size(); ++i) {
      if (formula(i) != wanted_[i]) return false;
    }
    return true;
  }

  const std::vector<int64_t> wanted_;
};

}  // namespace

std::string FindFormula(const Schema& schema, absl::Span<const Sample* const> samples,
                        const std::function<std::optional<int64_t>(const Sample&)>& number) {
  std::vector<int64_t> wanted;
  for (const Sample* sample : samples) {
    const std::optional<int64_t> value = number(*sample);
    if (!value) return "";
    wanted.push_back(*value);
  }
  const size_t distinct = std::set(wanted.begin(), wanted.end()).size();
  if (distinct == 1) return absl::StrCat("always ", wanted[0]);
  if (distinct < 3) return "";  // Too many formulas would fit.
  const FormulaSearch search(wanted);
  const std::vector<Term> terms = TermsOf(schema, samples);
  std::vector<Term> others;
  for (const int64_t divisor : {2, 3, 4, 8, 16, 32, 64, 128, 256, 512, 1024})
    others.push_back({absl::StrCat(divisor), std::vector(samples.size(), divisor)});
  others.insert(others.end(), terms.begin(), terms.end());
  for (const Term& term : terms) {
    if (std::string words = search.Linear(term); !words.empty()) return words;
  }
  for (const Term& other : others) {
    for (const Term& term : terms) {
      if (std::string words = search.Combined(term, other); !words.empty()) return words;
    }
  }
  return "";
}

}  // namespace metagate::rules
