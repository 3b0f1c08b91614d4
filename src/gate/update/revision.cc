#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "metagate/core/status.h"
#include "metagate/gate/steps.h"
#include "metagate/gate/update/probing.h"

namespace metagate {
namespace {

// Whether the entry was written for whichever cases of these parts ran at the time.
bool WasFittedTo(const Expectation& entry, std::initializer_list<absl::string_view> parts) {
  return !entry.suites.empty() && std::ranges::all_of(entry.suites, [&](const std::string& suite) {
    return std::ranges::any_of(parts, [&](auto part) { return absl::StartsWith(suite, part); });
  });
}

// Failures in fixed suites are expected by exact conditions and pins, which this makes itself. For
// all others it asks AddNewEntries.
class PairReviser {
 public:
  PairReviser(const OpContext& context, const OpRun& run, const CaseLookup& lookup, size_t pair,
              ExpectationEdit& edit)
      : context_(context), run_(run), lookup_(lookup), pair_(pair), edit_(edit) {}

  void Run(const Judgement& judgement, std::vector<EntryRequest>& requests) {
    for (const Outdated& outdated : judgement.outdated) {
      if (outdated.pair == pair_) Revise(outdated);
    }
    for (const Expectation* entry : context_.EntriesOf(pair_)) {
      if (changed_.contains(entry) || !ShouldMigrate(*entry)) continue;
      Replace(*entry);
      if (!entry->witnesses.empty()) requests_[*entry->kind].outdated.insert(entry);
    }
    for (const CaseGroup& group : judgement.groups) {
      if (group.pair != pair_ || group.status != FindingStatus::kFail || group.entry != nullptr)
        continue;
      if (group.region.cases.empty() || group.kind == Kind::kUnguarded) {
        Expectation& entry = edit_.add.emplace_back(Expectation{.kind = group.kind});
        if (!group.symptom.empty()) entry.symptoms = {group.symptom};
      } else if (varied_ || listed_ || group.region.cases.IsIn(run_.cases.Of(Part::kCheck))) {
        requests_[group.kind].unexpected |= group.region.cases;
      } else {
        Add(group.kind, group.region);
      }
    }
    for (auto& [kind, request] : requests_) {
      request.pair = pair_;
      request.kind = kind;
      for (const Expectation* entry : context_.EntriesOf(pair_)) {
        if (!replaced_.contains(entry)) request.kept.push_back(entry);
      }
      requests.push_back(std::move(request));
    }
  }

 private:
  // Whether the entry rests on invalid calls, or would turn red under another budget or with other
  // cases.
  bool ShouldMigrate(const Expectation& entry) const {
    if (lookup_.table().Find(entry.witnesses).CountCommon(run_.invalid) > 0) return true;
    if (!entry.kind || !entry.witnesses.empty() || !entry.cases.empty()) return false;
    if (varied_) {
      return WasFittedTo(entry, {"examples", "variations"}) &&
             run_.cases.Of(Part::kVariation).CountCommon(run_.Valid(pair_)) > 0;
    }
    return listed_ && !entry.pins.empty() && WasFittedTo(entry, {"cases"}) &&
           !lookup_.ExpectedBy(pair_, entry).empty();
  }

  void Replace(const Expectation& entry) {
    replaced_.insert(&entry);
    requests_[*entry.kind].replaced.push_back(&entry);
  }

  void Revise(const Outdated& outdated) {
    const Expectation& old = *outdated.entry;
    changed_.insert(&old);
    const bool witnessed = !old.witnesses.empty();
    const bool of_suites = !old.suites.empty() && old.suites[0] != kAnyRun &&
                           !WasFittedTo(old, {"examples", "variations", "cases"});
    if (old.skip || !old.kind || old.kind == Kind::kUnchecked ||
        (outdated.whole && !witnessed && lookup_.CoverOf(old).empty())) {
      if (outdated.whole || old.kind == Kind::kUnchecked) edit_.retire.push_back(old);
    } else if (witnessed ? !varied_ && outdated.gone.size() < old.witnesses.size()
                         : !outdated.gone.empty() && (varied_ || !outdated.whole)) {
      Trim(outdated, witnessed ? &Expectation::witnesses : &Expectation::cases);
    } else if ((varied_ && !of_suites) || (listed_ && (witnessed || WasFittedTo(old, {"cases"})))) {
      Replace(old);
      requests_[*old.kind].outdated.insert(&old);
    } else if (outdated.whole || witnessed) {
      Relearn(outdated);
    } else if (run_.cases.Has(Part::kFixed)) {
      Repin(outdated);
    }
  }

