#include <algorithm>

#include "absl/strings/str_cat.h"
#include "metagate/core/status.h"
#include "metagate/gate/steps.h"

// Gives each check its turn with an op.
namespace metagate {
namespace {

class Turn : public CheckRun {
 public:
  Turn(OpContext& context, OpRun& run, Check which)
      : CheckRun(context.op(), which), context_(context), run_(run) {
    checks = context.checks();
    real = context.plan().real;
    if (run.cases.Has(Part::kExample) && context.plan().variations.budget > 0 && !late_)
      variations = &context.plan().variations;
    predicts_unknown_size = std::ranges::any_of(run.pairs, &PairRun::predicts_unknown_size);
  }

  absl::StatusOr<CheckResult> Take() {
    if (spec_.choose != nullptr) METAGATE_RETURN_IF_ERROR(FindValid());
    if (!valid.empty()) METAGATE_RETURN_IF_ERROR(spec_.choose(*this));
    CaseSet compared;
    for (const PairRun& sets : run_.pairs)
      compared |= spec_.choose == nullptr ? sets.real_ok : sets.compared & Own();
    for (const auto& [call, said] : run_.remarks) {
      if (said.As<remark::Unjudged>() && Has(ChecksOf(call), which))
        note = "not judged where the op is " + said.As<remark::Unjudged>()->why;
    }
    if (compared.empty() && note.empty()) note = WhyNoCase();
    if (late_ && spec_.choose != nullptr) note = "the time limit kept it to the examples";
    return CheckResult{which, compared.Count(), note};
  }

  absl::Status Run(std::vector<Case> cases) override {
    if (cases.empty()) return absl::OkStatus();
    return ExtendRun(context_, {MakePart(std::string(Name(which)), Part::kCheck, std::move(cases))},
                     run_);
  }
  absl::StatusOr<std::vector<Outcome>> Probe(absl::Span<const Case> cases) override {
    return context_.Probe(cases, kEndOfChecks);
  }
  void ReplaceWorkers() override { context_.ReplaceWorkers(); }
  const std::vector<std::pair<Case, Remark>>& Remarks() const override { return run_.remarks; }

  KindSet Found(Among among, bool with_warnings) const override {
    KindSet kinds = 0;
    for (const PairRun& sets : run_.pairs) {
      const CaseSet cases = among == kItsOwn        ? Own()
                            : among == kExamples    ? run_.cases.Given()
                            : among == kUnderChecks ? sets.under_checks
                                                    : CaseSet::FirstOf(run_.cases.size());
      for (const Kind kind : kKinds) {
        const CaseSet found = sets.differing[kind] & cases;
        if (!(with_warnings ? found : found - sets.warning[kind]).empty()) kinds |= Bit(kind);
      }
    }
    return kinds;
  }

  KindSet FoundIn(const Case& call) const override {
    KindSet kinds = 0;
    for (const PairRun& sets : run_.pairs) {
      for (const auto& [index, seen] : sets.seen) {
        if (seen.call.op != call.op || seen.call.args != call.args) continue;
        for (const Kind kind : kKinds) {
          if (sets.differing[kind].Contains(index) && !sets.warning[kind].Contains(index))
            kinds |= Bit(kind);
        }
      }
    }
    return kinds;
  }

  void Forget(const Fault& fault) override {
    for (PairRun& sets : run_.pairs) {
      if (const auto found = sets.faults.find({fault.kind, fault.symptom});
          found != sets.faults.end())
        sets.Withdraw(fault.kind, found->second.cases & Own());
    }
  }

  absl::StatusOr<std::vector<Case>> CasesWithUnknowns(size_t most) const override {
    CaseSet unknown;
    for (const PairRun& sets : run_.pairs) unknown |= sets.unknown - sets.under_checks;
    return run_.cases.Collect((unknown - run_.cases.Of(Part::kWitness)).Spread(most));
  }

  bool LacksAPrediction() const override {
    return std::ranges::any_of(run_.pairs, [&](const PairRun& sets) {
      return !(Own() & sets.real_ok).IsIn(sets.both_ok);
    });
  }

