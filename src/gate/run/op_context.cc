#include "metagate/gate/run/op_context.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "metagate/core/contains.h"
#include "metagate/core/text.h"
#include "metagate/expectations/cover_table.h"
#include "metagate/expectations/symptom.h"

namespace metagate {
namespace {

CheckSet ChecksFor(const RunOptions& options, const Op& op) {
  const CheckSet usual = op.IsNode()     ? ChecksWith(&CheckSpec::for_nodes)
                         : op.IsCustom() ? kAllChecks
                                         : ChecksWith(&CheckSpec::for_builtin);
  return options.plan.checks.value_or(usual) & ~options.plan.checks_off;
}

// An entry for the fault of a check that is off says nothing of this run.
bool NeedsOtherChecks(const Expectation& entry, CheckSet checks) {
  const auto needs = [&](const Case& witness) { return (ChecksOf(witness) & ~checks) != 0; };
  if (!entry.cases.empty()) return false;
  return (entry.kind && (ChecksThatFind(*entry.kind) & ~checks) != 0) ||
         (!entry.witnesses.empty() && std::ranges::all_of(entry.witnesses, needs));
}

}  // namespace

std::vector<Side*> DistinctSides(const RunOptions& options) {
  std::vector<Side*> sides = options.plan.meta;
  for (Side* side : options.plan.real) {
    if (!Contains(sides, side)) sides.push_back(side);
  }
  return sides;
}

bool AppliesToPair(const Expectation& entry, const RunOptions& options, const SidePairs& sides,
                   size_t pair) {
  return NamesSides(entry, sides.MetaOf(pair).info().name, sides.RealOf(pair).info().name) &&
         NamesVersion(entry, options.policy.subject_version);
}

bool Expects(const Expectation& entry, const Op& op, Kind kind, const Difference& failure) {
  return !entry.skip && NamesKind(entry, kind) && Covers(entry, op, failure.call) &&
         ShowsSymptoms(op, kind, failure, entry.symptoms);
}

bool SpeaksOf(const Expectation& entry, const std::string& symptom) {
  return entry.symptoms.empty() || std::ranges::any_of(entry.symptoms, [&](const auto& words) {
           return absl::EqualsIgnoreCase(words, symptom);
         });
}

OpContext::OpContext(const RunOptions& options, const Op& op, Job& job, double seconds)
    : options_(options),
      op_(op),
      job_(job),
      checks_(ChecksFor(options, op)),
      seconds_(seconds),
      entries_(job.sides.pairs().size()) {
  for (const Domain& domain : options.plan.domains) {
    if (GlobMatches(domain.ops, op.name.view())) domain_.push_back(&domain.when);
  }
  for (const Expectation& entry : options.policy.expectations) {
    if (!NamesOp(entry, op_.name.view()) || NeedsOtherChecks(entry, checks_)) continue;
    bool applies = false;
    for (size_t pair = 0; pair < entries_.size(); ++pair) {
      if (!AppliesToPair(entry, options, job.sides, pair)) continue;
      entries_[pair].push_back(&entry);
      applies = true;
    }
    if (applies) all_entries_.push_back(&entry);
    if (applies && entry.skip) skips_.push_back(&entry);
  }
}

std::vector<CaseSet> OpContext::Skipped(absl::Span<const Case> cases) const {
  std::vector<CaseSet> skipped(entries_.size());
  if (skips_.empty()) return skipped;
  CoverTable table(op_, skips_);
  for (const Case& call : cases) table.Add(call);
  for (size_t pair = 0; pair < entries_.size(); ++pair) {
    for (const Expectation* entry : entries_[pair]) {
      if (entry->skip) skipped[pair] |= table.CoverOf(*entry);
    }
  }
  return skipped;
}

Batch OpContext::MakeBatch(absl::Span<const Case> cases, bool messages) const {
  return {.cases = cases,
          .messages = messages || !op_.ufunc,  // They tell causes apart.

          .job = job_.number,
          .generation = job_.generation,
          .profiler = options_.instruments.profiler,
          .apart = !op_.shares_worker,
          .checks = checks_,
          .timeout = prober_.Timeout(options_)};
}

bool OpContext::IsInDomain(const Case& call) const {
  return std::ranges::all_of(domain_,
                             [&](const Condition* when) { return when->Holds(op_, call); });
}

std::string OpContext::DomainText() const {
  return absl::StrJoin(domain_, "; and ",
                       [](std::string* out, const Condition* when) { *out += when->ToString(); });
}

bool OpContext::HasSpent(double part) const {
  return seconds_ > 0 && Profiler::SecondsSince(start_ns_) > part * seconds_;
}

PairRunner::PairRunner(const OpContext& context, size_t pair)
    : PairRunner(context, context.sides().MetaOf(pair), context.sides().RealOf(pair)) {
  pair_ = pair;
}

PairRunner::PairRunner(const OpContext& context, Side& meta, Side& real)
    : context_(context), sides_({&meta}, {&real}, context.policy().exact_strides) {}

absl::Status PairRunner::Run(absl::Span<const Case> cases, bool messages) {
  const std::vector<CaseSet> by_pair = context_.Skipped(cases);
  CaseSet skipped;
  for (size_t pair = 0; pair < by_pair.size(); ++pair) {
    if (pair_.value_or(pair) == pair) skipped |= by_pair[pair];
  }
  return sides_.Judge(context_.op(), context_.MakeBatch(cases, messages), {skipped});
}

absl::Status PairRunner::DropPlainKinds(absl::Span<const Case> cases) {
  return sides_.DropPlainKinds(context_.MakeBatch(cases, /*messages=*/false));
}

}  // namespace metagate
