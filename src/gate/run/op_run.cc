#include "metagate/gate/run/op_run.h"

#include <algorithm>

#include "metagate/core/contains.h"
#include "metagate/core/op.h"
#include "metagate/core/status.h"
#include "metagate/gate/run/grid.h"
#include "metagate/gate/triage/cause.h"
#include "metagate/gate/triage/severity.h"
#include "metagate/result/compare.h"
#include "metagate/samples/edges.h"

namespace metagate {
namespace {

constexpr size_t kMostSeen = 4096;
constexpr Part::Origin kUsersOwn[] = {Part::kExample, Part::kListed};
constexpr Part::Origin kNeverCut[] = {Part::kExample, Part::kListed, Part::kWitness};

// A worker reuses inputs within a batch, so it gains from large ones. In this process, a small one
// stays in the cache.
size_t BatchSizeFor(const OpContext& context) {
  const SidePairs& sides = context.sides();
  if (context.has_time_limit()) return 16;
  const auto isolated = [](const SidePairs::Answers& said) { return said.side->info().isolated; };
  return std::ranges::any_of(sides.answers(), isolated) ? 1024 : 256;
}

// The same for a case under any check.
uint64_t PlainFingerprint(Case call) {
  call.with.clear();
  return Fingerprint(call);
}

// A case that is long on purpose may rightly be too much for the op.
bool IsTooLong(const Case& call, const Outcome& predicted, const Outcome& real) {
  return (IsExhausted(predicted) || IsExhausted(real)) && IsPastLaunchLimits(call);
}

// Takes the cases of refuted faults out of the pair's differences.
void DropRefuted(PairRun& sets) {
  for (auto& [key, found] : sets.faults) {
    if (found.refutations == 0) continue;
    CaseSet gone = std::exchange(found.cases, {});
    for (const auto& [other_key, other] : sets.faults) {
      if (other_key.first == key.first) gone -= other.cases;
    }
    sets.Withdraw(key.first, gone);
  }
}

void NoteSizes(const Outcome& predicted, PairRun& sets) {
  for (const Output& output : predicted.outputs) {
    const auto* tensor = output.value.As<Tensor>();
    if (tensor == nullptr) continue;
    for (const int64_t size : tensor->sizes)
      (size == kUnknown ? sets.predicts_unknown_size : sets.predicts_known_size) = true;
  }
}

bool PredictsUnknown(const Outcome& predicted) {
  return std::ranges::any_of(predicted.outputs, [](const Output& output) {
    return output.value.As<Tensor>() != nullptr && Elements(*output.value.As<Tensor>()) == kUnknown;
  });
}

class OpRunner {
 public:
  OpRunner(const OpContext& context, absl::Span<const Metric> metrics, OpRun& run)
      : context_(context),
        options_(context.options()),
        sides_(context.sides()),
        run_(run),
        done_(run.cases.size()) {
    for (const Metric& metric : metrics) {
      if (metric.scope == Metric::kInput) {
        meters_.push_back({metric.meter, nullptr});
        continue;
      }
      for (Side* side : DistinctSides(options_)) meters_.push_back({metric.meter, side});
    }
    if (!meters_.empty()) run.result.metrics.resize(meters_.size());
  }

  absl::Status Run(std::vector<Part> parts) {
    keeps_results_ = run_.cases.Has(Part::kExample) ||
                     std::ranges::count(parts, Part::kExample, &Part::origin) > 0;
    METAGATE_RETURN_IF_ERROR(
        run_.cases.Add(std::move(parts), [this](size_t /*index*/, const Part& part,
                                                const Case& call, absl::Span<const Symbol> traits) {
          if (!failure_.ok()) return;
          if (filled_ == cases_.size()) {
            cases_.emplace_back();
            sources_.emplace_back();
          }
          if (context_.checks() != 0 &&
              (part.origin == Part::kExample || part.origin == Part::kListed))
            run_.given.insert(PlainFingerprint(call));
          cases_[filled_] = call;
          sources_[filled_].origin = part.origin;
          sources_[filled_].traits.assign(traits.begin(), traits.end());
          if (++filled_ == batch_size_) Flush();
        }));
    if (failure_.ok() && filled_ > 0) Flush();
    Finish();
    return failure_;
  }

 private:
  struct Source {
    Part::Origin origin = Part::kFixed;
    std::vector<Symbol> traits;
  };

  // What all pairs together made of one case.
  struct Tally {
    bool compared = false;
    bool refused_by_all = true;
    bool accepted = false;
    bool valid = false;
    bool skipped = false;
    bool unknown = false;
    KindSet failing = 0;
    KindSet warning = 0;
  };

