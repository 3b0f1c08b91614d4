#include <algorithm>
#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/gate/joining.h"
#include "metagate/gate/promotion_oracle.h"
#include "metagate/gate/rules/rules.h"
#include "metagate/gate/steps.h"
#include "metagate/result/cause.h"
#include "metagate/result/promise.h"
#include "metagate/samples/edges.h"
#include "metagate/samples/nearer.h"
#include "metagate/samples/smaller.h"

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
  std::pair<Distance, Complexity> complexity{};
  std::optional<Case> shrunk;
  std::vector<Case> all;  // Only for an observer.
};

absl::StatusOr<std::vector<Picks>> PickCases(const OpContext& context, const OpRun& run,
                                             absl::Span<const Case> examples,
                                             const std::vector<CaseGroup>& groups) {
  std::vector<Picks> picks(groups.size());
  const CaseSet of_checks = run.cases.Of(Part::kCheck);
  CaseSet grouped;
  for (const CaseGroup& group : groups) grouped |= group.cause.cases;
  METAGATE_RETURN_IF_ERROR(run.cases.Replay([&](size_t index, const Case& call) {
    if (!grouped.Contains(index)) return;
    std::pair complexity(DistanceFrom(context.op(), examples, call),
                         ComplexityOf(context.op(), call));
    complexity.first[0] += std::ssize(call.with) + (of_checks.Contains(index) ? 2 : 0);
    for (size_t c = 0; c < groups.size(); ++c) {
      if (!groups[c].cause.cases.Contains(index)) continue;
      Picks& pick = picks[c];
      if (!pick.smallest || complexity < pick.complexity) {
        pick.smallest = call;
        pick.smallest_index = index;
        pick.complexity = complexity;
      }
      const bool room = groups[c].kind != Kind::kCrash || pick.all.size() < kCrashWitnesses;
      if (context.options().observer != nullptr && room) pick.all.push_back(call);
    }
  }));
  return picks;
}

// The strides on which a shrunk example's sides part, and whether it takes an expanded operand.
std::string StrideSignature(const Difference& example) {
  bool expanded = false;
  ForEachTensor(example.call,
                [&](const Tensor& tensor) { expanded |= Contains(tensor.strides, 0); });
  std::string signature = expanded ? " expanded" : "";
  for (const Outcome* outcome : {&example.real, &example.predicted}) {
    for (const Output& output : outcome->outputs) {
      if (const auto* tensor = output.value.As<Tensor>())
        absl::StrAppend(&signature, " {", absl::StrJoin(tensor->strides, ","), "}");
    }
  }
  return signature;
}

// What findings share when they have one cause. Ufuncs share their code, but other ops have one
// cause only if they have one meta function.
std::string CauseOf(const Op& op, const Finding& finding, const std::string& symptom,
                    const std::optional<Difference>& example) {
  constexpr size_t kTellingLength = 40;
  if (!finding.reason.empty())
    return absl::StrCat(finding.location, " ", finding.reason, " ", finding.when);
  if (finding.kind == Kind::kMissing && finding.cases > 0) return "missing";
  if (finding.kind == Kind::kUnchecked || finding.kind == Kind::kNoBackward) return finding.note;
  const bool refusal =
      example && (finding.kind == Kind::kAccepts || finding.kind == Kind::kRejects);
  if (!op.ufunc && finding.cases > 0) {
    const std::string key =
        example ? CauseKey(finding.kind, example->predicted, example->real) : "";
    return absl::StrJoin({finding.source.empty() || !symptom.empty() ? finding.op : finding.source,
                          symptom, key, refusal || !symptom.empty() ? "" : finding.when},
                         " ");
  }
  // A refusal says its own cause. Its first words are enough, without the sizes that it quotes.
  if (refusal) {
    std::string message = (example->real.ok() ? example->predicted : example->real).message;
    std::erase_if(message, absl::ascii_isdigit);
    if (!message.empty()) return absl::CEscape(message.substr(0, kTellingLength));
  }
  // Ops may go wrong on the same layouts in opposite ways.
  if (example && finding.kind == Kind::kStrides) return finding.when + StrideSignature(*example);
  return finding.when;
}

