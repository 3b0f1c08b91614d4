#include <utility>

#include "absl/strings/str_cat.h"
#include "metagate/core/op.h"
#include "metagate/samples/nodes/steps.h"

namespace metagate::vary {
namespace {

// The parameter of the same name or, for an input that was renamed, at the same position; or -1.
int Counterpart(const Schema& from, int index, const Schema& to) {
  const Parameter& own = from.parameters[index];
  if (const int named = FindParameter(to.parameters, {own.name}, -1); named >= 0) return named;
  const int placed = own.keyword_only ? -1 : FindParameter(to.parameters, {}, index);
  const bool taken =
      placed >= 0 && FindParameter(from.parameters, {to.parameters[placed].name}, -1) >= 0;
  return taken ? -1 : placed;
}

// An attribute as a constant input, or the other way round.
Value Moved(const Value& value, const Parameter& from, const Parameter& to) {
  if (from.keyword_only == to.keyword_only) return value;
  if (from.keyword_only) {
    return AsInput(value, {.dtype = from.type == Parameter::kFloat ? Dtype::kF32 : Dtype::kI64,
                           .constant = true});
  }
  const Tensor* tensor = value.As<Tensor>();
  const std::optional<List> numbers = tensor != nullptr ? ShortValues(*tensor) : std::nullopt;
  if (!numbers) return value;
  return !to.list && numbers->size() == 1 ? numbers->front() : Value(*numbers);
}

}  // namespace

std::optional<Case> InVersion(const Op& op, const Case& call, const Schema& version) {
  const Schema* own = FindSchema(op, call);
  if (own == nullptr) return std::nullopt;
  Case moved{.op = version.name};
  std::vector<Argument> attributes;
  for (int position = 0; position < call.args.size(); ++position) {
    const Value& value = call.args[position].value;
    const int from = FindParameter(own->parameters, call.args[position], position);
    if (from < 0) return std::nullopt;
    const int to = Counterpart(*own, from, version);
    if (to < 0 && (value.As<None>() != nullptr || value == own->parameters[from].default_value))
      continue;
    if (to < 0) return std::nullopt;
    const Parameter& parameter = version.parameters[to];
    Value given = Moved(value, own->parameters[from], parameter);
    if (!parameter.keyword_only) {
      if (moved.args.size() <= to) moved.args.resize(to + 1);
      moved.args[to].value = std::move(given);
    } else if (value.As<None>() == nullptr) {
      attributes.push_back({parameter.name, std::move(given)});
    }
  }
  moved.args.insert(moved.args.end(), attributes.begin(), attributes.end());
  if (!CheckFit(op, moved).ok()) return std::nullopt;
  return ToCase(Bind(op, moved));
}

void AddVersions(const Op& op, absl::Span<const Case> valid, int limit, Prober& prober,
                 VariationSet& variations) {
  // A version that refuses so many calls before it takes one has no kernel.
  constexpr int kMostRefused = 24;
  Random random;
  int versions_left = static_cast<int>(op.schemas.size());
  for (const Schema& version : op.schemas) {
    const int end = variations.size() + (limit - variations.size()) / versions_left--;
    const std::vector<Symbol> traits = {Symbol(absl::StrCat("overload ", version.name.view()))};
    std::vector<const Case*> left;
    for (const Case& call : valid) {
      if (FindSchema(op, call) != &version) left.push_back(&call);
    }
    // The first is an example's, and stays in if it is refused, so that the report shows the gap.
    int asked = 0;
    bool any_valid = false;
    while (!left.empty() && variations.size() < end && (any_valid || asked < kMostRefused) &&
           !prober.exhausted()) {
      const auto next = left.begin() + (asked == 0 ? 0 : random.Below(left.size()));
      const std::optional<Case> call = InVersion(op, **next, version);
      left.erase(next);
      if (!call) continue;
      const Outcome& outcome = prober.Ask(Bind(op, *call));
      any_valid |= outcome.ok();
      if ((asked++ == 0 || outcome.ok() || outcome.died()) && !prober.IsLeftOut(*call))
        variations.Add(*call, traits);
    }
  }
}

}  // namespace metagate::vary