  // Takes out the stored cases that no longer fail, and leaves the others.
  void Trim(const Outdated& outdated, std::vector<Case> Expectation::* cases) {
    edit_.retire.push_back(*outdated.entry);
    Expectation entry = *outdated.entry;
    std::set<uint64_t> gone;
    for (const Case& call : outdated.gone) gone.insert(Fingerprint(call));
    std::erase_if(entry.*cases, [&](const Case& call) { return gone.contains(Fingerprint(call)); });
    if (!(entry.*cases).empty()) edit_.add.push_back(std::move(entry));
  }

  void Relearn(const Outdated& outdated) {
    const Expectation& old = *outdated.entry;
    edit_.retire.push_back(old);
    for (const Region& region : lookup_.Regions(pair_, *old.kind, outdated.failing)) {
      Add(*old.kind, region);
      Expectation& added = edit_.add.back();
      added.reason = old.reason;
      added.link = old.link;
      added.versions = old.versions;
      added.location = old.location;
    }
  }

  void Add(Kind kind, const Region& region) {
    Expectation& entry = edit_.add.emplace_back(
        Expectation{.kind = kind, .when = region.when, .suites = PartsWith(region.cases)});
    if (region.passing_inside == 0) return;
    Pins pins = SuitePins(lookup_.finder().Where(region.when), run_.pairs[pair_].differing[kind]);
    if (!pins.empty()) entry.pins[edit_.op] = std::move(pins);  // Random cases cannot be pinned.
  }

  Pins SuitePins(const CaseSet& cover, const CaseSet& failing) const {
    return lookup_.PinsOf(pair_, cover & run_.cases.Of(Part::kFixed), failing);
  }

  // A partial run cannot narrow a condition, since it did not see all the cases inside. It pins
  // those that it saw, and leaves the rest to a whole run.
  void Repin(const Outdated& outdated) {
    edit_.retire.push_back(*outdated.entry);
    Pins& pins = edit_.add.emplace_back(*outdated.entry).pins[edit_.op];
    const CaseSet& cover = lookup_.CoverOf(*outdated.entry);
    for (const SampledPart& sampled : run_.cases.parts()) {
      if (cover.CountCommon(sampled.members) == 0) pins.erase(sampled.name);
    }
    for (const auto& [part, pin] : SuitePins(cover, outdated.failing)) pins[part] = pin;
  }

  // The parts that hold these cases; a random one only if no other does.
  std::vector<std::string> PartsWith(const CaseSet& cases) const {
    std::vector<std::string> parts;
    for (const bool random : {false, true}) {
      for (const SampledPart& sampled : run_.cases.parts()) {
        if ((sampled.origin != Part::kFixed) == random && cases.CountCommon(sampled.members) > 0)
          parts.push_back(sampled.name);
      }
      if (!parts.empty()) break;
    }
    return parts;
  }

  const OpContext& context_;
  const OpRun& run_;
  const CaseLookup& lookup_;
  size_t pair_;
  ExpectationEdit& edit_;
  const bool varied_ = run_.cases.Has(Part::kExample);
  const bool listed_ = run_.cases.Has(Part::kListed);
  std::set<const Expectation*> changed_;
  std::set<const Expectation*> replaced_;
  std::map<Kind, EntryRequest> requests_;
};

}  // namespace

absl::StatusOr<std::vector<ExpectationEdit>> ReviseExpectations(OpContext& context,
                                                                const OpRun& run,
                                                                const CaseLookup& lookup,
                                                                const Judgement& judgement) {
  std::vector<ExpectationEdit> edits;
  bool any_valid = false;
  for (size_t pair = 0; pair < run.pairs.size(); ++pair) {
    const bool dry = !context.sides().RealOf(pair).info().observes.values;
    any_valid |= !run.Valid(pair).empty() || (dry && !run.left_out.empty());
    edits.push_back({.op = context.op().name.str(),
                     .meta = context.sides().MetaOf(pair).info().name,
                     .real = context.sides().RealOf(pair).info().name});
  }
  // A kernel that accepts no call is more likely broken than known.
  if (!any_valid) return std::vector<ExpectationEdit>();
  // The entries of a suite are exact, so they need all of its cases.
  if (!run.incomplete.empty() || (run.cut > 0 && run.cases.Has(Part::kFixed)))
    return std::vector<ExpectationEdit>();
  std::vector<EntryRequest> requests;
  for (size_t pair = 0; pair < edits.size(); ++pair) {
    PairReviser(context, run, lookup, pair, edits[pair]).Run(judgement, requests);
  }
  METAGATE_RETURN_IF_ERROR(AddNewEntries(context, run, requests, absl::MakeSpan(edits)));
  for (ExpectationEdit& edit : edits) {
    for (Expectation& entry : edit.add) {
      entry.ops = {edit.op};
      entry.meta = {edit.meta};
      entry.real = {edit.real};
      std::erase_if(entry.pins, [&](const auto& pins) { return pins.first != edit.op; });
    }
  }
  std::erase_if(edits, [](const auto& edit) { return edit.retire.empty() && edit.add.empty(); });
  return edits;
}

}  // namespace metagate
