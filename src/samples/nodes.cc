#include <algorithm>
#include <ranges>
#include <utility>

#include "metagate/core/contains.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/samples/nodes/steps.h"
#include "metagate/samples/suites.h"
#include "metagate/samples/variations.h"
#include "metagate/samples/vary/axes.h"
#include "metagate/samples/vary/explorer.h"

namespace metagate {
namespace vary {
namespace {

// The parts of the budget, in percent, at which each step ends. Views take the rest.
constexpr int kEndOfFractions = 5;
constexpr int kEndOfSeeds = 58;
constexpr int kEndOfVersions = 74;

int PartOf(const VariationOptions& options, int percent) {
  return static_cast<int>(int64_t{options.budget} * percent / 100);
}

// The call with all its sizes shown.
Case Concrete(Case call) {
  ForEachMutableTensor(call,
                       [](Tensor& tensor) { tensor.symbols.clear(), tensor.hidden_rank = false; });
  return call;
}

bool RepeatsValues(const Case& call) {
  return HasTensor(call, [](const Tensor& tensor) {
    const int64_t count = std::ssize(ValuesInLine(tensor));
    return count > 0 && Elements(tensor) > 4 * count;
  });
}

// Drops the values that a smaller tensor has no room for, and the calls that are of no use. Unless
// an example does it too, repeating a few values only makes a shape of a huge rank.
VariationSet Tidied(VariationSet variations, absl::Span<const Case> examples) {
  const bool may_repeat = std::ranges::any_of(examples, RepeatsValues);
  VariationSet tidied;
  for (const Case& example : examples) tidied.Exclude(example);
  for (auto& [call, traits] : std::move(variations).Take()) {
    if (IsMixedDevice(call) || (!may_repeat && RepeatsValues(call))) continue;
    ForEachMutableTensor(call, [](Tensor& tensor) {
      List values = ValuesInLine(tensor);
      if (values.size() <= Elements(tensor)) return;
      values.resize(Elements(tensor));
      tensor.values = values.empty() ? Symbol() : InlineValues(values);
    });
    tidied.Add(std::move(call), traits);
  }
  return tidied;
}

// The example if the kernel takes it, or else the same in the newest version that it does take. An
// example may be of a version that is newer than the kernel.
std::optional<Case> ValidVersion(const Op& op, const Case& example, Prober& prober) {
  const Outcome& outcome = prober.Ask(Bind(op, example));
  if (outcome.ok()) return example;
  if (outcome.status != Outcome::kNotApplicable && outcome.status != Outcome::kNoKernel)
    return std::nullopt;
  for (const Schema& version : std::views::reverse(op.schemas)) {
    std::optional<Case> call = InVersion(op, example, version);
    if (call && prober.Ask(Bind(op, *call)).ok()) return call;
  }
  return std::nullopt;
}

KnownValues ChoicesOf(const BoundCall& seed, const std::vector<BoundCall>& examples) {
  KnownValues known = ValuesInExamples(seed, examples);
  for (int i = 0; i < seed.size(); ++i) {
    const std::vector<Value>& choices = seed.parameter(i).choices;
    std::erase_if(known[i], [&](const Value& value) { return Contains(choices, value); });
    known[i].insert(known[i].begin(), choices.begin(), choices.end());
  }
  return known;
}

void ExploreSeeds(const std::vector<BoundCall>& examples, const VariationOptions& options,
                  Prober& prober, VariationSet& variations) {
  const auto freed =
      Mapped(examples, [&](auto& each) { return WithInputsAsNumbers(each, examples); });
  std::vector<BoundCall> seeds = ChooseSeeds(freed, 1 + options.budget / 400);
  for (BoundCall& seed : seeds) {
    seed = Shrink(std::move(seed), prober);
    AddFractions(seed, PartOf(options, kEndOfFractions), variations);
  }
  // Only as tensors do the short inputs change their dtypes and ranks.
  if (!seeds[0].signature->short_inputs.empty()) {
    const auto same = std::ranges::find(freed, seeds[0].signature, &BoundCall::signature);
    seeds.insert(seeds.begin(), Shrink(examples[same - freed.begin()], prober));
  }
  for (int turn = 0; turn < seeds.size(); ++turn) {
    const BoundCall& seed = seeds[turn];
    const bool as_tensors = seed.signature->short_inputs.empty();
    variations.Add(ToCase(seed), {});
    Explore({.seed = seed,
             .known = ChoicesOf(seed, as_tensors ? examples : freed),
             .other_dtypes = options.other_dtypes,
             .strides = options.strides,
             .budget = std::max(0, PartOf(options, kEndOfSeeds) - variations.size()) /
                       static_cast<int>(seeds.size() - turn),
             .turn = as_tensors || turn > 1 ? turn : 0},
            prober, variations);
  }
}

// The valid examples, and then the valid variations so far.
std::vector<Case> ValidSoFar(const Op& op, const std::vector<BoundCall>& examples,
                             VariationSet variations, Prober& prober) {
  std::vector<BoundCall> calls = examples;
  for (const Variation& variation : std::move(variations).Take())
    calls.push_back(Bind(op, variation.call));
  const std::vector<const Outcome*> outcomes = prober.Ask(calls);
  std::vector<Case> valid;
  for (size_t i = 0; i < calls.size(); ++i) {
    if (outcomes[i]->ok()) valid.push_back(ToCase(calls[i]));
  }
  return valid;
}

void VaryValid(const Op& op, absl::Span<const Case> given, const std::vector<BoundCall>& valid,
               VariationOptions options, Prober& prober, VariationSet& variations) {
  // An op with few parameters has few branches, and gets a part of the budget.
  constexpr int64_t kManyParameters = 6;
  options.budget = static_cast<int>(
      options.budget * std::min<int64_t>(valid[0].size() + 1, kManyParameters) / kManyParameters);
  ExploreSeeds(valid, options, prober, variations);
  variations = Tidied(std::move(variations), given);
  AddVersions(op, ValidSoFar(op, valid, variations, prober), PartOf(options, kEndOfVersions),
              prober, variations);
  AddViews(op, ValidSoFar(op, valid, variations, prober), options.budget, variations);
}

// The examples, bound and with all their sizes shown, each asked about in one batch.
std::vector<BoundCall> AskExamples(const Op& op, absl::Span<const Case> examples, Prober& prober) {
  std::vector<BoundCall> calls;
  for (const Case& example : examples) calls.push_back(Bind(op, Concrete(example)));
  prober.Ask(calls);
  return calls;
}

// Whether the call's result has the sizes of its first input, and still has with the two swapped.
bool BroadcastsBothWays(const Op& op, const Case& call, Prober& prober) {
  std::vector<BoundCall> calls(2, Bind(op, call));
  const Dims sizes = TensorAt(calls[0], {0})->sizes;
  Resize(*TensorAt(calls[1], {0}), TensorAt(calls[0], {1})->sizes);
  Resize(*TensorAt(calls[1], {1}), sizes);
  return std::ranges::all_of(prober.Ask(calls), [&](const Outcome* outcome) {
    return FirstTensor(*outcome).value_or(Tensor()).sizes == sizes;
  });
}

}  // namespace

bool VaryNode(const Op& op, absl::Span<const Case> given, const VariationOptions& options,
              Prober& prober, VariationSet& variations) {
  std::vector<BoundCall> valid;
  for (const BoundCall& example : AskExamples(op, given, prober)) {
    const std::optional<Case> call = ValidVersion(op, ToCase(example), prober);
    if (!call) continue;
    // In another version it is only a variation, since that version may not allow it.
    if (variations.size() < options.budget) variations.Add(*call, {});
    valid.push_back(Bind(op, *call));
  }
  if (options.budget > 0 && !valid.empty())
    VaryValid(op, given, valid, options, prober, variations);
  return !valid.empty();
}

}  // namespace vary

absl::StatusOr<std::vector<Part>> MixedDtypesOfNode(const Op& op, absl::Span<const Case> examples,
                                                    absl::Span<const std::string> suites,
                                                    Probe probe) {
  std::vector<Part> parts;
  const auto has_two_inputs = [&](const Case& call) {
    const Schema* schema = FindSchema(op, call);
    return schema != nullptr &&
           std::ranges::count(schema->parameters, false, &Parameter::keyword_only) == 2 &&
           call.args.size() >= 2 && call.args[0].value.As<Tensor>() != nullptr &&
           call.args[1].value.As<Tensor>() != nullptr &&
           call.args[1].value.As<Tensor>()->values.empty() && call.args[1].keyword.empty();
  };
  if (!CoversDefault(suites) && !Contains(suites, "mixed-dtype")) return parts;
  vary::Prober prober(probe);
  std::optional<Case> model;
  for (const vary::BoundCall& bound : vary::AskExamples(op, examples, prober)) {
    Case call = vary::ToCase(bound);
    if (model || !has_two_inputs(call)) continue;
    vary::Resize(*call.args[0].value.As<Tensor>(), {5});
    vary::Resize(*call.args[1].value.As<Tensor>(), {});
    model = vary::ValidVersion(op, call, prober);
    if (model && !vary::BroadcastsBothWays(op, *model, prober)) model.reset();
  }
  METAGATE_RETURN_IF_ERROR(prober.status());
  if (!model) return parts;
  METAGATE_ASSIGN_OR_RETURN(const Sampler sampler, SuiteSampler({"mixed-dtype"}));
  METAGATE_ASSIGN_OR_RETURN(parts, sampler({.name = op.name, .ufunc = Ufunc()}, probe));
  parts[0].emit = [pairs = parts[0].emit, model = *model](CaseSink sink) {
    return pairs([&](const Case& pair, absl::Span<const Symbol> traits) {
      Case call = model;
      std::ranges::copy(pair.args, call.args.begin());
      if (!IsScalar(call.args[0].value) && !IsScalar(call.args[1].value)) sink(call, traits);
    });
  };
  return parts;
}

}  // namespace metagate
