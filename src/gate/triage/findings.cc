#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/gate/run/op_context.h"
#include "metagate/gate/run/promotion_oracle.h"
#include "metagate/gate/steps.h"
#include "metagate/gate/triage/cause.h"
#include "metagate/result/compare.h"
#include "metagate/result/promise.h"
#include "metagate/samples/changes.h"
#include "metagate/samples/edges.h"
#include "metagate/samples/reduce.h"

namespace metagate {
namespace {

constexpr size_t kShrinkBatch = 8;
constexpr int kShrinkTrials = 400;
// Each crashing trial costs a worker, and each hanging one a whole timeout.
constexpr int kCrashShrinkTrials = 24;
constexpr int kCheckShrinkTrials = 48;  // Tracing is slow.
constexpr size_t kCrashWitnesses = 16;
constexpr size_t kUnshrunkTrials = 4;
constexpr size_t kLongestHistory = 4096;
constexpr size_t kListedHistory = 8;

// The sampled cases of one group that its finding needs.
struct Picks {
  std::optional<Case> smallest;
  size_t smallest_index = 0;
  std::tuple<bool, Distance, Complexity> rank{};  // An ordinary call goes before any unusual one.
  std::optional<Case> shrunk;
  std::vector<Case> all;  // Only for an observer.
};

absl::StatusOr<std::vector<Picks>> PickCases(const OpContext& context, const OpRun& run,
                                             absl::Span<const Case> examples,
                                             const std::vector<CaseGroup>& groups) {
  std::vector<Picks> picks(groups.size());
  const CaseSet of_checks = run.cases.Of(Part::kCheck);
  CaseSet grouped;
  for (const CaseGroup& group : groups) grouped |= group.region.cases;
  METAGATE_RETURN_IF_ERROR(run.cases.Replay([&](size_t index, const Case& call) {
    if (!grouped.Contains(index)) return;
    Distance distance = DistanceFrom(context.op(), examples, call);
    distance[0] += std::ssize(call.with) + (of_checks.Contains(index) ? 2 : 0) +
                   (run.outside.Contains(index) ? 1 : 0);
    const std::tuple rank(run.unusual.Contains(index), distance, ComplexityOf(context.op(), call));
    for (size_t c = 0; c < groups.size(); ++c) {
      if (!groups[c].region.cases.Contains(index)) continue;
      Picks& pick = picks[c];
      if (!pick.smallest || rank < pick.rank) {
        pick.smallest = call;
        pick.smallest_index = index;
        pick.rank = rank;
      }
      const bool room = groups[c].kind != Kind::kCrash || pick.all.size() < kCrashWitnesses;
      if (context.instruments().observer != nullptr && room) pick.all.push_back(call);
    }
  }));
  return picks;
}

// Without the remarks that a finding has fields for, or that are only hints for the engine.
std::string ShownOutcome(Outcome outcome) {
  std::erase_if(outcome.remarks, [](const Remark& said) {
    return said.As<remark::Notes>() || said.As<remark::Refuses>() || said.As<remark::Calls>() ||
           said.As<remark::Guards>() || said.As<remark::Mentions>();
  });
  for (Remark& said : outcome.remarks) {
    if (auto* failure = std::get_if<remark::Fails>(&said)) failure->raised_at.clear();
  }
  return ToString(outcome);
}

// What all of one op's findings draw on.
struct OpFacts {
  std::vector<Case> examples;
  const Sources& sources;
  std::map<std::string, std::pair<std::string, std::string>> impacts;  // By example and real side.
};

// Runs cases on the two sides of one group.
class FindingMaker {
 public:
  FindingMaker(OpContext& context, const OpRun& run, CaseGroup& group, OpFacts& facts)
      : context_(context), run_(run), group_(group), facts_(facts), runner_(context, group.pair) {}

