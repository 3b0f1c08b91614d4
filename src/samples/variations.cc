#include "metagate/samples/variations.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/samples/nodes/steps.h"
#include "metagate/samples/vary/axes.h"
#include "metagate/samples/vary/explorer.h"
#include "metagate/samples/vary/search.h"

namespace metagate {
namespace vary {
namespace {

// The guesses spent on finding a valid call of an op that has no example.
constexpr int kSearchEffort = 4000;

// Fewer variations than this tell too little about a seed to be worth finding its axes.
constexpr int kLeastShare = 12;

struct Seed {
  BoundCall call;
  int weight;  // Its share of the budget.
};

bool Calls(const std::vector<BoundCall>& calls, const Schema& schema) {
  return std::ranges::any_of(
      calls, [&](const BoundCall& call) { return call.signature->op == schema.name; });
}

// A valid call of each overload for which one can be found.
std::vector<BoundCall> SearchOverloads(const Op& op, Prober& prober) {
  std::vector<BoundCall> found;
  for (const Schema& schema : op.schemas) {
    if (!IsSafeToGuess(schema)) continue;
    std::optional<BoundCall> call;
    if (!found.empty()) call = BorrowCall(schema, found.front(), prober);
    if (!call)
      call = SearchCall(schema, kSearchEffort / std::min<int>(op.schemas.size(), 8), prober);
    if (call) found.push_back(*std::move(call));
  }
  return found;
}

absl::Status NoValidCall(const Op& op, Prober& prober) {
  if (op.schemas.empty()) {
    return absl::NotFoundError(
        "it has no schema to find a valid call from; give one with --examples");
  }
  const BoundCall guess = GuessCall(op.schemas.front());
  const Outcome outcome = IsSafeToGuess(op.schemas.front()) ? prober.Ask(guess) : Outcome();
  if (outcome.status == Outcome::kMissing) {
    return absl::NotFoundError(absl::StrCat("it has no kernel to run: ", outcome.message));
  }
  return absl::NotFoundError(
      absl::StrCat("no valid call found; correct this line and pass it in a file with --examples: ",
                   ToString(ToCase(guess))));
}

// The examples that the kernel accepts. If there is none, as when they come from another device,
// the first in a dtype that it does accept.
std::vector<BoundCall> ValidExamples(const Op& op, absl::Span<const Case> examples,
                                     Prober& prober) {
  std::vector<BoundCall> calls;
  for (const Case& example : examples) calls.push_back(Bind(op, example));
  const std::vector<const Outcome*> outcomes = prober.Ask(calls);
  std::vector<BoundCall> valid;
  for (size_t i = 0; i < calls.size(); ++i) {
    if (outcomes[i]->ok()) valid.push_back(calls[i]);
  }
  if (valid.empty() && outcomes.front()->status == Outcome::kNoKernel) {
    const Alternatives alternatives = WithDtype(calls.front(), Dtype::kF32);
    if (const int found = prober.FirstValid({alternatives})[0]; found >= 0)
      valid.push_back(alternatives[found]);
  }
  return valid;
}

// The chosen examples, made small, and calls of the overloads that no example has. An overload that
// no call is found for is entered as one refused variation, so that the report shows the gap.
std::vector<Seed> MakeSeeds(const Op& op, const std::vector<BoundCall>& examples, int budget,
                            Prober& prober, VariationSet& variations) {
  const int most = std::max(1, budget / kLeastShare);
  const int overloads =
      std::ranges::count_if(op.schemas, [&](const Schema& s) { return Calls(examples, s); });
  std::vector<Seed> seeds;
  for (BoundCall& call :
       ChooseSeeds(examples, std::min(most, std::max(overloads, 2 + budget / 300)))) {
    seeds.push_back({Shrink(std::move(call), prober), 4});
  }
  if (seeds.empty()) return seeds;
  seeds.front().weight = 8;
  const size_t given = seeds.size();
  for (const Schema& schema : op.schemas) {
    if (Calls(examples, schema) || !IsSafeToGuess(schema) || variations.size() >= budget / 4)
      continue;
    std::optional<BoundCall> call;
    for (size_t i = 0; i < given && !call; ++i) call = BorrowCall(schema, seeds[i].call, prober);
    const BoundCall entered = call.value_or(GuessCall(schema));
    if (prober.Ask(entered).status == Outcome::kMissing || prober.IsLeftOut(ToCase(entered)))
      continue;
    variations.Add(ToCase(entered), {Symbol(absl::StrCat("overload ", schema.name.view()))});
    if (prober.Ask(entered).ok() && seeds.size() < most / 2) seeds.push_back({entered, 1});
  }
  // However many overloads were borrowed, they get a fifth of the budget at most.
  for (size_t i = 0; i < given; ++i)
    seeds[i].weight *= std::max<int>(1, (seeds.size() - given + 1) / 2);
  return seeds;
}

KnownValues KnownValuesOf(const BoundCall& seed, const std::vector<BoundCall>& examples,
                          Prober& prober) {
  KnownValues known = ValuesInExamples(seed, examples);
  for (int i = 0; i < seed.size(); ++i) {
    if (seed.parameter(i).type != Parameter::kString || seed.parameter(i).list) continue;
    for (Value& text : FindStrings(seed, i, prober)) known[i].push_back(std::move(text));
  }
  return known;
}

// A seed that could not be made small gets fewer variations, in step with what each costs.
int AffordableShare(const BoundCall& seed, int64_t share) {
  constexpr int64_t kCheap = int64_t{1} << 16;
  const int64_t affordable = share * kCheap / std::max(kCheap, LargestTensor(seed));
  return static_cast<int>(std::min(share, std::max<int64_t>(affordable, kLeastShare)));
}

std::vector<Case> VarySeeds(const Op& op, const std::vector<BoundCall>& examples,
                            const VariationOptions& options, Prober& prober,
                            VariationSet& variations) {
  const std::vector<Seed> seeds = MakeSeeds(op, examples, options.budget, prober, variations);
  int weight_left = 0;
  std::vector<Case> small;
  for (const Seed& seed : seeds) {
    weight_left += seed.weight;
    if (seed.weight > 1) small.push_back(ToCase(seed.call));  // Not a borrowed one.
  }
  for (auto seed = seeds.begin(); seed != seeds.end() && variations.size() < options.budget;
       ++seed) {
    variations.Add(ToCase(seed->call), {});  // It is new if it was made smaller.
    const int64_t share = int64_t{options.budget - variations.size()} * seed->weight / weight_left;
    weight_left -= seed->weight;
    const auto same_overload = [&](const Seed& other) {
      return other.call.signature->op == seed->call.signature->op;
    };
    Explore({.seed = seed->call,
             .known = KnownValuesOf(seed->call, examples, prober),
             .other_dtypes = options.other_dtypes,
             .strides = options.strides,
             .budget = AffordableShare(seed->call, share),
             .turn = static_cast<int>(std::count_if(seeds.begin(), seed, same_overload))},
            prober, variations);
  }
  return small;
}

std::vector<Part> ExampleParts(std::vector<Case> examples, std::vector<Variation> variations,
                               std::vector<Case> seeds, int budget, bool any_valid) {
  const auto all = std::make_shared<const std::vector<Variation>>(std::move(variations));
  return {MakePart("examples", Part::kExample, std::move(examples)),
          {.name = "variations",
           .origin = Part::kVariation,
           .emit =
               [all](CaseSink sink) {
                 for (const Variation& variation : *all) sink(variation.call, variation.traits);
                 return absl::OkStatus();
               },
           .reduced = budget < VariationOptions().budget,
           .why_empty = budget == 0 ? "the budget is 0"
                        : any_valid ? "the examples have nothing to vary"
                                    : "every example was refused or skipped",
           .seeds = std::move(seeds)}};
}

}  // namespace
}  // namespace vary

absl::StatusOr<std::vector<Part>> VaryExamples(const Op& op, absl::Span<const Case> examples,
                                               const VariationOptions& options, Probe probe) {
  vary::Prober prober(probe);
  std::vector<Case> given(examples.begin(), examples.end());
  std::vector<vary::BoundCall> valid;
  if (examples.empty()) {
    valid = vary::SearchOverloads(op, prober);
    METAGATE_RETURN_IF_ERROR(prober.status());
    if (valid.empty()) return vary::NoValidCall(op, prober);
    for (const vary::BoundCall& call : valid) given.push_back(vary::ToCase(call));
  } else if (options.budget > 0 && !op.IsNode()) {
    valid = vary::ValidExamples(op, examples, prober);
  }
  vary::VariationSet variations;
  for (const Case& example : given) variations.Exclude(example);
  bool any_valid = !valid.empty();
  std::vector<Case> seeds;
  if (op.IsNode()) {
    any_valid = vary::VaryNode(op, given, options, prober, variations);
  } else if (options.budget > 0) {
    seeds = vary::VarySeeds(op, valid, options, prober, variations);
  }
  METAGATE_RETURN_IF_ERROR(prober.status());
  return vary::ExampleParts(std::move(given), std::move(variations).Take(), std::move(seeds),
                            options.budget, any_valid);
}

}  // namespace metagate