// Without the remarks that a finding has fields for, or that are only hints for the engine.
std::string ShownOutcome(Outcome outcome) {
  std::erase_if(outcome.remarks, [](const Remark& remark) {
    return remark.type >= Remark::kNotes || remark.type == Remark::kGuards;
  });
  for (Remark& remark : outcome.remarks) {
    if (remark.type == Remark::kFails && remark.details.size() > 2) remark.details.resize(2);
  }
  return ToString(outcome);
}

// What all of one op's findings draw on.
struct Surroundings {
  std::vector<Case> examples;
  const Sources& sources;
  std::map<std::string, std::pair<Impact, std::string>> impacts;  // By example and real side.
};

// Runs cases on the two sides of one group.
class FindingMaker {
 public:
  FindingMaker(OpContext& context, const OpRun& run, const CaseGroup& group, Surroundings& around)
      : context_(context),
        run_(run),
        group_(group),
        around_(around),
        runner_(context, group.pair) {}

  absl::Status Shrink(Picks& picks) {
    if (!picks.smallest || !IsUnexpected() || !context_.options().shrink ||
        group_.kind == Kind::kMissing || !IsWorthShrinking(*picks.smallest))
      return absl::OkStatus();
    if (SeenExhausted(picks) != nullptr) return absl::OkStatus();
    METAGATE_ASSIGN_OR_RETURN(const Difference sampled, RunAlone(*picks.smallest));
    if (!Shows(0) || Hung(0)) return absl::OkStatus();
    METAGATE_ASSIGN_OR_RETURN(Case shrunk, Simplest(sampled));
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
      if (!Has(kKernelKinds, group_.kind) && !IsForKernelAlone(example->call))
        finding.predicted = ShownOutcome(example->predicted);
      finding.real_outcome = ShownOutcome(example->real);
      if (group_.kind == Kind::kPromotion && finding.note.empty() && context_.op().ufunc) {
        finding.note = DescribePromotion(*context_.op().ufunc, example->call);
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
    if (example) METAGATE_RETURN_IF_ERROR(Consult(example->call, finding));
    finding.cause = CauseOf(context_.op(), finding, group_.symptom, example);
    if (context_.options().rerun) finding.rerun = context_.options().rerun(finding);
    if (example && context_.options().observer != nullptr)
      METAGATE_RETURN_IF_ERROR(Show(finding, *example, picks.all));
    findings.push_back({std::move(finding), example ? PathOf(*example) : ""});
    return absl::OkStatus();
  }

 private:
  // Says where the fault is, what the kernel does instead, and what it breaks.
  void Explain(const Difference& example, Finding& finding) {
    const Sources& sources = around_.sources;
    const bool of_backward =
        group_.kind == Kind::kBackward || Has(ChecksOf(example.call), Check::kBackward);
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
    if (group_.status != FindingStatus::kFail || !context_.options().try_compiled) return;
    const auto [known, is_new] = around_.impacts.try_emplace(finding.example + finding.real);
    if (is_new) {
      context_.options().try_compiled(example.call, real(), finding);
      known->second = {finding.impact, finding.impact_detail};
    }
    std::tie(finding.impact, finding.impact_detail) = known->second;
  }

  std::string PathOf(const Difference& example) const {
    if (!around_.sources.unreached || !IsUnexpected() || !Has(kOutputKinds, group_.kind) ||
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
  absl::Status Consult(Case call, Finding& finding) const {
    call.with.clear();
    for (Side* side : context_.options().consulted) {
      if (side->info().name == finding.meta || side->info().name == finding.real) continue;
      Outcome outcome;
      METAGATE_RETURN_IF_ERROR(
          RunOne(*side, call, context_.MakeBatch({}, /*messages=*/true), outcome));
      finding.third = side->info().name;
      finding.third_outcome = ShownOutcome(std::move(outcome));
      break;
    }
    return absl::OkStatus();
  }

  bool Shows(size_t i) const {
    const auto is_own = [&](const Breach& breach) {
      return breach.symptom == group_.symptom && breach.weight != Breach::kRefuted;
    };
    return Has(runner_.Kinds(i), group_.kind) &&
           (group_.symptom.empty() || std::ranges::any_of(runner_.Breaches(i), is_own));
  }

  // A breach that only warns is about the op as a whole, and compiling takes long.
  bool IsWorthShrinking(const Case& call) const {
    return !context_.HasSpent(1) &&
           (group_.symptom.empty() || group_.status != FindingStatus::kWarn) &&
           group_.kind != Kind::kNoBackward && !Has(ChecksOf(call), Check::kCompile);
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
    context_.StartVisit();
    METAGATE_RETURN_IF_ERROR(runner_.Run(cases));
    if (!Shows(cases.size() - 1)) return std::nullopt;
    return DifferenceAt(cases.back(), cases.size() - 1);
  }

  // A failure gets a worker to itself. A worker costs as much as 200 cases, so warnings share one.
  absl::StatusOr<Difference> Confirm(const Picks& picks, bool& worker_is_fresh, Finding& finding) {
    const std::map<size_t, Difference>& seen = run_.pairs[group_.pair].seen;
    const auto first = seen.find(picks.smallest_index);
    if (!IsUnexpected()) {
      const bool whole =
          first != seen.end() && first->second.predicted.ok() && first->second.real.ok();
      return whole ? first->second : RunAlone(*picks.smallest);
    }
    if (const Difference* seen = SeenExhausted(picks);
        seen && group_.status == FindingStatus::kWarn)
      return *seen;
    if (group_.status == FindingStatus::kFail || !worker_is_fresh) context_.StartVisit();
    worker_is_fresh = true;
    METAGATE_ASSIGN_OR_RETURN(Difference witness, RunAlone(picks.shrunk.value_or(*picks.smallest)));
    if (Shows(0)) return witness;

    METAGATE_ASSIGN_OR_RETURN(std::optional<Difference> shown, ShownUnshrunk(picks));
    if (!shown && group_.status == FindingStatus::kFail) {
      METAGATE_ASSIGN_OR_RETURN(shown, ShownAfterOthers(picks, finding));
    }
    if (shown) return *std::move(shown);
    finding.AddNote(
        "it did not show again in a fresh worker, so it depends on earlier calls or on chance");
    return first != seen.end() ? first->second : witness;
  }

  absl::StatusOr<std::optional<Difference>> ShownUnshrunk(const Picks& picks) {
    const size_t others = group_.status == FindingStatus::kFail ? kUnshrunkTrials : 0;
    METAGATE_ASSIGN_OR_RETURN(std::vector<Case> cases,
                              run_.cases.Collect(group_.cause.cases.Spread(others)));
    std::erase(cases, *picks.smallest);
    std::ranges::stable_sort(cases, {}, ByComplexity(context_.op()));
    if (picks.shrunk) cases.insert(cases.begin(), *picks.smallest);
    for (const Case& call : cases) {
      METAGATE_ASSIGN_OR_RETURN(std::optional<Difference> shown, ShownAfresh({&call, 1}));
      if (shown) return shown;
    }
    return std::nullopt;
  }

  // Runs the smallest case after ever more of those that ran before it.
  absl::StatusOr<std::optional<Difference>> ShownAfterOthers(const Picks& picks, Finding& finding) {
    const size_t index = picks.smallest_index;
    const CaseSet before =
        CaseSet::FirstOf(index + 1) - CaseSet::FirstOf(index - std::min(index, kLongestHistory));
    METAGATE_ASSIGN_OR_RETURN(const std::vector<Case> history, run_.cases.Collect(before));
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
    Case best = sampled.call;
    const std::string key = CauseKey(group_.kind, sampled.predicted, sampled.real);
    int trials = group_.kind == Kind::kCrash ? kCrashShrinkTrials
                 : best.with.empty()         ? kShrinkTrials
                                             : kCheckShrinkTrials;
    std::vector<Case> steps;
    size_t next = 0;
    for (bool improved = true; trials > 0;) {
      if (improved) {
        steps = around_.examples.empty() ? SimplerCases(context_.op(), best)
                                         : NearerCases(context_.op(), around_.examples, best);
        std::erase_if(steps, [this](const Case& call) {
          return !group_.cause.when.Holds(context_.op(), call) || !context_.IsInDomain(call);
        });
        next = 0;
        improved = false;
      }
      const auto batch = absl::MakeConstSpan(steps).subspan(next, kShrinkBatch);
      if (batch.empty()) break;
      METAGATE_RETURN_IF_ERROR(runner_.Run(batch, run_.detailed));
      METAGATE_RETURN_IF_ERROR(runner_.DropPlainKinds(batch));
      next += batch.size();
      trials -= static_cast<int>(batch.size());
      for (size_t i = 0; i < batch.size() && !improved; ++i) {
        if (Hung(i)) return best;
        improved = Shows(i) && runner_.Predicted(i).status == sampled.predicted.status &&
                   runner_.Real(i).status == sampled.real.status &&
                   (context_.op().ufunc ||
                    CauseKey(group_.kind, runner_.Predicted(i), runner_.Real(i)) == key) &&
                   !IsExpectedElsewhere(DifferenceAt(batch[i], i));
        if (improved) best = batch[i];
      }
    }
    return best;
  }

  Finding Describe() const {
    Finding finding{.op = context_.op().name.str(),
                    .kind = group_.kind,
                    .meta = meta().name,
                    .real = real().name,
                    .status = group_.status,
                    .cases = group_.cause.cases.Count(),
                    .when = group_.cause.when.ToString(),
                    .passing_inside = group_.cause.passing_inside,
                    .note = group_.note};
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
    return context_.options().observer->Observe(finding, targeted, real(), witnesses);
  }

  const SideInfo& meta() const { return context_.sides().MetaOf(group_.pair).info(); }
  const SideInfo& real() const { return context_.sides().RealOf(group_.pair).info(); }

  OpContext& context_;
  const OpRun& run_;
  const CaseGroup& group_;
  Surroundings& around_;
  PairRunner runner_;
};

}  // namespace

absl::StatusOr<std::vector<Finding>> MakeFindings(OpContext& context, const OpRun& run,
                                                  const std::vector<CaseGroup>& groups,
                                                  const Sources& sources) {
  constexpr size_t kMostExamples = 16;
  if (groups.empty()) return std::vector<Finding>();
  Surroundings around{.sources = sources};
  if (run.cases.Has(Part::kExample)) {
    METAGATE_ASSIGN_OR_RETURN(
        around.examples, run.cases.Collect(run.cases.Of(Part::kExample).Spread(kMostExamples)));
  }
  METAGATE_ASSIGN_OR_RETURN(std::vector<Picks> picks,
                            PickCases(context, run, around.examples, groups));
  for (size_t c = 0; c < groups.size(); ++c)
    METAGATE_RETURN_IF_ERROR(FindingMaker(context, run, groups[c], around).Shrink(picks[c]));
  std::vector<Joinable> findings;
  bool worker_is_fresh = false;
  std::map<std::pair<size_t, Kind>, size_t> unsteady;
  for (size_t c = 0; c < groups.size(); ++c) {
    METAGATE_RETURN_IF_ERROR(FindingMaker(context, run, groups[c], around)
                                 .Examine(picks[c], worker_is_fresh, unsteady, findings));
  }
  return JoinedByFix(std::move(findings));
}

}  // namespace metagate