  bool IsGiven(const Case& call) const { return run_.given.contains(PlainFingerprint(call)); }

  // Once time is up, only what the user gave or stored still runs.
  CaseSet CutCases() const {
    CaseSet cut;
    const bool of_check = sources_[0].origin == Part::kCheck;
    if (done_ == 0 || !context_.HasSpent(of_check ? kEndOfChecks : kEndOfCases)) return cut;
    for (size_t i = 0; i < filled_; ++i) {
      if (!Contains(kNeverCut, sources_[i].origin) && !IsGiven(cases_[i])) cut.Insert(i);
    }
    return cut;
  }

  void Flush() {
    const absl::Span<const Case> cases(cases_.data(), filled_);
    skipped_ = context_.Skipped(cases);
    const CaseSet cut = CutCases();
    std::vector<CaseSet> not_run = skipped_;
    for (CaseSet& set : not_run) set |= cut;
    run_.cut += cut.Count();
    failure_ = sides_.Judge(context_.op(), context_.MakeBatch(cases, run_.detailed), not_run);
    if (failure_.ok() && sources_[0].origin == Part::kCheck)
      failure_ = sides_.DropPlainKinds(context_.MakeBatch(cases, /*messages=*/false));
    if (!failure_.ok()) return;
    for (size_t i = 0; i < filled_; ++i, ++done_) {
      if (cut.Contains(i)) continue;
      departure_ = run_.relations && !Contains(kUsersOwn, sources_[i].origin)
                       ? run_.relations->Of(cases_[i])
                       : Departure();
      if (departure_.firm && !IsGiven(cases_[i])) run_.unusual.Insert(done_);
      Tally tally;
      for (size_t pair = 0; pair < sides_.pairs().size(); ++pair) RecordPair(pair, i, tally);
      if (sources_[i].origin != Part::kCheck) RecordCase(i, tally);
    }
    if (sources_[0].origin != Part::kCheck) RecordSides(cases);
    filled_ = 0;
  }

  void RecordPair(size_t p, size_t i, Tally& tally) {
    const SidePairs::Pair& pair = sides_.pairs()[p];
    const size_t index = done_;
    const Case& call = cases_[i];
    PairRun& sets = run_.pairs[p];
    if (!pair.judged[i]) {
      if (skipped_[p].Contains(i)) {
        sets.skipped.Insert(index);
      } else if (!call.with.empty()) {
        sets.unsupported.Insert(index);
      }
      tally.skipped |= sets.skipped.Contains(index);
      return;
    }
    const Outcome& predicted = sides_.answers()[pair.meta].outcomes[i];
    const Outcome& real = sides_.answers()[pair.real].outcomes[i];
    const KindSet kinds = pair.kinds[i];
    if (sources_[i].origin == Part::kCheck && IsTooLong(call, predicted, real)) return;
    if (!call.with.empty()) RecordUnderCheck(pair, i, sets);
    if (real.status == Outcome::kNotApplicable) {
      sets.left_out.Insert(index);
      if (call.with.empty()) run_.left_out.try_emplace(Fingerprint(call), real.message);
    }
    if (real.Find<remark::Outside>()) run_.outside.Insert(index);
    if (real.died() || HasNegativeSize(real)) run_.died.Insert(index);
    if (real.refused()) sets.real_refused.Insert(index);
    if (real.status == Outcome::kMissing) sets.no_kernel.Insert(index);
    if (real.ok()) sets.real_ok.Insert(index);
    tally.valid |= real.ok() && predicted.ok();
    if (keeps_results_ && real.ok() && call.with.empty() && !RefusesOnPurpose(predicted))
      sets.results.emplace_back(call, real);
    for (const Outcome* outcome : {&real, &predicted}) {
      for (const auto& [text] : outcome->All<remark::Notes>()) {
        if (!Contains(run_.result.notes, text)) run_.result.notes.push_back(text);
      }
    }
    // Without formulas, a witness of a broken promise says nothing.
    if (sources_[i].origin == Part::kWitness &&
        (context_.checks() & ChecksWith(&CheckSpec::solves_formulas)) == 0 &&
        (options_.plan.checks || options_.plan.checks_off != 0) && predicted.ok() &&
        PredictsUnknown(predicted)) {
      for (const Kind kind : {Kind::kShape, Kind::kStrides}) sets.cannot_show[kind].Insert(index);
    }
    if (real.ok() && (!sets.predicts_known_size || !context_.op().IsTrueUfunc()))
      NoteSizes(predicted, sets);
    if ((predicted.answered() || RunsUnder(call, &CheckSpec::kernel_alone)) && real.answered()) {
      sets.compared.Insert(index);
      if (predicted.ok() && real.ok()) sets.both_ok.Insert(index);
      if (real.ok() && LeavesUnknown(predicted)) sets.unknown.Insert(index), tally.unknown = true;
      // A prediction that was told too little to say anything must not shape a condition.
      if (tally.unknown && kinds == 0 && HidesSizes(call)) {
        for (const Kind kind : {Kind::kShape, Kind::kAccepts, Kind::kRejects})
          sets.cannot_show[kind].Insert(index);
      }
      tally.compared = true;
      tally.refused_by_all &= predicted.refused() && real.refused();
    } else if (predicted.status == Outcome::kUnrecorded || real.status == Outcome::kUnrecorded) {
      sets.unrecorded.Insert(index);
    } else if (sets.why_silent.empty() && !real.refused()) {
      sets.why_silent = (real.answered() ? predicted : real).message;
    }
    if (sets.compared.Contains(index) || kinds != 0) tally.accepted |= predicted.ok() || real.ok();
    if (kinds != 0 || !pair.faults[i].empty()) RecordDifference(pair, i, sets, tally);
  }

