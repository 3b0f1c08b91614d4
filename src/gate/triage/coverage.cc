#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/gate/steps.h"
#include "metagate/gate/triage/cause.h"
#include "metagate/gate/triage/severity.h"
#include "metagate/result/compare.h"

namespace metagate {
namespace {

// Whether the real side's sizes change with the data of some of the cases. Where that cannot be
// told, they may.
absl::StatusOr<bool> SizesMayFollowData(const OpContext& context, const OpRun& run, size_t pair) {
  constexpr size_t kMostCases = 32;
  if (context.op().IsTrueUfunc()) return false;
  Side& real = context.sides().RealOf(pair);
  if (real.info().other_data == 0) return true;
  METAGATE_ASSIGN_OR_RETURN(const std::vector<Case> cases,
                            run.cases.Collect(run.pairs[pair].both_ok.Spread(kMostCases)));
  Batch batch = context.MakeBatch(cases, /*messages=*/false);
  METAGATE_ASSIGN_OR_RETURN(const std::vector<Outcome> usual, RunAll(real, batch));
  for (batch.other_data = 1; batch.other_data <= real.info().other_data; ++batch.other_data) {
    METAGATE_ASSIGN_OR_RETURN(const std::vector<Outcome> other, RunAll(real, batch));
    for (size_t i = 0; i < cases.size(); ++i) {
      const KindSet kinds = Compare(usual[i], other[i], /*exact_strides=*/false);
      if ((kinds & (Bit(Kind::kShape) | Bit(Kind::kCount) | Bit(Kind::kCrash))) != 0) return true;
    }
  }
  return false;
}

class GapFinder {
 public:
  GapFinder(const OpContext& context, OpRun& run)
      : context_(context),
        options_(context.options()),
        run_(run),
        own_(CaseSet::FirstOf(run.cases.size()) - run.cases.Of(Part::kWitness)),
        some_must_run_(std::ranges::any_of(run.cases.parts(), [](const auto& sampled) {
          return !sampled.may_all_be_refused && sampled.origin != Part::kWitness;
        })) {}

  absl::Status Run() {
    bool any_checked = false;
    bool any_valid = false;
    for (size_t pair = 0; pair < run_.pairs.size(); ++pair) {
      METAGATE_ASSIGN_OR_RETURN(run_.pairs[pair].gap, GapOf(pair));
      if (run_.Valid(pair).empty()) continue;
      any_valid = true;
      any_checked |= !run_.pairs[pair].gap && IsChecked(pair);
    }
    for (size_t pair = 0; pair < run_.pairs.size(); ++pair) {
      PairRun& sets = run_.pairs[pair];
      const bool other_device =
          options_.policy.default_real && any_valid && run_.Valid(pair).empty();
      sets.kernel_elsewhere = other_device;
      if (other_device &&
          Has(WarningKinds(kKernelElsewhere, options_.policy.fail_on), Kind::kMissing))
        sets.warning[Kind::kMissing] = sets.differing[Kind::kMissing];
      if (any_checked && !own_.empty() && own_.IsIn(sets.unsupported)) sets.gap.reset();
      if (!sets.gap) continue;
      Excuses excuses =
          options_.policy.no_valid_sample == FindingStatus::kWarn ? kValuesNotKept : kAlways;
      if (other_device && sets.unrecorded.empty()) excuses |= kKernelElsewhere;
      if (any_checked && !sets.why_silent.empty() && !IsChecked(pair) && sets.unrecorded.empty())
        excuses |= kOtherSideAnswers;
      if (any_valid && std::ranges::any_of(context_.op().schemas, &Schema::opaque))
        excuses |= kOtherSideAnswers;
      sets.gap->warns = Has(WarningKinds(excuses, options_.policy.fail_on), sets.gap->kind);
    }
    return absl::OkStatus();
  }

 private:
  // A valid case was compared, or the pair has a finding that says why none was.
  bool IsChecked(size_t pair) const {
    const PairRun& sets = run_.pairs[pair];
    const CaseSet valid = run_.Valid(pair);
    if (valid.CountCommon(sets.compared) > 0) return true;
    const bool all_refused = valid.empty() && (own_ - sets.compared).empty();
    for (const Kind kind : kKinds) {
      const CaseSet differing = sets.differing[kind] & own_;
      if (!(all_refused ? differing : differing - sets.warning[kind]).empty()) return true;
    }
    return false;
  }

  absl::StatusOr<Gap> NoValidCase(size_t pair, const CaseSet& refused) const {
    Side& real = context_.sides().RealOf(pair);
    METAGATE_ASSIGN_OR_RETURN(const std::vector<Case> first, run_.cases.Collect(refused.Spread(1)));
    METAGATE_ASSIGN_OR_RETURN(const auto said,
                              RunAll(real, context_.MakeBatch(first, /*messages=*/true)));
    const Outcome& refusal = said[0];
    return Gap{
        Kind::kMissing, false,
        absl::StrCat("no case is valid: ", real.info().name, " refused them all",
                     refusal.message.empty() ? "" : "\nof the first it says: ", refusal.message)};
  }