 private:
  CaseSet Own() const { return CaseSet::FirstOf(run_.cases.size()) - CaseSet::FirstOf(start_); }

  absl::Status FindValid() {
    constexpr size_t kMostExamples = 256;
    constexpr size_t kMostOthers = 2048;
    CaseSet usable;
    CaseSet doubtful = run_.cases.Of(Part::kWitness);
    for (size_t pair = 0; pair < run_.pairs.size(); ++pair) {
      const PairRun& sets = run_.pairs[pair];
      doubtful |= sets.under_checks | sets.differing[Kind::kLaunch];
      if (!Has(context_.sides().ChecksOfPair(pair, /*with_recordings=*/false), which)) continue;
      usable |= spec_.kernel_alone || spec_.any_sides
                    ? sets.real_ok - sets.differing[Kind::kRejects]
                    : sets.both_ok;
    }
    if (!spec_.takes_made_cases) doubtful |= run_.cases.Of(Part::kCheck);
    const CaseSet given = run_.cases.Given();
    usable -= doubtful;
    if (late_) usable &= given;
    METAGATE_ASSIGN_OR_RETURN(examples, run_.cases.Collect((usable & given).Spread(kMostExamples)));
    METAGATE_ASSIGN_OR_RETURN(valid, run_.cases.Collect((usable - given).Spread(kMostOthers)));
    valid.insert(valid.begin(), examples.begin(), examples.end());
    return absl::OkStatus();
  }

  // Why it compared no case, or empty if the op has nothing for it.
  std::string WhyNoCase() const {
    if (valid.empty()) return "not run: no case was valid on both sides";
    const auto silent = run_.why_silent.lower_bound(start_);
    return silent == run_.why_silent.end() ? "" : "not run: " + silent->second;
  }

  OpContext& context_;
  OpRun& run_;
  const CheckSpec& spec_ = SpecOf(which);
  const size_t start_ = run_.cases.size();
  const bool late_ = context_.HasSpent(kEndOfChecks);
};

// Empty if some pair of the sides can run the check.
std::string WhyNotRun(const OpContext& context, Check check) {
  const SidePairs& sides = context.sides();
  for (size_t pair = 0; pair < sides.pairs().size(); ++pair) {
    if (Has(sides.ChecksOfPair(pair, /*with_recordings=*/false), check)) return "";
  }
  const SideInfo& real = sides.RealOf(0).info();
  if (SpecOf(check).needs_values && !real.observes.values)
    return absl::StrCat("not run: ", real.name, " computes none");
  const SideInfo& unable = Has(real.checks, check) ? sides.MetaOf(0).info() : real;
  return absl::StrCat("not run: ", unable.name, unable.version.empty() ? "" : " ", unable.version,
                      " cannot");
}

}  // namespace

absl::Status RunChecks(OpContext& context, OpRun& run) {
  // A subject whose sides know no check is not told so for each op.
  const bool knows_any = std::ranges::any_of(
      DistinctSides(context.options()), [](const Side* side) { return side->info().checks != 0; });
  for (const Check which : kChecks) {
    if (!Has(context.checks(), which) ||
        (SpecOf(which).any_sides && !run.cases.Has(Part::kExample)))
      continue;
    if (std::string why = WhyNotRun(context, which); !why.empty()) {
      if (knows_any || context.plan().checks) run.result.checks.push_back({which, 0, why});
      continue;
    }
    const int64_t start = Profiler::NowNs();
    METAGATE_ASSIGN_OR_RETURN(run.result.checks.emplace_back(), Turn(context, run, which).Take());
    METAGATE_RETURN_IF_ERROR(SetAsideInvalidCalls(context, run));
    if (const Batch batch = context.MakeBatch({}, false); batch.profiler != nullptr)
      batch.profiler->AddSince(start, std::string(Name(which)), "check", batch.job);
  }
  return absl::OkStatus();
}

}  // namespace metagate