  void RecordDifference(const SidePairs::Pair& pair, size_t i, PairRun& sets, Tally& tally) {
    const Trial trial{context_.op(), cases_[i], sides_.answers()[pair.meta].outcomes[i],
                      sides_.answers()[pair.real].outcomes[i]};
    const KindSet kinds = pair.kinds[i];
    const bool ordinary = (run_.relations || IsGiven(trial.call)) &&
                          !run_.unusual.Contains(done_) &&
                          !(departure_.grown && IsExhausted(trial.real));
    Excuses excuses = ExcusesOf(trial, sources_[i].origin, ordinary);
    if (options_.policy.examples_were_made && trial.real.died()) excuses |= kKernelFailsToo;
    const auto has_kernel = [&](const SidePairs::Pair& other) {
      return other.judged[i] &&
             sides_.answers()[other.real].outcomes[i].status != Outcome::kMissing;
    };
    // One overload may have a kernel here, and another only on the other device.
    if (sets.kernel_elsewhere ||
        (options_.policy.default_real && trial.real.status == Outcome::kMissing &&
         std::ranges::any_of(sides_.pairs(), has_kernel)))
      excuses |= kKernelElsewhere;

    // The grid shows what warns by default, whatever --fail-on says.
    KindSet warning = kinds & WarningKinds(excuses, /*fail_on=*/0);
    KindSet failing = 0;
    KindSet tentative = 0;
    for (const Fault& fault : pair.faults[i]) {
      FaultCases& found = sets.faults[{fault.kind, fault.symptom}];
      found.refutations += fault.weight == Fault::kRefuted;
      if (fault.weight == Fault::kRefuted) continue;
      const bool warns = Has(WarningKinds(ExcusesOf(fault, trial.call), /*fail_on=*/0), fault.kind);
      found.cases.Insert(done_);
      if (found.advice.empty() || !warns) found.advice = fault.advice;
      if (warns && !Has(options_.policy.fail_on, fault.kind)) found.warning.Insert(done_);
      (warns ? warning : failing) |= Bit(fault.kind);
      if (fault.weight == Fault::kTentative) tentative |= Bit(fault.kind);
    }
    warning &= ~failing;
    if (kinds == 0) return;
    if (run_.detailed || sets.seen.size() < kMostSeen)
      sets.seen.emplace(done_, Difference{trial.call, trial.predicted, trial.real});
    tally.failing |= kinds & ~warning;
    tally.warning |= warning & ~tentative;
    for (const Kind kind : kKinds) {
      if (Has(kinds, kind)) sets.differing[kind].Insert(done_);
      if (Has(warning & ~options_.policy.fail_on, kind)) sets.warning[kind].Insert(done_);
    }
  }

  void RecordUnderCheck(const SidePairs::Pair& pair, size_t i, PairRun& sets) {
    sets.under_checks.Insert(done_);
    const Observes observes = sides_.answers()[pair.real].side->info().observes;
    const KindSet unseen = KindsUnseenBy(observes, cases_[i]) & ~KindsUnseenBy(observes);
    const KindSet shown = KindsShownBy(cases_[i]) & ~pair.plain_kinds[i] & ~unseen;
    for (const Kind kind : kKinds) {
      if (!Has(shown, kind)) sets.cannot_show[kind].Insert(done_);
    }
    for (const int side : {pair.real, pair.meta}) {
      const Outcome& outcome = sides_.answers()[side].outcomes[i];
      if (!outcome.answered() && !outcome.message.empty())
        run_.why_silent.try_emplace(done_, outcome.message);
    }
    for (const int side : {pair.meta, pair.real}) {
      for (const Remark& said : sides_.answers()[side].outcomes[i].remarks)
        run_.remarks.emplace_back(cases_[i], said);
    }
  }