  absl::Status Shrink(Picks& picks) {
    if (!picks.smallest || !IsUnexpected() || !context_.policy().shrink ||
        group_.kind == Kind::kMissing || group_.kind == Kind::kUnguarded ||
        context_.instruments().edits != nullptr || !IsWorthShrinking(*picks.smallest))
      return absl::OkStatus();
    if (SeenExhausted(picks) != nullptr) return absl::OkStatus();
    METAGATE_ASSIGN_OR_RETURN(const Difference sampled, RunAlone(*picks.smallest));
    if (!Shows(0) || Hung(0)) return absl::OkStatus();
    METAGATE_ASSIGN_OR_RETURN(Case shrunk, Simplest(sampled));
    if (shrunk != sampled.call && run_.unusual.Contains(picks.smallest_index)) {
      METAGATE_ASSIGN_OR_RETURN(const auto said, AskForEvidence(context_, group_.pair, {shrunk}));
      if (said[0].Find<remark::Outside>()) return absl::OkStatus();  // It has become invalid.
    }
    if (shrunk != sampled.call) picks.shrunk = std::move(shrunk);
    return absl::OkStatus();
  }

  // Adds the group's finding. `unsteady` has the places of those that do not show alone, by pair
  // and kind: no condition on one case explains them, so they are one finding.
  absl::Status Examine(const Picks& picks, bool& worker_is_fresh,
                       std::map<std::pair<size_t, Kind>, size_t>& unsteady,
                       std::vector<Joinable>& findings) {
    Finding finding = Describe();
    std::optional<Difference> example;
    if (picks.smallest && group_.status != FindingStatus::kSkip) {
      METAGATE_ASSIGN_OR_RETURN(example, Confirm(picks, worker_is_fresh, finding));
    }
    if (finding.note != group_.note && finding.status == FindingStatus::kFail &&
        group_.entry == nullptr) {
      const auto [first, is_new] =
          unsteady.try_emplace({group_.pair, group_.kind}, findings.size());
      if (!is_new) {
        findings[first->second].finding.cases += finding.cases;
        return absl::OkStatus();
      }
      finding.when.clear();
      finding.passing_inside = run_.pairs[group_.pair].Passing(group_.kind).Count();
    }
    if (picks.smallest) finding.example = ToString(example ? example->call : *picks.smallest);
    if (example) {
      finding.changed = ChangesFrom(context_.op(), facts_.examples, example->call);
      finding.unusual = group_.region.cases.IsIn(run_.unusual);
      if (!Has(kKernelKinds, group_.kind) && !RunsUnder(example->call, &CheckSpec::kernel_alone))
        finding.predicted = ShownOutcome(example->predicted);
      finding.real_outcome = ShownOutcome(example->real);
      if (group_.kind == Kind::kPromotion && finding.note.empty() && context_.op().ufunc) {
        finding.note = DescribePromotion(context_.op(), example->call);
      }
      if (group_.kind == Kind::kShape && example->predicted.ok() && example->real.ok() &&
          example->predicted.outputs.size() == example->real.outputs.size()) {
        const std::string broken = Solve(example->predicted, example->real).broken;
        if (!broken.empty()) finding.AddNote(broken);
      }
    }
    if (example) Explain(*example, finding);
    if (example && IsUnexpected()) {
      METAGATE_RETURN_IF_ERROR(WeighOtherDevices(context_, run_, group_, *example, finding));
    }
    if (example) METAGATE_RETURN_IF_ERROR(AskThirdSide(example->call, finding));
    finding.cause = CauseOf(context_.op(), finding, example);
    if (const Listener* listener = context_.instruments().listener;
        listener && group_.kind != Kind::kUnguarded) {
      finding.rerun = listener->Rerun(finding);
      if (NeedsAnotherMeta(example)) finding.fix = listener->Fix(finding);
    }
    if (example && context_.instruments().observer != nullptr && group_.kind != Kind::kUnguarded)
      METAGATE_RETURN_IF_ERROR(Show(finding, *example, picks.all));
    findings.push_back({std::move(finding), example ? PathOf(*example) : ""});
    return absl::OkStatus();
  }

