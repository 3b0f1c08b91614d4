#include "metagate/check/findings.h"

#include <algorithm>
#include <optional>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/check/promotion_oracle.h"
#include "metagate/check/shrink.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"

namespace metagate {
namespace {

constexpr size_t kShrinkBatch = 8;
constexpr int kShrinkTrials = 400;
// Each crashing trial costs a worker, and each hanging one a whole timeout.
constexpr int kCrashShrinkTrials = 24;
constexpr size_t kCrashWitnesses = 16;

// The sampled cases of one claim that its finding needs.
struct Picks {
  std::optional<Case> smallest;
  Complexity complexity{};
  std::optional<Case> shrunk;
  std::vector<Case> all;  // Only for an observer.
};

absl::StatusOr<std::vector<Picks>> PickCases(const OpContext& context, const Survey& survey,
                                             const std::vector<Claim>& claims) {
  std::vector<Picks> picks(claims.size());
  CaseSet claimed;
  for (const Claim& claim : claims) claimed |= claim.cause.cases;
  METAGATE_RETURN_IF_ERROR(survey.cases.Replay([&](size_t index, const Case& call) {
    if (!claimed.Contains(index)) return;
    const Complexity complexity = ComplexityOf(call);
    for (size_t c = 0; c < claims.size(); ++c) {
      if (!claims[c].cause.cases.Contains(index)) continue;
      Picks& pick = picks[c];
      if (!pick.smallest || complexity < pick.complexity) {
        pick.smallest = call;
        pick.complexity = complexity;
      }
      const bool room = claims[c].kind != Kind::kCrash || pick.all.size() < kCrashWitnesses;
      if (context.options().observer != nullptr && room) pick.all.push_back(call);
    }
  }));
  return picks;
}

// The strides on which a shrunk example's sides part, and whether it takes an expanded operand.
std::string StrideSignature(const Witness& example) {
  bool expanded = false;
  ForEachTensor(example.call, [&](const Tensor& tensor) {
    expanded |= absl::c_linear_search(tensor.strides, 0);
  });
  std::string signature = expanded ? " expanded" : "";
  for (const Outcome* outcome : {&example.real, &example.predicted}) {
    for (const Output& output : outcome->outputs) {
      if (const auto* tensor = output.value.As<Tensor>())
        absl::StrAppend(&signature, " {", absl::StrJoin(tensor->strides, ","), "}");
    }
  }
  return signature;
}

// What findings of different ops share when they have one cause.
std::string CauseOf(const Finding& finding, const std::optional<Witness>& example) {
  constexpr size_t kTellingLength = 40;
  if (!finding.reason.empty())
    return absl::StrCat(finding.location, " ", finding.reason, " ", finding.when);
  if (finding.kind == Kind::kMissing && finding.cases > 0) return "missing";
  // A refusal says its own cause. Its first words are enough, without the sizes that it quotes.
  if (example && (finding.kind == Kind::kAccepts || finding.kind == Kind::kRejects)) {
    std::string message = (example->real.ok() ? example->predicted : example->real).message;
    std::erase_if(message, absl::ascii_isdigit);
    if (!message.empty()) return absl::CEscape(message.substr(0, kTellingLength));
  }
  // Ops may go wrong on the same layouts in opposite ways.
  if (example && finding.kind == Kind::kStrides) return finding.when + StrideSignature(*example);
  return finding.when;
}

// Runs cases on the two sides of one claim.
class ClaimExaminer {
 public:
  ClaimExaminer(OpContext& context, Claim& claim)
      : context_(context),
        claim_(claim),
        meta_(context.panel().MetaOf(claim.pair)),
        real_(context.panel().RealOf(claim.pair)),
        panel_({&meta_}, {&real_}, context.options().exact_strides) {}

