#include "metagate/gate/run/side_prober.h"

#include <algorithm>
#include <utility>

#include "metagate/core/status.h"
#include "metagate/gate/run/op_context.h"
#include "metagate/gate/triage/cause.h"
#include "metagate/samples/edges.h"

namespace metagate {
namespace {

constexpr double kLongSeconds = 3;
constexpr double kShortSeconds = 0.25;
constexpr int kMostSlow = 2;
constexpr int kMostSlowOrdinary = 16;  // A kernel may be compiled for each dtype.
constexpr int kMostCrashes = 24;
constexpr int kMostCostly = 48;  // Then nothing more is tried.
// A meta function that has taken so many single changes has no checks that the kernel lacks.
constexpr int64_t kEnoughTaken = 200;

// The time of a batch, by its worker's own clock if it has one, so that a busy machine changes
// nothing.
struct Stopwatch {
  double own = 0;
  int64_t start_ns = Profiler::NowNs();

  double Seconds() const { return own > 0 ? own : Profiler::SecondsSince(start_ns); }
};

absl::StatusOr<std::vector<Outcome>> RunOnReal(const OpContext& context,
                                               absl::Span<const Case> cases, double timeout,
                                               Batch::Try attempt, Stopwatch& watch) {
  const std::vector<CaseSet> skipped = context.Skipped(cases);
  Batch batch = context.MakeBatch(cases, /*messages=*/true);
  batch.timeout = timeout;
  batch.attempt = attempt;
  batch.own_seconds = &watch.own;
  return RunOnAny(context.plan().real, batch, [&](const Side& side, size_t i) {
    for (size_t pair = 0; pair < skipped.size(); ++pair) {
      if (&context.sides().RealOf(pair) == &side && !skipped[pair].Contains(i)) return false;
    }
    return true;
  });
}

}  // namespace

double SideProber::Timeout(const RunOptions& options) const {
  return options.plan.full_timeout || examples_seconds_ == 0
             ? 0
             : std::max({kLongSeconds, 10 * examples_seconds_, 2 * slowest_seconds_});
}

absl::StatusOr<bool> SideProber::WaitLonger(const OpContext& context, const Case& call,
                                            Outcome& answer) {
  const Departure departure = relations_->Of(call);
  const bool ordinary = !departure.firm && !departure.grown;
  Costs& costs = costs_[ordinary];
  if (!IsExhausted(answer)) return ++costs.crashes <= kMostCrashes;
  // Long cases are few, and each is the only one of its kind.
  const bool is_long = IsPastLaunchLimits(call);
  if (!is_long && costs.slow++ >= (ordinary ? kMostSlowOrdinary : kMostSlow)) return false;
  if (answer.status != Outcome::kTimedOut) return true;
  const double timeout = ordinary || context.plan().full_timeout ? 0
                         : is_long ? std::max(kLongSeconds, 4 * examples_seconds_)
                                   : Timeout(context.options());
  Stopwatch watch;
  METAGATE_ASSIGN_OR_RETURN(const auto again,
                            RunOnReal(context, {call}, timeout, Batch::kLast, watch));
  answer = again[0];
  if (answer.ok()) slowest_seconds_ = std::max(slowest_seconds_, watch.Seconds());
  long_ones_were_slow_ |= is_long && answer.status == Outcome::kTimedOut;
  if (ordinary && answer.died()) costs.slow = kMostSlowOrdinary;
  return true;
}

absl::Status SideProber::AskReal(const OpContext& context, absl::Span<const Case> cases,
                                 absl::Span<Outcome> outcomes) {
  const bool first = examples_seconds_ == 0;
  const double brief = first ? 0 : std::max(kShortSeconds, 4 * examples_seconds_);
  Stopwatch watch;
  METAGATE_ASSIGN_OR_RETURN(std::vector<Outcome> answers,
                            RunOnReal(context, cases, brief, Batch::kBrief, watch));
  if (first) {
    examples_seconds_ = watch.Seconds();
    relations_.emplace(context.op(), cases);
    examples_leave_ = std::ranges::any_of(answers, &Outcome::Find<remark::Outside>);
  }
  for (size_t i = 0; i < cases.size(); ++i) {
    bool costly = false;
    if (!first && answers[i].died()) {
      METAGATE_ASSIGN_OR_RETURN(const bool kept, WaitLonger(context, cases[i], answers[i]));
      costly = !kept;
    }
    if (examples_leave_)
      std::erase_if(answers[i].remarks, std::mem_fn(&Remark::As<remark::Outside>));
    too_costly_ += costly;
    if (answers[i].status == Outcome::kNotApplicable && !answers[i].message.empty() &&
        answers[i].message != kLeftOut)
      unanswered_.try_emplace(Fingerprint(cases[i]), answers[i].message);
    outcomes[i] = costly
                      ? Outcome{.status = Outcome::kNotApplicable, .message = std::string(kLeftOut)}
                      : std::move(answers[i]);
  }
  return absl::OkStatus();
}

absl::Status SideProber::AskMeta(const OpContext& context, absl::Span<const Case> cases,
                                 absl::Span<Outcome> outcomes) {
  if (!context.op().IsCustom() || context.sides().pairs().empty() ||
      (taken_by_meta_ >= kEnoughTaken && !meta_is_strict_))
    return absl::OkStatus();
  const bool first = taken_by_meta_++ == 0;
  const CaseSet skipped = context.Skipped(cases)[0];
  std::vector<size_t> valid;
  for (size_t i = 0; i < cases.size(); ++i) {
    if (outcomes[i].ok() && !skipped.Contains(i)) valid.push_back(i);
  }
  Batch batch = context.MakeBatch(cases, /*messages=*/true);
  batch.target = context.sides().TargetOf(0);
  batch.probing = true;
  std::vector<Outcome> predicted(cases.size());
  METAGATE_RETURN_IF_ERROR(
      RunSome(context.sides().MetaOf(0), batch, valid, absl::MakeSpan(predicted)));
  for (const size_t i : valid) {
    taken_by_meta_ += predicted[i].ok();
    if (!predicted[i].refused() || predicted[i].remarks.empty()) continue;
    // A check that refuses an example is at fault, and says nothing of the op's domain.
    if (first) refusals_of_examples_.insert(RefusalKey(predicted[i]));
    if (refusals_of_examples_.contains(RefusalKey(predicted[i]))) continue;
    meta_is_strict_ |= RefusesOnPurpose(predicted[i]);
    if (RefusesOnPurpose(predicted[i]))
      outcomes[i].SetStatus(Outcome::kRejected, predicted[i].message);
    outcomes[i].remarks.push_back(predicted[i].remarks[0]);
  }
  return absl::OkStatus();
}

// A meta function takes a millisecond or so, once it has been called.
absl::Status SideProber::TimeMeta(const OpContext& context, const Case& call) {
  constexpr double kSlowSeconds = 0.1;
  if (spares_the_meta_ || taken_by_meta_ < 2 || context.Skipped({call})[0].Contains(0))
    return absl::OkStatus();
  Batch batch = context.MakeBatch({&call, 1}, /*messages=*/false);
  batch.target = context.sides().TargetOf(0);
  for (int tries = 0; tries < 3; ++tries) {
    Stopwatch watch;
    batch.own_seconds = &watch.own;
    METAGATE_ASSIGN_OR_RETURN(const auto said, RunAll(context.sides().MetaOf(0), batch));
    if (!said[0].ok() || watch.Seconds() < kSlowSeconds) return absl::OkStatus();
  }
  spares_the_meta_ = true;
  return absl::OkStatus();
}

bool SideProber::IsTooLargeForMeta(const Case& call) {
  constexpr int64_t kSmall = 20;
  constexpr int kMostLarge = 32;
  const auto is_large = [](const Tensor& tensor) {
    return std::ranges::any_of(tensor.sizes, [](int64_t size) { return size > kSmall; });
  };
  return spares_the_meta_ && HasTensor(call, is_large) &&
         (relations_->Of(call).grown || IsPastLaunchLimits(call) || ++large_cases_ > kMostLarge);
}

absl::StatusOr<std::vector<Outcome>> SideProber::Ask(const OpContext& context,
                                                     absl::Span<const Case> cases, double until) {
  const bool first = examples_seconds_ == 0;
  // Small batches let the first costly cases, and the clock, decide about the others.
  const size_t most = first ? cases.size()
                      : context.has_time_limit() || costs_[0].slow + costs_[1].slow > 0 ? 8
                                                                                        : 256;
  std::vector<Outcome> outcomes(
      cases.size(), {.status = Outcome::kNotApplicable, .message = std::string(kLeftOut)});
  for (size_t next = 0; next < cases.size();) {
    if (!first && context.HasSpent(until)) {
      ran_out_of_time_ = true;
      break;
    }
    if (too_costly_ >= kMostCostly) break;
    std::vector<size_t> positions;
    std::vector<Case> some;
    for (; next < cases.size() && some.size() < most; ++next) {
      if (last_valid_ && IsPastLaunchLimits(cases[next]))
        METAGATE_RETURN_IF_ERROR(TimeMeta(context, *std::exchange(last_valid_, std::nullopt)));
      if (!first && (!context.IsInDomain(cases[next]) || IsTooLargeForMeta(cases[next]))) continue;
      positions.push_back(next);
      some.push_back(cases[next]);
    }
    std::vector<Outcome> answers(some.size());
    METAGATE_RETURN_IF_ERROR(AskReal(context, some, absl::MakeSpan(answers)));
    METAGATE_RETURN_IF_ERROR(AskMeta(context, some, absl::MakeSpan(answers)));
    if (first) METAGATE_RETURN_IF_ERROR(TimeMeta(context, some[0]));
    for (size_t k = 0; k < some.size(); ++k) {
      if (answers[k].ok() && !IsPastLaunchLimits(some[k])) last_valid_ = some[k];
      outcomes[positions[k]] = std::move(answers[k]);
    }
  }
  return outcomes;
}

}  // namespace metagate
