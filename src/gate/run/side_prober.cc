#include "metagate/gate/run/side_prober.h"

#include <algorithm>

#include "metagate/core/status.h"
#include "metagate/gate/run/op_context.h"
#include "metagate/gate/triage/cause.h"
#include "metagate/samples/edges.h"

namespace metagate {
namespace {

constexpr double kLongSeconds = 3;
constexpr double kShortSeconds = 0.25;
constexpr int kMostSlow = 2;
constexpr int kMostCrashes = 24;
constexpr int kMostCostly = 48;  // Then nothing more is tried.
// A meta function that has taken so many single changes has no checks that the kernel lacks.
constexpr int64_t kEnoughTaken = 200;

absl::StatusOr<std::vector<Outcome>> RunOnReal(const OpContext& context,
                                               absl::Span<const Case> cases, double timeout) {
  const std::vector<CaseSet> skipped = context.Skipped(cases);
  Batch batch = context.MakeBatch(cases, /*messages=*/true);
  batch.timeout = timeout;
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
             : std::max(kLongSeconds, 10 * examples_seconds_);
}

absl::Status SideProber::AskReal(const OpContext& context, absl::Span<const Case> cases,
                                 absl::Span<Outcome> outcomes) {
  const bool first = examples_seconds_ == 0;
  const double brief = first ? 0 : std::max(kShortSeconds, 4 * examples_seconds_);
  const int64_t start = Profiler::NowNs();
  METAGATE_ASSIGN_OR_RETURN(std::vector<Outcome> answers, RunOnReal(context, cases, brief));
  if (first) examples_seconds_ = static_cast<double>(Profiler::NowNs() - start + 1) * 1e-9;
  for (size_t i = 0; i < cases.size(); ++i) {
    const bool is_long = IsPastLaunchLimits(cases[i]);
    bool costly = false;
    if (!first && IsExhausted(answers[i])) {
      // A busy machine can make any case miss the brief wait, so it gets a longer one.
      costly = slow_ >= kMostSlow;
      if (!costly && answers[i].status == Outcome::kTimedOut) {
        const int64_t retried = Profiler::NowNs();
        const double timeout = is_long ? std::max(kLongSeconds, brief) : Timeout(context.options());
        METAGATE_ASSIGN_OR_RETURN(const auto again, RunOnReal(context, {cases[i]}, timeout));
        answers[i] = again[0];
        slow_ +=
            static_cast<double>(Profiler::NowNs() - retried) * 1e-9 > 2 * brief || again[0].died();
      } else {
        ++slow_;
      }
    } else if (!first && answers[i].died()) {
      costly = ++crashes_ > kMostCrashes;
    }
    too_costly_ += costly;
    if (answers[i].status == Outcome::kNotApplicable && !answers[i].message.empty())
      unanswered_.try_emplace(Fingerprint(cases[i]), answers[i].message);
    outcomes[i] = costly
                      ? Outcome{.status = Outcome::kNotApplicable, .message = std::string(kLeftOut)}
                      : std::move(answers[i]);
  }
  return absl::OkStatus();
}

absl::Status SideProber::AskMeta(const OpContext& context, absl::Span<const Case> cases,
                                 absl::Span<Outcome> outcomes) {
  const Op& op = context.op();
  if (op.schemas.empty() || op.schemas[0].builtin || context.sides().pairs().empty() ||
      (taken_by_meta_ >= kEnoughTaken && !meta_is_strict_))
    return absl::OkStatus();
  const bool first = taken_by_meta_++ == 0;
  const CaseSet skipped = context.Skipped(cases)[0];
  std::vector<size_t> valid;
  for (size_t i = 0; i < cases.size(); ++i) {
    if (outcomes[i].ok() && !skipped.Contains(i)) valid.push_back(i);
  }
  Batch batch = context.MakeBatch(cases, /*messages=*/true);
  batch.target = context.sides().answers()[context.sides().pairs()[0].meta].target;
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
    outcomes[i].remarks = predicted[i].remarks;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Outcome>> SideProber::Ask(const OpContext& context,
                                                     absl::Span<const Case> cases, double until) {
  const bool first = examples_seconds_ == 0;
  // Small batches let the first costly cases, and the clock, decide about the others.
  const size_t most = first ? cases.size() : context.has_time_limit() || slow_ > 0 ? 8 : 256;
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
      if (!first && !context.IsInDomain(cases[next])) continue;
      positions.push_back(next);
      some.push_back(cases[next]);
    }
    std::vector<Outcome> answers(some.size());
    METAGATE_RETURN_IF_ERROR(AskReal(context, some, absl::MakeSpan(answers)));
    METAGATE_RETURN_IF_ERROR(AskMeta(context, some, absl::MakeSpan(answers)));
    for (size_t k = 0; k < some.size(); ++k) outcomes[positions[k]] = std::move(answers[k]);
  }
  return outcomes;
}

}  // namespace metagate
