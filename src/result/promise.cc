#include "metagate/result/promise.h"

#include <algorithm>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/core/formula.h"

namespace metagate {
namespace {

using Bindings = std::map<std::string, int64_t>;

// The size or the int at a position of Output::formulas; kUnknown for a stride.
int64_t RealSize(const Output& predicted, const Output& real, int position) {
  const auto* said = predicted.value.As<Tensor>();
  if (const auto* number = real.value.As<int64_t>(); number != nullptr && said == nullptr)
    return *number;
  const auto* tensor = real.value.As<Tensor>();
  if (said == nullptr || tensor == nullptr || said->rank() != tensor->rank()) return kUnknown;
  return position < tensor->rank() ? tensor->sizes[position] : kUnknown;
}

// `bindable` also gets the symbols whose real size is not to be had.
Bindings Bind(const Outcome& predicted, const Outcome& real, std::vector<std::string>& bindable) {
  Bindings bindings;
  for (size_t i = 0; i < real.outputs.size(); ++i) {
    for (const auto& [position, formula] : predicted.outputs[i].formulas) {
      const size_t star = formula.find('*');
      const std::string symbol = formula.substr(star + 1);
      int64_t factor = 1;
      if (!IsFormulaSymbol(symbol) ||
          (star != std::string::npos && !absl::SimpleAtoi(formula.substr(0, star), &factor)))
        continue;
      bindable.push_back(symbol);
      const int64_t size = RealSize(predicted.outputs[i], real.outputs[i], position);
      if (size != kUnknown && factor > 0) bindings.try_emplace(symbol, size / factor);
    }
  }
  return bindings;
}

std::string BrokenRange(const remark::Range& range, const Bindings& bindings,
                        const std::vector<std::string>& bindable) {
  if (!Contains(bindable, range.symbol)) {
    return absl::StrCat("no size of an output is ", range.symbol,
                        " or a multiple of it, so the compiler cannot learn its value");
  }
  const auto bound = bindings.find(range.symbol);
  if (bound == bindings.end()) return "";
  const std::string was =
      absl::StrCat(range.symbol, " is ", bound->second, ", but was promised to be at ");
  if (range.least && bound->second < *range.least) return absl::StrCat(was, "least ", *range.least);
  return range.most && bound->second > *range.most ? absl::StrCat(was, "most ", *range.most) : "";
}

}  // namespace

bool MakesPromises(const Outcome& predicted) {
  return predicted.Find<remark::Range>() != nullptr ||
         std::ranges::any_of(predicted.outputs, [](auto& out) { return !out.formulas.empty(); });
}

Solution Solve(const Outcome& predicted, const Outcome& real) {
  std::vector<std::string> bindable;
  const Bindings bindings = Bind(predicted, real, bindable);
  Solution solution{predicted};
  for (const remark::Range& range : predicted.All<remark::Range>()) {
    if (solution.broken.empty()) solution.broken = BrokenRange(range, bindings, bindable);
  }
  for (size_t i = 0; i < real.outputs.size(); ++i) {
    Output& output = solution.predicted.outputs[i];
    for (const auto& [position, formula] : std::exchange(output.formulas, {})) {
      NotationScanner in(formula);
      const std::optional<int64_t> value = ReadFormula(in, [&](absl::string_view symbol) {
        const auto bound = bindings.find(std::string(symbol));
        return bound != bindings.end() ? std::optional(bound->second) : std::nullopt;
      });
      if (!value) continue;
      const int64_t size = RealSize(predicted.outputs[i], real.outputs[i], position);
      if (absl::StrCat(*value) == formula && solution.broken.empty())
        solution.broken = absl::StrCat("output ", i, " is given a negative size");
      if (size != kUnknown && size != *value && solution.broken.empty()) {
        solution.broken =
            absl::StrCat("output ", i, " has a size of ", size, ", but ", formula, " is ", *value);
      }
      if (auto* tensor = output.value.As<Tensor>()) {
        const int rank = tensor->rank();
        (position < rank ? tensor->sizes[position] : tensor->strides[position - rank]) = *value;
      }
    }
  }
  return solution;
}

}  // namespace metagate