 private:
  // Whether the op takes a new meta function, and a right one would end the finding.
  bool NeedsAnotherMeta(const std::optional<Difference>& example) const {
    const auto takes_one = [](const Schema& schema) { return !schema.declaration.empty(); };
    if (!Has(kComparedKinds, group_.kind) ||
        std::ranges::none_of(context_.op().schemas, takes_one) ||
        (group_.status != FindingStatus::kFail && group_.status != FindingStatus::kXfail))
      return false;
    if (!example) return !group_.symptom.empty();  // A flaw of the meta function.
    // A kernel that returns an argument is at fault itself, and that tensor has its own layout.
    const bool of_memory =
        Has(Bit(Kind::kAlias) | Bit(Kind::kStrides) | Bit(Kind::kOffset), group_.kind);
    const auto aliases = [](const Output& output) { return output.alias.has_value(); };
    return example->real.ok() && !RunsUnder(example->call, &CheckSpec::differentiates) &&
           (!of_memory || std::ranges::none_of(example->real.outputs, aliases));
  }

  // Says where the fault is, what the kernel does instead, and what it breaks.
  void Explain(const Difference& example, Finding& finding) {
    const Sources& sources = facts_.sources;
    const bool of_backward =
        group_.kind == Kind::kBackward || RunsUnder(example.call, &CheckSpec::differentiates);
    const bool of_kernel = Has(kKernelKinds, group_.kind) || example.real.died();
    finding.source = group_.kind == Kind::kNoBackward ? ""
                     : of_backward                    ? sources.backward
                     : of_kernel                      ? sources.kernel
                                                      : sources.meta;
    if (group_.kind == Kind::kRejects || group_.kind == Kind::kBackward) {
      finding.raised_at = RaisedAt(example.real);
      if (finding.raised_at.empty()) finding.raised_at = RaisedAt(example.predicted);
    }
    if (example.call.with.empty() && group_.symptom.empty())
      finding.rule = FindRule(context_.op(), group_.kind, example, run_.pairs[group_.pair].results);
    if (group_.status != FindingStatus::kFail || !context_.policy().impact) return;
    const auto [known, is_new] = facts_.impacts.try_emplace(finding.example + finding.real);
    if (is_new) known->second = context_.plan().subject->TryCompiled(example.call, real());
    finding.impact = ParseImpact(known->second.first).value_or(Impact::kNotTried);
    finding.impact_detail = known->second.second;
  }

  std::string PathOf(const Difference& example) const {
    if (!facts_.sources.unreached || !IsUnexpected() || !Has(kOutputKinds, group_.kind) ||
        !example.call.with.empty() || !group_.symptom.empty())
      return "";
    Batch batch = context_.MakeBatch({&example.call, 1}, /*messages=*/false);
    batch.target = runner_.target();
    const Sources sources = context_.sides().MetaOf(group_.pair).Locate(batch);
    if (!sources.unreached) return "";
    return absl::StrCat(sources.meta, " ", CauseKey(group_.kind, example.predicted, example.real),
                        " ", absl::StrJoin(*sources.unreached, " "));
  }

  // A third answer shows which of the two sides stands alone.
  absl::Status AskThirdSide(Case call, Finding& finding) const {
    call.with.clear();
    for (Side* side : context_.plan().third_sides) {
      if (side->info().name == finding.meta || side->info().name == finding.real) continue;
      METAGATE_ASSIGN_OR_RETURN(const auto said,
                                RunAll(*side, context_.MakeBatch({&call, 1}, /*messages=*/true)));
      finding.third = side->info().name;
      finding.third_outcome = ShownOutcome(said[0]);
      break;
    }
    return absl::OkStatus();
  }