  void RecordCase(size_t i, const Tally& tally) {
    const bool both_refused = tally.compared && tally.refused_by_all;
    run_.result.counts += {.cases = 1,
                           .compared = tally.compared,
                           .both_refused = both_refused,
                           .accepted = tally.accepted,
                           .skipped = tally.skipped,
                           .unknown = tally.unknown};
    if (tally.compared) grid_.Add(cases_[i], both_refused, tally.failing, tally.warning);
    if (sources_[i].origin != Part::kVariation) return;
    if (HasEmptyTensor(cases_[i]) &&
        !HasTensor(cases_[i], [](const Tensor& each) { return Elements(each) > 0; }))
      run_.empty.Insert(done_);
    std::optional<Reach>& reach = run_.result.reach;
    if (!reach) reach.emplace();
    ++reach->variations;
    reach->valid += tally.valid ? 1 : 0;
    for (const Symbol trait : sources_[i].traits) {
      if (!trait_was_valid_.contains(trait)) traits_.push_back(trait);
      trait_was_valid_[trait] |= tally.valid;
    }
  }

  void RecordSides(absl::Span<const Case> cases) {
    for (size_t l = 0; l < sides_.answers().size(); ++l) {
      for (const Outcome& outcome : sides_.answers()[l].outcomes) {
        run_.asked[l] += outcome.status != Outcome::kNotApplicable ? 1 : 0;
        run_.unrecorded[l] += outcome.status == Outcome::kUnrecorded ? 1 : 0;
      }
    }
    for (size_t m = 0; m < meters_.size(); ++m) {
      auto& [meter, side] = meters_[m];
      if (side == nullptr) run_.result.metrics[m] = meter({.cases = cases});
      for (const SidePairs::Answers& said : sides_.answers()) {
        if (side != nullptr && said.side->info().name == side->info().name)
          run_.result.metrics[m] = meter({cases, said.outcomes, said.seconds});
      }
    }
  }

  void Finish() {
    for (PairRun& sets : run_.pairs) DropRefuted(sets);
    if (run_.result.grid.empty()) run_.result.grid = grid_.Cells();
    for (const Symbol trait : traits_) {
      if (!trait_was_valid_[trait] && run_.result.reach->valid > 0)
        run_.result.reach->never_valid.push_back(trait.str());
    }
    for (const Part& part : run_.cases.parts()) {
      if (part.origin == Part::kVariation && !run_.result.reach)
        run_.result.reach = {.why_none = part.why_empty};
    }
  }

