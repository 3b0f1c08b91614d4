#include <algorithm>

#include "absl/strings/str_cat.h"
#include "metagate/check/check.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/samples/edges.h"

// Sizes that depend on data: those that are promised, and those that are needlessly unknown.
namespace metagate {
namespace {

// A node's constants decide some sizes and not others, so a diverse few cases would not do.
absl::Status ChooseUnknownsOfNode(CheckRun& check) {
  constexpr size_t kMostCases = 1024;
  METAGATE_ASSIGN_OR_RETURN(std::vector<Case> cases, check.CasesWithUnknowns(kMostCases));
  std::erase_if(cases, HidesSizes);
  for (Case& call : cases) call = With(std::move(call), Check::kData);
  return check.Run(std::move(cases));
}

absl::Status ChooseData(CheckRun& check) {
  if (check.op.IsNode()) return ChooseUnknownsOfNode(check);
  const bool unknown = check.predicts_unknown_size;
  const std::vector<Case> filled =
      CasesWith(check.valid, [](const Tensor& tensor) { return Elements(tensor) > 1; });
  std::vector<Case> bases = DiverseCases(filled, kShapes | kOtherArguments, unknown ? 8 : 1);
  // A promised bound may hold for all but the largest.
  if (unknown && !filled.empty()) {
    bases.push_back(*std::ranges::max_element(filled, {}, [](const Case& call) {
      int64_t most = 0;
      ForEachTensor(call, [&](const Tensor& tensor) { most = std::max(most, Elements(tensor)); });
      return most;
    }));
  }
  std::vector<Case> cases;
  for (const Case& base : bases) {
    if (unknown) cases.push_back(With(base, Check::kData));
    if (check.variations != nullptr)
      std::ranges::move(WithOtherData(base), std::back_inserter(cases));
  }
  // A kernel may write only where it meets a NaN or a large value.
  if (check.variations != nullptr) {
    for (const Case& base : DiverseCases(filled, kDtypes | kOtherArguments, 6))
      std::ranges::move(WithExtremeData(base), std::back_inserter(cases));
  }
  return check.Run(std::move(cases));
}

void AddNeedlessUnknowns(const Outcome& predicted, const Outcome& real,
                         std::vector<Fault>& faults) {
  for (int64_t i = 0; i < predicted.outputs.size(); ++i) {
    const auto* tensor = predicted.outputs[i].value.As<Tensor>();
    for (int64_t dim = 0; tensor != nullptr && dim < tensor->rank(); ++dim) {
      if (tensor->sizes[dim] != kUnknown) continue;
      const bool follows = Contains(real.remarks, Remark(remark::FollowsData{i, dim}));
      faults.push_back({Kind::kImprecise,
                        absl::StrCat("no data changes size ", dim, " of output ", i),
                        "compute it from the arguments, so that callers can branch on it",
                        follows ? Fault::kRefuted : Fault::kTentative});
    }
  }
}

// A node's meta function cannot know the values of an input that is no constant, so they excuse an
// unknown size even where no other values were accepted.
void AddUndecided(const Case& call, const Outcome& predicted, const Outcome& real,
                  std::vector<Fault>& faults) {
  const bool excused = HasTensor(
      call, [](const Tensor& tensor) { return !tensor.constant && !tensor.values.empty(); });
  for (int64_t i = 0; i < std::min(predicted.outputs.size(), real.outputs.size()); ++i) {
    const auto* said = predicted.outputs[i].value.As<Tensor>();
    const auto* tensor = real.outputs[i].value.As<Tensor>();
    if (said == nullptr || tensor == nullptr || tensor->sequence || tensor->hidden_rank) continue;
    const auto add = [&](absl::string_view what, std::optional<int64_t> dim) {
      const bool follows = Contains(real.remarks, Remark(remark::FollowsData{i, dim}));
      if (follows && excused) return;
      faults.push_back({Kind::kImprecise, absl::StrCat(what, " of an output is left unknown"),
                        "the sizes, attributes and constants decide it",
                        follows ? Fault::kRefuted : Fault::kTentative});
    };
    if (said->hidden_rank) add("the rank", std::nullopt);
    for (int64_t dim = 0; dim < said->rank() && !excused; ++dim) {
      if (said->sizes[dim] == kUnknown) add("a size", dim);
    }
  }
}

void JudgeUnknowns(const Trial& trial, std::vector<Fault>& faults) {
  if (trial.real.Find<remark::Unjudged>()) return;
  if (!trial.op.IsNode()) return AddNeedlessUnknowns(trial.predicted, trial.real, faults);
  if (!HidesSizes(trial.call) && LeavesUnknown(trial.predicted))
    AddUndecided(trial.call, trial.predicted, trial.real, faults);
}

}  // namespace

CheckSpec DataCheck() {
  return {.for_nodes = true,
          .solves_formulas = true,
          .shows = Bit(Kind::kImprecise),
          .finds = Bit(Kind::kImprecise),
          .choose = ChooseData,
          .judge = JudgeUnknowns};
}

}  // namespace metagate