  bool Shows(size_t i) const {
    const auto is_own = [&](const Fault& fault) {
      return fault.symptom == group_.symptom && fault.weight != Fault::kRefuted;
    };
    return Has(runner_.Kinds(i), group_.kind) &&
           (group_.symptom.empty() || std::ranges::any_of(runner_.Faults(i), is_own));
  }

  // A fault that only warns is about the op as a whole, and compiling takes long.
  bool IsWorthShrinking(const Case& call) const {
    return !context_.HasSpent(1) &&
           (group_.symptom.empty() || group_.status != FindingStatus::kWarn) &&
           group_.kind != Kind::kNoBackward && !RunsUnder(call, &CheckSpec::slow);
  }
  // The smallest case, if it took all the time or memory that it had. It would again.
  const Difference* SeenExhausted(const Picks& picks) const {
    const std::map<size_t, Difference>& seen = run_.pairs[group_.pair].seen;
    const auto found = seen.find(picks.smallest_index);
    return found != seen.end() && IsExhausted(found->second.real) ? &found->second : nullptr;
  }
  bool Hung(size_t i) const {
    return runner_.Predicted(i).status == Outcome::kTimedOut ||
           runner_.Real(i).status == Outcome::kTimedOut;
  }
  Difference DifferenceAt(const Case& call, size_t i) const {
    return {call, runner_.Predicted(i), runner_.Real(i)};
  }

  absl::StatusOr<Difference> RunAlone(const Case& call) {
    METAGATE_RETURN_IF_ERROR(runner_.Run({&call, 1}));
    return DifferenceAt(call, 0);
  }

  // The last of the cases, if it shows when they run in a fresh worker.
  absl::StatusOr<std::optional<Difference>> ShownAfresh(absl::Span<const Case> cases) {
    context_.ReplaceWorkers();
    METAGATE_RETURN_IF_ERROR(runner_.Run(cases));
    if (!Shows(cases.size() - 1)) return std::nullopt;
    return DifferenceAt(cases.back(), cases.size() - 1);
  }

  // A failure gets a worker to itself. A worker costs as much as 200 cases, so warnings share one.
  absl::StatusOr<Difference> Confirm(const Picks& picks, bool& worker_is_fresh, Finding& finding) {
    const std::map<size_t, Difference>& seen = run_.pairs[group_.pair].seen;
    const auto first = seen.find(picks.smallest_index);
    // An invalid call may do anything, so it is not run again.
    if (group_.kind == Kind::kUnguarded && first != seen.end()) return first->second;
    if (!IsUnexpected()) {
      const bool whole =
          first != seen.end() && first->second.predicted.ok() && first->second.real.ok();
      return whole ? first->second : RunAlone(*picks.smallest);
    }
    if (const Difference* seen = SeenExhausted(picks);
        seen && group_.status == FindingStatus::kWarn)
      return *seen;
    if (group_.status == FindingStatus::kFail || !worker_is_fresh) context_.ReplaceWorkers();
    worker_is_fresh = true;
    METAGATE_ASSIGN_OR_RETURN(Difference witness, RunAlone(picks.shrunk.value_or(*picks.smallest)));
    if (Shows(0)) return witness;

    METAGATE_ASSIGN_OR_RETURN(std::optional<Difference> shown, ShownUnshrunk(picks));
    // What an unusual call finds in memory after other calls is a matter of chance.
    const bool by_chance = group_.kind == Kind::kValues && group_.region.cases.IsIn(run_.unusual);
    if (!shown && group_.status == FindingStatus::kFail && !by_chance) {
      METAGATE_ASSIGN_OR_RETURN(shown, ShownAfterOthers(picks, finding));
    }
    if (shown) return *std::move(shown);
    if (group_.kind == Kind::kValues) group_.status = finding.status = FindingStatus::kWarn;
    finding.AddNote(
        "it did not show again in a fresh worker, so it depends on earlier calls or on chance");
    return first != seen.end() ? first->second : witness;
  }