  absl::Status Shrink(Picks& picks) {
    if (!picks.smallest || !IsUnexpected() || !context_.options().shrink ||
        claim_.kind == Kind::kMissing)
      return absl::OkStatus();
    METAGATE_ASSIGN_OR_RETURN(const Witness sampled, Witnessed(*picks.smallest));
    if (!Shows(0) || Hung(0)) return absl::OkStatus();
    METAGATE_ASSIGN_OR_RETURN(Case shrunk, Simplest(sampled));
    if (shrunk != sampled.call) picks.shrunk = std::move(shrunk);
    return absl::OkStatus();
  }

  absl::StatusOr<Finding> Examine(const Picks& picks, const Survey& survey, bool& worker_is_fresh) {
    std::optional<Witness> example;
    if (picks.smallest && claim_.status != FindingStatus::kSkip) {
      METAGATE_ASSIGN_OR_RETURN(example, Confirm(picks, worker_is_fresh));
    }
    Finding finding = Describe(survey);
    if (picks.smallest) finding.example = ToString(example ? example->call : *picks.smallest);
    if (example) {
      finding.predicted = ToString(example->predicted);
      finding.real_outcome = ToString(example->real);
      if (claim_.kind == Kind::kPromotion && finding.note.empty() && context_.op().ufunc) {
        finding.note = DescribePromotion(*context_.op().ufunc, example->call);
      }
    }
    finding.cause = CauseOf(finding, example);
    if (context_.options().rerun) finding.rerun = context_.options().rerun(finding);
    if (example && context_.options().observer != nullptr)
      METAGATE_RETURN_IF_ERROR(Show(finding, *example, picks.all));
    return finding;
  }

 private:
  absl::Status Try(absl::Span<const Case> cases, bool messages) {
    return panel_.Judge(
        context_.op(), context_.MakeBatch(cases, messages),
        [this](size_t /*pair*/, const Case& call) { return context_.Skips(claim_.pair, call); });
  }
  bool Shows(size_t i) const { return (panel_.pairs()[0].kinds[i] & Bit(claim_.kind)) != 0; }
  const Outcome& Predicted(size_t i) const {
    return panel_.lanes()[panel_.pairs()[0].meta].outcomes[i];
  }
  const Outcome& Real(size_t i) const { return panel_.lanes()[panel_.pairs()[0].real].outcomes[i]; }
  bool Hung(size_t i) const {
    return Predicted(i).status == Outcome::kTimedOut || Real(i).status == Outcome::kTimedOut;
  }

  absl::StatusOr<Witness> Witnessed(const Case& call) {
    METAGATE_RETURN_IF_ERROR(Try({&call, 1}, /*messages=*/true));
    return Witness{call, Predicted(0), Real(0)};
  }

  // A failure gets a worker to itself. A worker costs as much as 200 cases, so warnings share one.
  absl::StatusOr<Witness> Confirm(const Picks& picks, bool& worker_is_fresh) {
    if (!IsUnexpected()) return Witnessed(*picks.smallest);
    if (claim_.status == FindingStatus::kFail || !worker_is_fresh) context_.StartVisit();
    worker_is_fresh = true;
    METAGATE_ASSIGN_OR_RETURN(Witness witness, Witnessed(picks.shrunk.value_or(*picks.smallest)));
    if (!Shows(0) && picks.shrunk) {
      context_.StartVisit();
      METAGATE_ASSIGN_OR_RETURN(witness, Witnessed(*picks.smallest));
    }
    if (!Shows(0)) MarkUnconfirmed();
    return witness;
  }

  bool IsUnexpected() const {
    return claim_.status == FindingStatus::kFail || claim_.status == FindingStatus::kWarn;
  }

  void MarkUnconfirmed() {
    const bool isolated = meta_.info().isolated || real_.info().isolated;
    if (isolated && claim_.kind != Kind::kCrash) claim_.status = FindingStatus::kWarn;
    claim_.note = absl::StrCat("it did not show again when the example ran alone",
                               isolated ? " in a fresh worker" : "",
                               ", so it depends on earlier calls or on chance");
  }