  const OpContext& context_;
  const RunOptions& options_;
  SidePairs& sides_;
  OpRun& run_;
  size_t done_;          // The position of the case being recorded.
  Departure departure_;  // Of that case.
  bool keeps_results_ = false;
  absl::Status failure_;
  // The batch being gathered is the first `filled_` of each.
  std::vector<Case> cases_;
  std::vector<Source> sources_;
  size_t filled_ = 0;
  std::vector<CaseSet> skipped_;
  size_t batch_size_ = BatchSizeFor(context_);
  Grid grid_;
  std::vector<Symbol> traits_;  // In the order that they were tried.
  absl::flat_hash_map<Symbol, bool> trait_was_valid_;
  std::vector<std::pair<Meter, Side*>> meters_;
};

// The cases that the op's expectations store, but for those that no longer fit the op.
std::vector<Case> StoredCases(const OpContext& context) {
  std::vector<Case> cases;
  for (const Expectation* entry : context.entries()) {
    cases.insert(cases.end(), entry->witnesses.begin(), entry->witnesses.end());
    cases.insert(cases.end(), entry->passing.begin(), entry->passing.end());
  }
  std::erase_if(cases, [&](const Case& call) {
    return PlainName(call.op.view()) != context.op().name.view() ||
           !CheckFit(context.op(), call).ok() || (ChecksOf(call) & ~context.checks()) != 0;
  });
  return cases;
}

}  // namespace

CaseSet PairRun::Passing(Kind kind) const {
  const bool of_outputs = (Bit(kind) & kOutputKinds) != 0;
  CaseSet passing = of_outputs                                           ? both_ok
                    : ChecksThatFind(kind) != 0 || kind == Kind::kLaunch ? real_ok
                                                                         : compared;
  if ((ChecksThatFind(kind) & ~ChecksOfPlainCalls()) != 0) passing &= under_checks;
  if (differing[kind].CountCommon(under_checks) == 0 &&
      Has(kComparedKinds | Bit(Kind::kLaunch), kind))
    passing -= under_checks;
  passing -= cannot_show[kind] | differing[kind] | differing[Kind::kDeviceDependent];
  if (of_outputs) passing -= differing[Kind::kCount];
  if (kind == Kind::kStrides || kind == Kind::kOffset) passing -= differing[Kind::kShape];
  if (kind == Kind::kOffset) passing -= differing[Kind::kAlias];
  if (kind == Kind::kPromotion) passing -= differing[Kind::kDtype];
  return passing - differing[Kind::kCrash];
}

bool PairRun::AnyDiffer() const {
  return std::ranges::any_of(differing, [](const CaseSet& set) { return !set.empty(); });
}

void PairRun::Withdraw(Kind kind, const CaseSet& cases) {
  cannot_show[kind] |= cases;
  differing[kind] -= cases;
  warning[kind] -= cases;
  for (auto& [key, found] : faults) {
    if (key.first == kind) found.cases -= cases;
  }
}

std::map<std::string, FaultCases> PairRun::FaultsOf(Kind kind) const {
  std::map<std::string, FaultCases> of_kind;
  for (const auto& [key, found] : faults) {
    if (key.first == kind && !found.cases.empty()) of_kind.emplace(key.second, found);
  }
  return of_kind;
}

CaseSet OpRun::WithoutAnyKernel() const {
  CaseSet lacking = CaseSet::FirstOf(cases.size());
  for (const PairRun& sets : pairs) lacking &= sets.no_kernel;
  return lacking;
}

std::vector<MetricColumn> MetricColumns(const RunOptions& options) {
  std::vector<MetricColumn> columns;
  for (const Metric& metric : options.instruments.metrics) {
    if (metric.scope == Metric::kInput) {
      columns.push_back({metric.name, metric.label, ""});
      continue;
    }
    for (const Side* side : DistinctSides(options))
      columns.push_back({metric.name, metric.label, side->info().name});
  }
  return columns;
}

absl::StatusOr<OpRun> RunOp(OpContext& context) {
  const SidePairs& sides = context.sides();
  OpRun run{.pairs = std::vector<PairRun>(sides.pairs().size()),
            .result = {.op = context.op().name.str()},
            .asked = std::vector<int64_t>(sides.answers().size()),
            .unrecorded = std::vector<int64_t>(sides.answers().size())};
  bool probed = false;
  absl::StatusOr<std::vector<Part>> parts =
      context.plan().sampler(context.op(), [&](absl::Span<const Case> cases) {
        probed = true;
        return context.Probe(cases);
      });
  if (absl::IsNotFound(parts.status())) {
    run.advice = parts.status().message().empty() ? "no valid call was found"
                                                  : std::string(parts.status().message());
    parts.emplace();
  }
  METAGATE_RETURN_IF_ERROR(parts.status());
  std::vector<Case> examples;
  for (Part& part : *parts) {
    part.reduced |= context.prober().ran_out_of_time();
    if (context.prober().ran_out_of_time()) part.why_empty = "the time limit came first";
    examples.insert(examples.begin(), part.seeds.begin(), part.seeds.end());
    if (part.origin != Part::kExample) continue;
    METAGATE_RETURN_IF_ERROR(part.emit(
        [&](const Case& call, absl::Span<const Symbol> /*traits*/) { examples.push_back(call); }));
  }
  if (!examples.empty()) run.relations = std::make_shared<Relations>(context.op(), examples);
  if (probed) context.ReplaceWorkers();  // An invalid guess may have damaged the worker.

  const auto has = [&](Part::Origin origin) {
    return std::ranges::count(*parts, origin, &Part::origin) > 0;
  };
  run.detailed = context.instruments().edits != nullptr &&
                 (has(Part::kExample) || has(Part::kListed) || context.plan().checks);
  for (const Expectation* entry : context.entries()) run.detailed |= !entry->symptoms.empty();
  if (std::vector<Case> stored = StoredCases(context); !stored.empty() && !has(Part::kListed))
    parts->push_back(MakePart("witnesses", Part::kWitness, std::move(stored)));
  METAGATE_RETURN_IF_ERROR(
      OpRunner(context, context.instruments().metrics, run).Run(*std::move(parts)));
  return run;
}

absl::Status ExtendRun(const OpContext& context, std::vector<Part> parts, OpRun& run) {
  return OpRunner(context, {}, run).Run(std::move(parts));
}

}  // namespace metagate
