#include <algorithm>

#include "absl/strings/str_cat.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/gate/steps.h"
#include "metagate/result/compare.h"

namespace metagate {
namespace {

std::vector<Side*> SidesOfOtherDevices(const OpContext& context, const Side& real, bool fails) {
  const RunOptions& options = context.options();
  std::vector<Side*> others;
  std::ranges::copy_if(options.plan.real, std::back_inserter(others),
                       [&](const Side* side) { return side->info().device != real.info().device; });
  if (others.empty() && fails && options.plan.asks_fallback && options.plan.fallback &&
      context.op().IsCustom()) {
    if (const absl::StatusOr<Side*> side = options.plan.fallback(); side.ok())
      others.push_back(*side);
  }
  return others;
}

}  // namespace

absl::Status WeighOtherDevices(const OpContext& context, const OpRun& run, const CaseGroup& group,
                               const Difference& example, Finding& finding) {
  constexpr size_t kMostCases = 256;
  const Kind kind = group.kind;
  if (!Has(kOutputKinds | Bit(Kind::kCount), kind) || !example.call.with.empty() ||
      !group.symptom.empty())
    return absl::OkStatus();
  // The example first, and then the cases from which the rule was learnt.
  std::vector<Case> cases = {example.call};
  std::vector<const Outcome*> here = {&example.real};
  const auto& results = run.pairs[group.pair].results;
  const size_t count = finding.rule.empty() ? 0 : results.size();
  for (const size_t i : CaseSet::FirstOf(count).Spread(kMostCases).Members()) {
    cases.push_back(results[i].first);
    here.push_back(&results[i].second);
  }

  Side& meta = context.sides().MetaOf(group.pair);
  for (Side* other : SidesOfOtherDevices(context, context.sides().RealOf(group.pair),
                                         finding.status == FindingStatus::kFail)) {
    PairRunner runner(context, meta, *other);
    METAGATE_RETURN_IF_ERROR(runner.Run(cases, /*messages=*/false));
    for (size_t i = 0; i < cases.size(); ++i) {
      Outcome there = runner.Real(i);
      if (!there.ok() || !Has(Compare(there, *here[i], context.policy().exact_strides), kind))
        continue;
      there.remarks.clear();
      const bool is_right = i == 0 && runner.Predicted(i).ok() && !Has(runner.Kinds(i), kind);
      finding.rule.clear();
      // The CPU alone cannot tell a result on the host from one beside its input.
      if (is_right && kind == Kind::kDevice &&
          !IsOnAccelerator(&context.sides().RealOf(group.pair)) &&
          !Has(context.policy().fail_on, kind)) {
        finding.status = FindingStatus::kWarn;
        finding.AddNote(absl::StrCat(other->info().name, " gives its result on the host too"));
        break;
      }
      finding.AddNote(absl::StrCat(
          is_right ? "the prediction is right for " : "the kernel differs on ", other->info().name,
          ", which gives ", ToString(there), i == 0 ? "" : " for " + ToString(cases[i]),
          "; make the kernels agree, or branch on the device"));
      break;
    }
  }
  return absl::OkStatus();
}

}  // namespace metagate