  absl::StatusOr<std::optional<Difference>> ShownUnshrunk(const Picks& picks) {
    const size_t others = group_.status == FindingStatus::kFail ? kUnshrunkTrials : 0;
    METAGATE_ASSIGN_OR_RETURN(std::vector<Case> cases,
                              run_.cases.Collect(group_.region.cases.Spread(others)));
    std::erase(cases, *picks.smallest);
    std::ranges::stable_sort(cases, {}, ByComplexity(context_.op()));
    if (picks.shrunk) cases.insert(cases.begin(), *picks.smallest);
    for (const Case& call : cases) {
      METAGATE_ASSIGN_OR_RETURN(std::optional<Difference> shown, ShownAfresh({&call, 1}));
      if (shown) return shown;
    }
    return std::nullopt;
  }

  // Runs the smallest case after ever more of the valid ones that ran before it.
  absl::StatusOr<std::optional<Difference>> ShownAfterOthers(const Picks& picks, Finding& finding) {
    const size_t index = picks.smallest_index;
    const CaseSet before =
        CaseSet::FirstOf(index + 1) - CaseSet::FirstOf(index - std::min(index, kLongestHistory));
    METAGATE_ASSIGN_OR_RETURN(const std::vector<Case> history,
                              run_.cases.Collect(before - run_.invalid));
    for (size_t count = 1, tried = 0; tried + 1 < history.size(); tried = count, count *= 8) {
      count = std::min(count, history.size() - 1);
      const auto cases = absl::MakeConstSpan(history).last(count + 1);
      METAGATE_ASSIGN_OR_RETURN(std::optional<Difference> shown, ShownAfresh(cases));
      if (!shown) continue;
      finding.AddNote(
          absl::StrCat("it depends on earlier calls: in a fresh worker it shows only after ",
                       Counted(count, "other case")));
      if (count > kListedHistory) return shown;
      for (const Case& call : cases.first(count)) finding.after.push_back(ToString(call));
      return shown;
    }
    return std::nullopt;
  }

  bool IsUnexpected() const {
    return group_.status == FindingStatus::kFail || group_.status == FindingStatus::kWarn;
  }

  // A shrunk example must stay in its finding, and so outside other expectations.
  bool IsExpectedElsewhere(const Difference& failure) const {
    return std::ranges::any_of(context_.EntriesOf(group_.pair), [&](const Expectation* entry) {
      return entry != group_.entry && Expects(*entry, context_.op(), group_.kind, failure);
    });
  }

  absl::StatusOr<Case> Simplest(const Difference& sampled) {
    const Op& op = context_.op();
    // A step that broke another relation might be invalid.
    const auto breaks_more = [&, own = run_.relations ? run_.relations->Of(sampled.call)
                                                      : Departure()](const Case& step) {
      return run_.relations &&
             std::ranges::any_of(run_.relations->Of(step).broken, [&](const Relation* each) {
               return (each->firm || run_.Assumes(each)) && !Contains(own.broken, each);
             });
    };
    const auto steps = [&](const Case& call) {
      std::vector<Case> below =
          facts_.examples.empty() ? SimplerCases(op, call) : NearerCases(op, facts_.examples, call);
      std::erase_if(below, [&](const Case& step) {
        return !group_.region.when.Holds(op, step) || !context_.IsInDomain(step) ||
               breaks_more(step);
      });
      return below;
    };
    const std::string key = CauseKey(group_.kind, sampled.predicted, sampled.real);
    const auto is_alike = [&](const Difference& step) {
      return step.predicted.status == sampled.predicted.status &&
             step.real.status == sampled.real.status &&
             (sampled.real.Find<remark::Outside>() || !step.real.Find<remark::Outside>()) &&
             (op.ufunc || CauseKey(group_.kind, step.predicted, step.real) == key) &&
             !IsExpectedElsewhere(step);
    };
    int trials = group_.kind == Kind::kCrash ? kCrashShrinkTrials
                 : sampled.call.with.empty() ? kShrinkTrials
                                             : kCheckShrinkTrials;
    absl::Status status;
    Case best =
        Reduce(sampled.call, steps, [&](absl::Span<const Case> below) -> std::optional<size_t> {
          for (size_t next = 0; next < below.size() && trials > 0; next += kShrinkBatch) {
            const auto batch = below.subspan(next, kShrinkBatch);
            trials -= static_cast<int>(batch.size());
            status = runner_.Run(batch, run_.detailed);
            if (status.ok()) status = runner_.DropPlainKinds(batch);
            for (size_t i = 0; i < batch.size(); ++i) {
              if (!status.ok() || Hung(i)) return std::nullopt;
              if (Shows(i) && is_alike(DifferenceAt(batch[i], i))) return next + i;
            }
          }
          return std::nullopt;
        });
    METAGATE_RETURN_IF_ERROR(status);
    return best;
  }

