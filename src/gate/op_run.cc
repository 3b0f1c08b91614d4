#include "metagate/gate/op_run.h"

#include <algorithm>

#include "metagate/core/contains.h"
#include "metagate/core/fit.h"
#include "metagate/core/status.h"
#include "metagate/gate/grid.h"
#include "metagate/result/cause.h"
#include "metagate/result/compare.h"
#include "metagate/samples/edges.h"

namespace metagate {
namespace {

constexpr size_t kMostSeen = 4096;
constexpr Part::Origin kNeverCut[] = {Part::kExample, Part::kListed, Part::kWitness};
constexpr Remark::Type kHints[] = {Remark::kFixes, Remark::kGuards, Remark::kUnjudged,
                                   Remark::kCalls};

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

// Those of the kinds that only warn for a case of this origin, unless --fail-on names them.
KindSet WarningKinds(Part::Origin origin, const Case& call, const Outcome& predicted,
                     const Outcome& real) {
  KindSet kinds = Bit(Kind::kNoKernel) | Bit(Kind::kDeviceDependent);
  // A variation may be invalid. So may an example, since the values that made it valid are not
  // kept.
  const bool made =
      origin == Part::kVariation || origin == Part::kWitness || origin == Part::kCheck;
  if ((made || origin == Part::kExample) && !HasNegativeSize(predicted))
    kinds |= Bit(Kind::kAccepts);
  if (made && call.with.empty() && RefusesOnPurpose(predicted)) kinds |= Bit(Kind::kRejects);
  if (made && (real.died() || real.refused())) kinds |= Bit(Kind::kCrash);
  return kinds;
}

// A case that is long on purpose may rightly be too much for the op.
bool IsTooLong(const Case& call, const Outcome& predicted, const Outcome& real) {
  return (IsExhausted(predicted) || IsExhausted(real)) && IsPastLaunchLimits(call);
}

// Takes the cases of refuted breaches out of the pair's differences.
void DropRefuted(PairRun& sets) {
  for (auto& [key, breached] : sets.breaches) {
    // A kernel that reads past an invalid input gives garbage there, and is not random for that.
    const int64_t enough = key.first == Kind::kValues ? breached.cases.Count() : 1;
    if (breached.refutations == 0 || breached.refutations < enough) continue;
    CaseSet gone = std::exchange(breached.cases, {});
    for (const auto& [other_key, other] : sets.breaches) {
      if (other_key.first == key.first) gone -= other.cases;
    }
    sets.moot[static_cast<int>(key.first)] |= gone;
    sets.differing[static_cast<int>(key.first)] -= gone;
    sets.warning[static_cast<int>(key.first)] -= gone;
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
          if ((part.origin == Part::kExample || part.origin == Part::kListed) &&
              Has(context_.checks(), Check::kBackward))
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

  // Once time is up, only what the user gave or stored still runs.
  CaseSet CutCases() const {
    CaseSet cut;
    const bool of_check = sources_[0].origin == Part::kCheck;
    if (done_ == 0 || !context_.HasSpent(of_check ? kEndOfChecks : kEndOfCases)) return cut;
    for (size_t i = 0; i < filled_; ++i) {
      if (!Contains(kNeverCut, sources_[i].origin)) cut.Insert(i);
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
    if (real.refused()) sets.real_refused.Insert(index);
    if (real.status == Outcome::kMissing) sets.no_kernel.Insert(index);
    if (real.ok()) sets.real_ok.Insert(index);
    tally.valid |= real.ok() && predicted.ok();
    if (keeps_results_ && real.ok() && call.with.empty() && !RefusesOnPurpose(predicted))
      sets.results.emplace_back(call, real);
    for (const Outcome* outcome : {&real, &predicted}) {
      for (const Remark& remark : outcome->remarks) {
        std::vector<std::string>& notes = run_.result.notes;
        if (remark.type == Remark::kNotes && !Contains(notes, remark.Detail<std::string>(0)))
          notes.push_back(remark.Detail<std::string>(0));
      }
    }
    // Without formulas, a witness of a broken promise says nothing.
    if (sources_[i].origin == Part::kWitness && !Has(context_.checks(), Check::kData) &&
        (options_.checks || options_.checks_off != 0) && predicted.ok() &&
        PredictsUnknown(predicted)) {
      for (const Kind kind : {Kind::kShape, Kind::kStrides})
        sets.moot[static_cast<int>(kind)].Insert(index);
    }
    if (real.ok() && (!sets.predicts_known_size || !context_.op().IsTrueUfunc()))
      NoteSizes(predicted, sets);
    if ((predicted.answered() || IsForKernelAlone(call)) && real.answered()) {
      sets.compared.Insert(index);
      if (predicted.ok() && real.ok()) sets.both_ok.Insert(index);
      if (real.ok() && LeavesUnknown(predicted)) sets.unknown.Insert(index), tally.unknown = true;
      // A prediction that was told too little to say anything must not shape a condition.
      if (tally.unknown && kinds == 0 && HidesSizes(call)) {
        for (const Kind kind : {Kind::kShape, Kind::kAccepts, Kind::kRejects})
          sets.moot[static_cast<int>(kind)].Insert(index);
      }
      tally.compared = true;
      tally.refused_by_all &= predicted.refused() && real.refused();
    } else if (predicted.status == Outcome::kUnrecorded || real.status == Outcome::kUnrecorded) {
      sets.unrecorded.Insert(index);
    } else if (sets.why_silent.empty() && !real.refused()) {
      sets.why_silent = (real.answered() ? predicted : real).message;
    }
    if (sets.compared.Contains(index) || kinds != 0) tally.accepted |= predicted.ok() || real.ok();
    KindSet warning = kinds & WarningKinds(sources_[i].origin, call, predicted, real);
    // A backward that dies fails only on an example: the forward may have let a bad index pass.
    if (Has(kinds, Kind::kCrash) && Has(ChecksOf(call), Check::kBackward) &&
        run_.given.contains(PlainFingerprint(call)))
      warning &= ~Bit(Kind::kCrash);
    if (options_.examples_were_made && real.died()) warning |= kinds & Bit(Kind::kCrash);
    const auto has_kernel = [&](const SidePairs::Pair& other) {
      return other.judged[i] &&
             sides_.answers()[other.real].outcomes[i].status != Outcome::kMissing;
    };
    // One overload may have a kernel here, and another only on the other device.
    if (sets.kernel_elsewhere || (options_.default_real && real.status == Outcome::kMissing &&
                                  std::ranges::any_of(sides_.pairs(), has_kernel)))
      warning |= kinds & Bit(Kind::kMissing);
    KindSet tentative = 0;
    if (!pair.breaches[i].empty()) RecordBreaches(pair.breaches[i], sets, warning, tentative);
    if (kinds == 0) return;
    if (run_.detailed || sets.seen.size() < kMostSeen)
      sets.seen.emplace(index, Difference{call, predicted, real});
    tally.failing |= kinds & ~warning;
    tally.warning |= warning & ~tentative;
    for (int kind = 0; kind < kKindCount; ++kind) {
      if ((kinds >> kind & 1) != 0) sets.differing[kind].Insert(index);
      if (((warning & ~options_.fail_on) >> kind & 1) != 0) sets.warning[kind].Insert(index);
    }
  }

  void RecordUnderCheck(const SidePairs::Pair& pair, size_t i, PairRun& sets) {
    sets.under_checks.Insert(done_);
    const Observes observes = sides_.answers()[pair.real].side->info().observes;
    const KindSet unseen = KindsUnseenBy(observes, ChecksOf(cases_[i])) & ~KindsUnseenBy(observes);
    const KindSet shown = KindsShownBy(context_.op(), cases_[i]) & ~pair.plain_kinds[i] & ~unseen;
    for (int kind = 0; kind < kKindCount; ++kind) {
      if (!Has(shown, static_cast<Kind>(kind))) sets.moot[kind].Insert(done_);
    }
    for (const int side : {pair.real, pair.meta}) {
      const Outcome& outcome = sides_.answers()[side].outcomes[i];
      if (!outcome.answered() && !outcome.message.empty())
        run_.why_silent.try_emplace(done_, outcome.message);
    }
    for (const int side : {pair.meta, pair.real}) {
      for (const Remark& remark : sides_.answers()[side].outcomes[i].remarks) {
        if (Contains(kHints, remark.type)) run_.hints.emplace_back(cases_[i], remark);
      }
    }
  }

  // Adds the kinds all of whose breaches warn to `warning`.
  void RecordBreaches(const std::vector<Breach>& breaches, PairRun& sets, KindSet& warning,
                      KindSet& tentative) {
    KindSet failing = 0;
    for (const Breach& breach : breaches) {
      Breached& breached = sets.breaches[{breach.kind, breach.symptom}];
      breached.refutations += breach.weight == Breach::kRefuted;
      if (breach.weight == Breach::kRefuted) continue;
      breached.cases.Insert(done_);
      if (breached.advice.empty() || !breach.warns) breached.advice = breach.advice;
      if (breach.warns && !Has(options_.fail_on, breach.kind)) breached.warning.Insert(done_);
      (breach.warns ? warning : failing) |= Bit(breach.kind);
      if (breach.weight == Breach::kTentative) tentative |= Bit(breach.kind);
    }
    warning &= ~failing;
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
  size_t done_;  // The position of the case being recorded.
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
  if ((ChecksThatFind(kind) & ~Bit(Check::kSchema)) != 0) passing &= under_checks;
  if (Differing(kind).CountCommon(under_checks) == 0 &&
      Has(kComparedKinds | Bit(Kind::kLaunch), kind))
    passing -= under_checks;
  passing -= moot[static_cast<int>(kind)] | Differing(kind) | Differing(Kind::kDeviceDependent);
  if (of_outputs) passing -= Differing(Kind::kCount);
  if (kind == Kind::kStrides || kind == Kind::kOffset) passing -= Differing(Kind::kShape);
  if (kind == Kind::kOffset) passing -= Differing(Kind::kAlias);
  if (kind == Kind::kPromotion) passing -= Differing(Kind::kDtype);
  return passing - Differing(Kind::kCrash);
}

bool PairRun::AnyDiffer() const {
  return std::ranges::any_of(differing, [](const CaseSet& set) { return !set.empty(); });
}

std::map<std::string, Breached> PairRun::BreachesOf(Kind kind) const {
  std::map<std::string, Breached> found;
  for (const auto& [key, breached] : breaches) {
    if (key.first == kind && !breached.cases.empty()) found.emplace(key.second, breached);
  }
  return found;
}

CaseSet OpRun::WithoutAnyKernel() const {
  CaseSet lacking = CaseSet::FirstOf(cases.size());
  for (const PairRun& sets : pairs) lacking &= sets.no_kernel;
  return lacking;
}

std::vector<MetricColumn> MetricColumns(const RunOptions& options) {
  std::vector<MetricColumn> columns;
  for (const Metric& metric : options.metrics) {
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
      context.options().sampler(context.op(), [&](absl::Span<const Case> cases) {
        probed = true;
        return context.Probe(cases);
      });
  if (absl::IsNotFound(parts.status())) {
    run.advice = parts.status().message().empty() ? "no valid call was found"
                                                  : std::string(parts.status().message());
    parts.emplace();
  }
  METAGATE_RETURN_IF_ERROR(parts.status());
  for (Part& part : *parts) part.reduced |= context.prober().ran_out_of_time();
  if (probed) context.StartVisit();  // An invalid guess may have damaged the worker.

  const auto has = [&](Part::Origin origin) {
    return std::ranges::count(*parts, origin, &Part::origin) > 0;
  };
  run.detailed = context.options().edits != nullptr &&
                 (has(Part::kExample) || has(Part::kListed) || context.options().checks);
  for (const Expectation* entry : context.entries()) run.detailed |= !entry->symptoms.empty();
  if (std::vector<Case> stored = StoredCases(context); !stored.empty() && !has(Part::kListed))
    parts->push_back(MakePart("witnesses", Part::kWitness, std::move(stored)));
  METAGATE_RETURN_IF_ERROR(
      OpRunner(context, context.options().metrics, run).Run(*std::move(parts)));
  return run;
}

absl::Status ExtendRun(const OpContext& context, std::vector<Part> parts, OpRun& run) {
  return OpRunner(context, {}, run).Run(std::move(parts));
}

}  // namespace metagate
