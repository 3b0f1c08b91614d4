#include "metagate/check/revision.h"

#include <algorithm>

#include "metagate/core/status.h"

namespace metagate {
namespace {

class PairReviser {
 public:
  PairReviser(const OpContext& context, const Survey& survey, const Evidence& evidence, size_t pair)
      : context_(context),
        survey_(survey),
        evidence_(evidence),
        pair_(pair),
        edit_{.op = context.op().name.str(),
              .meta = context.panel().MetaOf(pair).info().name,
              .real = context.panel().RealOf(pair).info().name} {}

  ExpectationEdit& edit() { return edit_; }

  absl::Status Revise(const Outdated& outdated) {
    const Expectation& old = *outdated.entry;
    edit_.retire.push_back(old);
    if (old.skip || !old.kind) return absl::OkStatus();
    if (!outdated.whole) {
      Repin(outdated);
      return absl::OkStatus();
    }
    for (const Cause& cause : evidence_.Causes(pair_, *old.kind, outdated.failing)) {
      METAGATE_RETURN_IF_ERROR(Add(*old.kind, cause));
      Expectation& added = edit_.add.back();
      added.reason = old.reason;
      added.link = old.link;
      added.versions = old.versions;
      added.location = old.location;
    }
    return absl::OkStatus();
  }

  absl::Status Add(Kind kind, const Cause& cause) {
    Expectation& entry = edit_.add.emplace_back(
        Narrowed({.kind = kind, .when = cause.when, .suites = PartsWith(cause.cases)}));
    if (cause.passing_inside == 0) return absl::OkStatus();
    CaseSet cover;
    METAGATE_RETURN_IF_ERROR(survey_.cases.Replay([&](size_t index, const Case& call) {
      if (cause.when.Holds(context_.op(), call)) cover.Insert(index);
    }));
    Pins pins = evidence_.PinsOf(pair_, cover, survey_.pairs[pair_].Differing(kind));
    if (!pins.empty()) entry.pins[edit_.op] = std::move(pins);  // Random cases cannot be pinned.
    return absl::OkStatus();
  }

 private:
  Expectation Narrowed(Expectation entry) const {
    entry.ops = {edit_.op};
    entry.meta = {edit_.meta};
    entry.real = {edit_.real};
    std::erase_if(entry.pins, [&](const auto& pins) { return pins.first != edit_.op; });
    return entry;
  }

  // A partial run cannot narrow a condition, since it did not see all the cases inside. It pins
  // those that it saw, and leaves the rest to a whole run.
  void Repin(const Outdated& outdated) {
    Expectation& entry = edit_.add.emplace_back(Narrowed(*outdated.entry));
    Pins& pins = entry.pins[edit_.op];
    const CaseSet& cover = evidence_.CoverOf(*outdated.entry);
    for (const OpCases::Stretch& stretch : survey_.cases.stretches()) {
      if (cover.CountCommon(stretch.members) == 0) pins.erase(stretch.part.name);
    }
    for (const auto& [part, pin] : evidence_.PinsOf(pair_, cover, outdated.failing))
      pins[part] = pin;
  }

  // The parts that hold these cases; a random one only if no other does.
  std::vector<std::string> PartsWith(const CaseSet& cases) const {
    std::vector<std::string> parts;
    for (const bool random : {false, true}) {
      for (const OpCases::Stretch& stretch : survey_.cases.stretches()) {
        if ((stretch.part.origin == Part::kRandom) == random &&
            cases.CountCommon(stretch.members) > 0)
          parts.push_back(stretch.part.name);
      }
      if (!parts.empty()) break;
    }
    return parts;
  }

  const OpContext& context_;
  const Survey& survey_;
  const Evidence& evidence_;
  size_t pair_;
  ExpectationEdit edit_;
};

}  // namespace

absl::StatusOr<std::vector<ExpectationEdit>> ReviseExpectations(const OpContext& context,
                                                                const Survey& survey,
                                                                const Evidence& evidence,
                                                                const Judgement& judgement) {
  std::vector<ExpectationEdit> edits;
  for (size_t pair = 0; pair < survey.pairs.size(); ++pair) {
    PairReviser reviser(context, survey, evidence, pair);
    for (const Outdated& outdated : judgement.outdated) {
      if (outdated.pair == pair) METAGATE_RETURN_IF_ERROR(reviser.Revise(outdated));
    }
    for (const Claim& claim : judgement.claims) {
      if (claim.pair != pair || claim.status != FindingStatus::kFail || claim.entry != nullptr)
        continue;
      METAGATE_RETURN_IF_ERROR(reviser.Add(claim.kind, claim.cause));
    }
    ExpectationEdit& edit = reviser.edit();
    if (!edit.retire.empty() || !edit.add.empty()) edits.push_back(std::move(edit));
  }
  return edits;
}

}  // namespace metagate