  // One call says next to nothing of an op, so green must rest on more unless the user chose so.
  std::optional<Gap> TooFewVariations(size_t pair) const {
    constexpr int kLeastTried = 8;
    const PairRun& sets = run_.pairs[pair];
    const int budget = options_.plan.variations.budget;
    if (!run_.cases.Has(Part::kVariation) || run_.Valid(pair).empty() || !sets.unrecorded.empty())
      return std::nullopt;
    const CaseSet variations = run_.cases.Of(Part::kVariation);
    const int64_t valid = run_.Valid(pair).CountCommon(variations - run_.empty);
    if ((run_.cut > 0 || context_.prober().ran_out_of_time()) &&
        valid < std::min(kLeastTried, budget / 2)) {
      run_.incomplete = absl::StrCat("the time limit left ", context_.op().name.view(), " ",
                                     Counted(valid, "valid variation"));
      return Gap{.note = run_.incomplete};
    }
    const int64_t tried = (variations - sets.skipped).Count() + context_.prober().too_costly();
    const int64_t examples = run_.Valid(pair).CountCommon(run_.cases.Of(Part::kExample));
    if (tried < kLeastTried || valid + examples > 3 || 10 * valid >= tried ||
        !context_.DomainText().empty())
      return std::nullopt;
    return Gap{.note = absl::StrCat("the kernel took ", valid, " of ", Counted(tried, "variation"),
                                    "; give examples of the other calls that it takes")};
  }

  absl::StatusOr<std::optional<Gap>> GapOf(size_t pair) const {
    const PairRun& sets = run_.pairs[pair];
    const std::string& meta = context_.sides().MetaOf(pair).info().name;
    const std::string& real = context_.sides().RealOf(pair).info().name;
    const bool none_valid = run_.Valid(pair).empty();
    const bool dry = !context_.sides().RealOf(pair).info().observes.values;
    const CaseSet refused = sets.real_refused & own_;
    if (options_.policy.no_valid_sample) {
      // A dry run may have left out just the valid cases, and a recording may lack them.
      const auto& unanswered = context_.prober().unanswered();
      if (dry && none_valid && !unanswered.empty())
        return Gap{.note = absl::StrCat(real, " ran no case: ", unanswered.begin()->second)};
      if (!run_.advice.empty()) return Gap{Kind::kMissing, false, run_.advice};
      if (some_must_run_ && none_valid && !refused.empty() && sets.unrecorded.empty() &&
          !(dry && !sets.left_out.empty()) && sets.differing[Kind::kMissing].empty())
        return NoValidCase(pair, refused);
    }
    if (IsChecked(pair)) {
      if (std::optional<Gap> gap = TooFewVariations(pair)) return gap;
      if (!sets.predicts_unknown_size || sets.predicts_known_size) return std::nullopt;
      METAGATE_ASSIGN_OR_RETURN(const bool may, SizesMayFollowData(context_, run_, pair));
      if (may) return std::nullopt;
      return Gap{.note = meta + " answers ? for every size, but no size depends on data"};
    }
    const bool rest_refused = (own_ - sets.skipped - refused).empty();
    if (rest_refused && !sets.skipped.empty()) return std::nullopt;  // The skip says why.
    if (rest_refused) {
      // A suite selects only the ops that it has something for.
      if (options_.policy.named && !Contains(*options_.policy.named, context_.op().name.view()) &&
          !some_must_run_)
        return std::nullopt;
      return Gap{.note =
                     own_.empty() ? "the selection has no case of it" : "every case was refused"};
    }
    const std::string& silent = none_valid ? real : meta;
    if (own_.IsIn(sets.unsupported)) return Gap{.note = "these sides cannot run the cases' checks"};
    if (!sets.unrecorded.empty()) return Gap{.note = "the recording lacks its valid cases"};
    return Gap{.note = absl::StrCat(silent, none_valid ? " ran no case" : " answered no valid case",
                                    sets.why_silent.empty() ? "" : ": ", sets.why_silent)};
  }

  const OpContext& context_;
  const RunOptions& options_;
  OpRun& run_;
  const CaseSet own_;  // All but the witnesses.
  const bool some_must_run_;
};

}  // namespace

void FindFlaws(const OpContext& context, OpRun& run) {
  if (run.cases.Has(Part::kListed)) return;  // The user asked about just those calls.
  for (size_t pair = 0; pair < run.pairs.size(); ++pair) {
    PairRun& sets = run.pairs[pair];
    if (!context.sides().MetaOf(pair).info().predicts ||
        context.sides().MetaOf(pair).info().recorded)
      continue;
    for (const Schema& schema : context.op().schemas) {
      const auto shown = [&](absl::FunctionRef<bool(const Outcome&)> by) {
        return std::ranges::any_of(sets.seen, [&](const auto& seen) {
          return seen.second.call.op == schema.name && !run.invalid.Contains(seen.first) &&
                 by(seen.second.predicted);
        });
      };
      const auto is_missing = [](const Outcome& said) { return said.status == Outcome::kMissing; };
      const auto is_misfit = [](const Outcome& said) {
        return said.refused() && absl::StrContains(said.message, " argument") &&
               RaisedAt(said).empty();
      };
      if (schema.lacks_meta && !shown(is_missing) && !LeaveToEagerCode(schema, run))
        sets.flaws.push_back(
            {Kind::kMissing, absl::StrCat(schema.name.view(), " has no fake"), "register one"});
      if (!schema.meta_misfit.empty() && !shown(is_misfit)) {
        sets.flaws.push_back(
            {Kind::kRejects,
             absl::StrCat("the fake of ", schema.name.view(), " does not fit its schema"),
             schema.meta_misfit});
      }
    }
  }
}

absl::Status FindGaps(const OpContext& context, OpRun& run) {
  return GapFinder(context, run).Run();
}

}  // namespace metagate
