#include <algorithm>

#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/gate/steps.h"

namespace metagate {
namespace {

class AnswerList {
 public:
  AnswerList(const OpRun& run, std::vector<KernelAnswer>& answers, const Side& side)
      : run_(run), answers_(answers), device_(side.info().device) {}

  void Add(const Case& call, const Outcome& outcome) {
    if (!outcome.ok()) return;
    const bool is_given = Contains(given_, call);
    const bool is_unusual = run_.relations && run_.relations->Of(call).firm;
    answers_.push_back({call, outcome, device_,
                        is_given     ? KernelAnswer::kGiven
                        : is_unusual ? KernelAnswer::kUnusual
                                     : KernelAnswer::kOrdinary});
  }

  // Those that the run has kept. Returns the plain calls.
  absl::StatusOr<std::vector<Case>> AddKnown(const PairRun& sets) {
    METAGATE_ASSIGN_OR_RETURN(given_, run_.cases.Collect(run_.cases.Given().Spread(64)));
    std::vector<Case> calls;
    absl::flat_hash_set<uint64_t> known;
    const auto add = [&](const Case& call, const Outcome& outcome) {
      if (!outcome.ok() || !known.insert(Fingerprint(call)).second) return;
      Add(call, outcome);
      if (call.with.empty()) calls.push_back(call);
    };
    for (const auto& [call, outcome] : sets.results) add(call, outcome);
    for (const auto& [index, seen] : sets.seen) {
      const auto only_looks = [](const Setting& each) { return !SpecOf(each.check).forms; };
      if (std::ranges::any_of(seen.call.with, only_looks)) continue;
      if (!run_.invalid.Contains(index)) {
        add(seen.call, seen.real);
      } else if (seen.real.ok() && !run_.outside.Contains(index) &&
                 HasTensor(seen.call, [](const Tensor& each) { return each.rank() == 0; })) {
        answers_.push_back({seen.call, seen.real, device_, KernelAnswer::kDoubtful});
      }
    }
    return calls;
  }

  absl::Status AddRun(Side& side, const Batch& batch) {
    METAGATE_ASSIGN_OR_RETURN(const std::vector<Outcome> outcomes, RunAll(side, batch));
    for (size_t i = 0; i < outcomes.size(); ++i) Add(batch.cases[i], outcomes[i]);
    return absl::OkStatus();
  }

 private:
  const OpRun& run_;
  std::vector<KernelAnswer>& answers_;
  const Symbol device_;
  std::vector<Case> given_;
};

}  // namespace

absl::StatusOr<std::vector<KernelAnswer>> GatherAnswers(OpContext& context, const OpRun& run) {
  constexpr size_t kWithOtherData = 24;
  constexpr size_t kInOtherForms = 48;
  constexpr int64_t kFewElements = 1 << 12;
  std::vector<KernelAnswer> answers;
  std::vector<const Side*> asked;
  context.ReplaceWorkers();
  for (size_t pair = 0; pair < run.pairs.size(); ++pair) {
    Side& side = context.sides().RealOf(pair);
    if (Contains(asked, &side)) continue;
    asked.push_back(&side);
    AnswerList list(run, answers, side);
    METAGATE_ASSIGN_OR_RETURN(std::vector<Case> calls, list.AddKnown(run.pairs[pair]));
    if (calls.empty()) continue;
    const auto is_large = [&](const Case& call) {
      return HasTensor(call, [&](const Tensor& each) { return Elements(each) > kFewElements; });
    };
    calls.erase(std::remove_if(calls.begin() + 1, calls.end(), is_large), calls.end());

    const std::vector<Case> refilled =
        DiverseCases(calls, kShapes | kOtherArguments, kWithOtherData);
    Batch batch = context.MakeBatch(refilled, /*messages=*/false);
    for (batch.other_data = 1; batch.other_data <= side.info().other_data; ++batch.other_data)
      METAGATE_RETURN_IF_ERROR(list.AddRun(side, batch));

    std::erase_if(calls,
                  [&](const Case& call) { return run.relations && run.relations->Of(call).firm; });
    std::vector<Case> forms;
    for (const Case& call : DiverseCases(calls, kDtypes | kOtherArguments, kInOtherForms)) {
      for (const Check check : kChecks) {
        if (Has(side.info().checks & context.checks(), check) && SpecOf(check).forms != nullptr)
          std::ranges::move(SpecOf(check).forms(call), std::back_inserter(forms));
      }
    }
    METAGATE_RETURN_IF_ERROR(list.AddRun(side, context.MakeBatch(forms, /*messages=*/false)));
  }
  METAGATE_ASSIGN_OR_RETURN(const std::vector<Case> invalid, run.cases.Collect(run.invalid));
  for (const Case& call : invalid) {
    if (std::ranges::count(answers, call, &KernelAnswer::call) == 0)
      answers.push_back({.call = call, .standing = KernelAnswer::kInvalid});
  }
  return answers;
}

}  // namespace metagate
