#ifndef METAGATE_GATE_EXPLAIN_CANDIDATES_H_
#define METAGATE_GATE_EXPLAIN_CANDIDATES_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "metagate/conditions/facts.h"
#include "metagate/core/outcome.h"
#include "metagate/result/kind.h"

// The rules that a kernel might follow, the simplest first.
namespace metagate::rules {

// One valid case, and the output in question.
struct Sample {
  conditions::CaseFacts facts;
  const Outcome* outcome;
  const Output* output;  // Null if the question is how many there are.

  const Value* Argument(Symbol name) const;
  // Of a list, its first. Null if there is none.
  const Tensor* TensorOf(Symbol name) const;
  const Tensor& Result() const { return *output->value.As<Tensor>(); }
};

struct Rule {
  std::string words;
  std::function<bool(const Sample&)> fits;
  bool constant = false;  // It reads "always ..." when it stands alone.
};

std::vector<Rule> Candidates(Kind kind, const Schema& schema,
                             absl::Span<const Sample* const> samples);

// A formula for a number of the result that fits all the samples; empty if there is none.
std::string FindFormula(const Schema& schema, absl::Span<const Sample* const> samples,
                        const std::function<std::optional<int64_t>(const Sample&)>& number);

// "x", or "xs[0]".
std::string TensorName(const Parameter& parameter);

}  // namespace metagate::rules

#endif  // METAGATE_GATE_EXPLAIN_CANDIDATES_H_