  Finding Describe() const {
    Finding finding{.op = context_.op().name.str(),
                    .kind = group_.kind,
                    .meta = meta().name,
                    .real = real().name,
                    .status = group_.status,
                    .cases = group_.region.cases.Count(),
                    .when = group_.region.when.ToString(),
                    .passing_inside = group_.region.passing_inside,
                    .note = group_.note,
                    .symptom = group_.symptom};
    if (group_.entry != nullptr) {
      finding.reason = group_.entry->reason;
      finding.link = group_.entry->link;
      finding.location = group_.entry->location;
    }
    return finding;
  }

  absl::Status Show(const Finding& finding, const Difference& example,
                    const std::vector<Case>& cases) {
    std::vector<Difference> witnesses = {example};
    METAGATE_RETURN_IF_ERROR(runner_.Run(cases));
    for (size_t i = 0; i < cases.size(); ++i) witnesses.push_back(DifferenceAt(cases[i], i));
    SideInfo targeted = meta();
    targeted.device = runner_.target();
    context_.instruments().observer->Observe(finding, targeted, real(), witnesses);
    return absl::OkStatus();
  }

  const SideInfo& meta() const { return context_.sides().MetaOf(group_.pair).info(); }
  const SideInfo& real() const { return context_.sides().RealOf(group_.pair).info(); }

  OpContext& context_;
  const OpRun& run_;
  CaseGroup& group_;
  OpFacts& facts_;
  PairRunner runner_;
};

}  // namespace

absl::StatusOr<std::vector<Finding>> MakeFindings(OpContext& context, const OpRun& run,
                                                  std::vector<CaseGroup>& groups,
                                                  const Sources& sources) {
  constexpr size_t kMostExamples = 16;
  if (groups.empty()) return std::vector<Finding>();
  OpFacts facts{.sources = sources};
  if (run.cases.Has(Part::kExample)) {
    METAGATE_ASSIGN_OR_RETURN(
        facts.examples, run.cases.Collect(run.cases.Of(Part::kExample).Spread(kMostExamples)));
  }
  METAGATE_ASSIGN_OR_RETURN(std::vector<Picks> picks,
                            PickCases(context, run, facts.examples, groups));
  for (size_t c = 0; c < groups.size(); ++c)
    METAGATE_RETURN_IF_ERROR(FindingMaker(context, run, groups[c], facts).Shrink(picks[c]));
  std::vector<Joinable> findings;
  bool worker_is_fresh = false;
  std::map<std::pair<size_t, Kind>, size_t> unsteady;
  for (size_t c = 0; c < groups.size(); ++c) {
    METAGATE_RETURN_IF_ERROR(FindingMaker(context, run, groups[c], facts)
                                 .Examine(picks[c], worker_is_fresh, unsteady, findings));
  }
  return JoinedByFix(std::move(findings));
}

}  // namespace metagate
