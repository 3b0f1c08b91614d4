#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/gate/steps.h"

namespace metagate {
namespace {

// What a dry run cannot answer, or a device has no memory for, another machine might have checked.
void NoteLeftOut(const OpContext& context, OpRun& run) {
  if (std::ranges::none_of(context.plan().real, IsOnAccelerator)) return;
  run.left_out.insert(context.prober().unanswered().begin(), context.prober().unanswered().end());
  run.result.counts.left_out = std::ssize(run.left_out);
  std::map<std::string, int64_t> reasons;
  for (const auto& [call, reason] : run.left_out) ++reasons[reason];
  for (const auto& [reason, count] : reasons) {
    run.result.notes.push_back(
        absl::StrCat("left out ", Counted(count, "case"), reason.empty() ? "" : ": ", reason));
  }
}

// The optional parameters that no call which the kernel took has.
std::vector<std::string> NeverGiven(const Op& op, const OpRun& run) {
  std::map<std::string, bool> given;
  for (const PairRun& sets : run.pairs) {
    for (const auto& [call, outcome] : sets.results) {
      const vary::BoundCall bound = vary::Bind(op, call);
      for (int i = 0; i < bound.size(); ++i) {
        if (bound.parameter(i).optional)
          given[bound.parameter(i).name.str()] |= !bound.values[i].As<None>();
      }
    }
  }
  std::vector<std::string> never;
  for (const auto& [name, once] : given) {
    if (!once) never.push_back(name);
  }
  return never;
}

}  // namespace

absl::StatusOr<Sources> NoteUnreached(const OpContext& context, OpRun& run) {
  constexpr size_t kMostCases = 4096;
  OpResult& result = run.result;
  result.domain = context.DomainText();
  if (const int64_t count = context.prober().too_costly(); count > 0) {
    result.notes.push_back(absl::StrCat("left out ", Counted(count, "variation"),
                                        " that crashed, hung or grew, as others had"));
  }
  if (context.prober().spares_the_meta())
    result.notes.emplace_back("left out most large sizes, since its meta function is slow");
  if (context.prober().long_ones_were_slow())
    result.notes.emplace_back("left out a long size as too slow; --timeout gives it more time");
  NoteLeftOut(context, run);
  if (result.reach) result.reach->never_given = NeverGiven(context.op(), run);
  if (context.prober().ran_out_of_time())
    result.notes.emplace_back("the time limit cut the search for variations short");
  if (run.cut > 0) result.notes.push_back("the time limit cut " + Counted(run.cut, "case"));

  const Op& op = context.op();
  if (op.schemas.empty()) return Sources();
  // The last pair's meta side is the likeliest to have run the checks too.
  const size_t pair = run.pairs.size() - 1;
  const PairRun& sets = run.pairs[pair];
  const bool lists_lines = run.cases.Has(Part::kExample) && op.IsCustom() && !context.HasSpent(1);
  if (!lists_lines && !sets.AnyDiffer()) return Sources();
  const CaseSet safe = sets.compared - sets.differing[Kind::kCrash];
  METAGATE_ASSIGN_OR_RETURN(const std::vector<Case> cases,
                            run.cases.Collect(safe.Spread(lists_lines ? kMostCases : 1)));
  if (cases.empty()) return Sources();
  Batch batch = context.MakeBatch(cases, /*messages=*/false);
  batch.target = context.sides().TargetOf(pair);
  Sources sources = context.sides().MetaOf(pair).Locate(batch);
  if (lists_lines && sources.unreached) result.unreached = *sources.unreached;
  return sources;
}

}  // namespace metagate