  // A shrunk example must stay in its finding: inside the condition, and outside other
  // expectations.
  bool StaysInClaim(const Case& call) const {
    const std::vector<const Expectation*>& entries = context_.EntriesOf(claim_.pair);
    return claim_.cause.when.Holds(context_.op(), call) &&
           std::none_of(entries.begin(), entries.end(), [&](const Expectation* entry) {
             return entry != claim_.entry && entry->kind.value_or(claim_.kind) == claim_.kind &&
                    Covers(*entry, context_.op(), call);
           });
  }

  absl::StatusOr<Case> Simplest(const Witness& sampled) {
    Case best = sampled.call;
    int trials = claim_.kind == Kind::kCrash ? kCrashShrinkTrials : kShrinkTrials;
    std::vector<Case> steps;
    size_t next = 0;
    for (bool improved = true; trials > 0;) {
      if (improved) {
        steps = SimplerCases(best);
        std::erase_if(steps, [this](const Case& call) { return !StaysInClaim(call); });
        next = 0;
        improved = false;
      }
      const auto batch = absl::MakeConstSpan(steps).subspan(next, kShrinkBatch);
      if (batch.empty()) break;
      METAGATE_RETURN_IF_ERROR(Try(batch, /*messages=*/false));
      next += batch.size();
      trials -= static_cast<int>(batch.size());
      for (size_t i = 0; i < batch.size() && !improved; ++i) {
        if (Hung(i)) return best;
        improved = Shows(i) && Predicted(i).status == sampled.predicted.status &&
                   Real(i).status == sampled.real.status;
        if (improved) best = batch[i];
      }
    }
    return best;
  }

  Finding Describe(const Survey& survey) const {
    Finding finding{.op = context_.op().name.str(),
                    .kind = claim_.kind,
                    .meta = meta_.info().name,
                    .real = real_.info().name,
                    .status = claim_.status,
                    .cases = claim_.cause.cases.Count(),
                    .when = claim_.cause.when.ToString(),
                    .passing_inside = claim_.cause.passing_inside,
                    .note = claim_.note};
    if (claim_.cause.cases.Contains(survey.cases.size())) {
      --finding.cases;
      finding.note = survey.advice.empty()
                         ? absl::StrCat("no case is valid: ", finding.real, " refused them all")
                         : survey.advice;
    }
    if (claim_.entry != nullptr) {
      finding.reason = claim_.entry->reason;
      finding.link = claim_.entry->link;
      finding.location = claim_.entry->location;
    }
    return finding;
  }

  absl::Status Show(const Finding& finding, const Witness& example,
                    const std::vector<Case>& cases) {
    std::vector<Witness> witnesses = {example};
    METAGATE_RETURN_IF_ERROR(Try(cases, /*messages=*/true));
    for (size_t i = 0; i < cases.size(); ++i)
      witnesses.push_back({cases[i], Predicted(i), Real(i)});
    SideInfo meta = meta_.info();
    meta.device = panel_.lanes()[panel_.pairs()[0].meta].target;
    return context_.options().observer->Observe(finding, meta, real_.info(), witnesses);
  }

  OpContext& context_;
  Claim& claim_;
  Side& meta_;
  Side& real_;
  Panel panel_;
};

}  // namespace

absl::StatusOr<std::vector<Finding>> MakeFindings(OpContext& context, const Survey& survey,
                                                  std::vector<Claim>& claims) {
  std::vector<Finding> findings;
  if (claims.empty()) return findings;
  METAGATE_ASSIGN_OR_RETURN(std::vector<Picks> picks, PickCases(context, survey, claims));
  for (size_t c = 0; c < claims.size(); ++c)
    METAGATE_RETURN_IF_ERROR(ClaimExaminer(context, claims[c]).Shrink(picks[c]));
  bool worker_is_fresh = false;
  for (size_t c = 0; c < claims.size(); ++c) {
    METAGATE_ASSIGN_OR_RETURN(
        findings.emplace_back(),
        ClaimExaminer(context, claims[c]).Examine(picks[c], survey, worker_is_fresh));
  }
  return findings;
}

}  // namespace metagate
