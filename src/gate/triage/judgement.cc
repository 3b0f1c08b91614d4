#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/core/contains.h"
#include "metagate/core/text.h"
#include "metagate/gate/steps.h"
#include "metagate/gate/triage/cause.h"
#include "metagate/gate/triage/severity.h"
#include "metagate/result/compare.h"

namespace metagate {
namespace {

class PairJudge {
 public:
  PairJudge(const OpContext& context, const OpRun& run, const CaseLookup& lookup, size_t pair,
            Judgement& judgement)
      : context_(context),
        run_(run),
        lookup_(lookup),
        pair_(pair),
        sets_(run.pairs[pair]),
        judgement_(judgement),
        unexpected_(sets_.differing),
        faults_(sets_.faults) {}

  void Run() {
    for (const Expectation* entry : context_.EntriesOf(pair_)) {
      if (entry->skip) {
        JudgeSkip(*entry);
        continue;
      }
      if (!sets_.unsupported.empty() && IsForAnotherPair(*entry)) continue;
      if (ExpectsFlaw(*entry)) continue;
      if (ExpectsGap(*entry)) {
        gap_expected_ = true;
        GroupFor(*entry, sets_.gap->kind, FindingStatus::kXfail, {}, sets_.gap->note);
      }
      JudgeExpectedFailure(*entry);
    }
    for (const auto& [key, found] : faults_) GroupFault(key.first, key.second, found);
    for (const auto& [key, found] : sets_.faults) unexpected_[key.first] -= found.cases;
    for (const Kind kind : kKinds) {
      for (const auto& [key, cases] : SplitByKey(kind, unexpected_[kind])) Group(kind, key, cases);
    }
    for (const Flaw& flaw : flaws_) {
      const bool warns = Has(WarningKinds(kAlways, context_.policy().fail_on), flaw.kind);
      judgement_.groups.push_back(
          GroupOf(flaw, warns ? FindingStatus::kWarn : FindingStatus::kFail));
    }
    if (!sets_.gap || gap_expected_) return;
    judgement_.groups.push_back(
        {.pair = pair_,
         .kind = sets_.gap->kind,
         .status = sets_.gap->warns ? FindingStatus::kWarn : FindingStatus::kFail,
         .note = sets_.gap->note});
  }

 private:
  // Parts the cases that fail at different checks, or in different outputs of a tuple.
  std::map<std::string, CaseSet> SplitByKey(Kind kind, const CaseSet& cases) const {
    if (cases.empty()) return {};
    std::map<std::string, CaseSet> parts;
    std::set<size_t> counts;
    for (const size_t index : context_.op().ufunc ? std::vector<size_t>() : cases.Members()) {
      const auto seen = sets_.seen.find(index);
      if (seen == sets_.seen.end()) return {{"", cases}};
      parts[CauseKey(kind, seen->second.predicted, seen->second.real)].Insert(index);
      if (Has(kOutputKinds, kind)) counts.insert(seen->second.real.outputs.size());
    }
    if (parts.empty() || counts.size() > 1) return {{"", cases}};
    // An output that is wrong wherever an earlier one is has that cause, where it is wrong alone
    // too.
    for (auto later = parts.begin(); Has(kOutputKinds, kind) && later != parts.end();) {
      const size_t output = std::stoi(later->first);
      const auto same = std::find_if(parts.begin(), later, [&](const auto& earlier) {
        return std::ranges::all_of(earlier.second.Members(), [&](size_t index) {
          const auto& [call, predicted, real] = sets_.seen.at(index);
          return output < std::min(predicted.outputs.size(), real.outputs.size()) &&
                 Has(CompareOutputs(predicted.outputs[output], real.outputs[output],
                                    /*exact_strides=*/false),
                     kind);
        });
      });
      if (same != later) same->second |= later->second;
      later = same != later ? parts.erase(later) : std::next(later);
    }
    return parts;
  }

  void Group(Kind kind, const std::string& key, const CaseSet& cases) {
    const CaseSet failing = cases - sets_.warning[kind];
    const bool one_check = !key.empty() && (kind == Kind::kRejects || kind == Kind::kAccepts);
    for (const FindingStatus status : {FindingStatus::kFail, FindingStatus::kWarn}) {
      const bool fails = status == FindingStatus::kFail;
      const CaseSet own = fails ? failing : cases - failing;
      if (own.empty() || (one_check && !fails && !failing.empty())) continue;
      const bool strict = kind == Kind::kRejects && !fails;
      for (Region& region : one_check ? std::vector{lookup_.OneRegion(pair_, kind, own)}
                                      : lookup_.Regions(pair_, kind, own)) {
        judgement_.groups.push_back(
            {.pair = pair_,
             .kind = kind,
             .status = status,
             .region = std::move(region),
             .note = strict ? absl::StrCat("the ", context_.op().IsNode() ? "meta side" : "fake",
                                           " is stricter than the kernel, which lacks this check")
                            : ""});
      }
    }
  }

  // A fault names its cause, so its cases are one finding however many clauses they take.
  void GroupFault(Kind kind, const std::string& symptom, const FaultCases& found) {
    if (found.cases.empty()) return;
    const CaseSet failing = found.cases - found.warning;
    judgement_.groups.push_back(
        {.pair = pair_,
         .kind = kind,
         .status = failing.empty() ? FindingStatus::kWarn : FindingStatus::kFail,
         .region = lookup_.OneRegion(pair_, kind, failing.empty() ? found.cases : failing),
         .note = absl::StrCat(symptom, found.advice.empty() ? "" : "; ", found.advice),
         .symptom = symptom});
  }

  // Whether only another meta side can run the checks under which the entry's cases fail.
  bool IsForAnotherPair(const Expectation& entry) const {
    if (!entry.meta.empty()) return false;
    if (entry.kind && (ChecksThatFind(*entry.kind) &
                       ~context_.sides().ChecksOfPair(pair_, /*with_recordings=*/true)) != 0)
      return true;
    for (size_t other = 0; other < run_.pairs.size(); ++other) {
      const CaseSet failing = lookup_.ExpectedBy(other, entry) - run_.cases.Of(Part::kWitness);
      if (!failing.empty() && failing.IsIn(sets_.unsupported)) return true;
    }
    return false;
  }

  CaseGroup& GroupFor(const Expectation& entry, Kind kind, FindingStatus status, CaseSet cases,
                      std::string note = "") {
    return judgement_.groups.emplace_back(CaseGroup{pair_,
                                                    kind,
                                                    status,
                                                    {.when = entry.when, .cases = std::move(cases)},
                                                    &entry,
                                                    std::move(note)});
  }

  const SampledPart* FindPart(const std::string& part) const {
    for (const SampledPart& sampled : run_.cases.parts()) {
      if (sampled.name == part) return &sampled;
    }
    return nullptr;
  }

  CaseGroup GroupOf(const Flaw& flaw, FindingStatus status,
                    const Expectation* entry = nullptr) const {
    return {pair_,       flaw.kind,
            status,      {.cases = flaw.cases},
            entry,       absl::StrCat(flaw.symptom, "; ", flaw.advice),
            flaw.symptom};
  }

  bool ExpectsFlaw(const Expectation& entry) {
    const auto flaw = std::ranges::find_if(flaws_, [&](const Flaw& each) {
      return entry.kind == each.kind && entry.witnesses.empty() && SpeaksOf(entry, each.symptom);
    });
    if (flaw == flaws_.end()) return false;
    judgement_.groups.push_back(GroupOf(*flaw, FindingStatus::kXfail, &entry));
    flaws_.erase(flaw);
    return !ExpectsGap(entry) && lookup_.ExpectedBy(pair_, entry).empty();
  }

  // That nothing was checked must be expected by name.
  bool ExpectsGap(const Expectation& entry) const {
    return sets_.gap && entry.witnesses.empty() && entry.symptoms.empty() &&
           entry.kind.value_or(Kind::kMissing) == sets_.gap->kind;
  }

  // How much the run saw of the cases in which the entry is known to apply.
  enum ShareSeen : uint8_t { kLittle, kTheirLike, kAll };
  ShareSeen ShareSeenOf(const Expectation& entry) const {
    if (lookup_.CoverOf(entry).CountCommon(unseen_) > 0) return kLittle;
    // Its cases may be among the variations that a dry run could not find valid.
    if (!observes_.values && !context_.prober().unanswered().empty()) return kLittle;
    if (Contains(entry.suites, kAnyRun)) return kAll;
    if (entry.suites.empty() && !context_.policy().covers_default) return kLittle;
    ShareSeen seen = kAll;
    size_t named = 0;
    for (const SampledPart& part : run_.cases.parts()) {
      if (entry.suites.empty()) {
        // Other examples may lead to what a skip is for, and it is dangerous to remove.
        if (part.origin != Part::kVariation || !(part.reduced || entry.skip)) continue;
      } else {
        if (part.origin == Part::kRandom || !Contains(entry.suites, part.name)) continue;
        named += std::ranges::count(entry.suites, part.name);
        if (part.origin == Part::kFixed) continue;
      }
      seen = std::min(seen, part.members.empty() ? kLittle : kTheirLike);
    }
    return named < entry.suites.size() ? kLittle : seen;
  }

  // A dry run that does not show a GPU's crash, say, has not shown that it is gone.
  bool CanRefute(const Expectation& entry) const {
    return !Has(KindsUnseenBy(observes_), entry.kind.value_or(Kind::kCrash)) ||
           IsForDryRunAlone(entry);
  }

  void JudgeSkip(const Expectation& entry) {
    const CaseSet& cover = lookup_.CoverOf(entry);
    if (!cover.empty()) {
      GroupFor(entry, Kind::kCrash, FindingStatus::kSkip, cover);
    } else if (can_judge_ && CanRefute(entry) && ShareSeenOf(entry) == kAll) {
      GroupFor(entry, Kind::kCrash, FindingStatus::kStale, {}, "this skip matches no case");
      judgement_.outdated.push_back({.pair = pair_, .entry = &entry, .whole = true});
    }
  }

  void JudgeExpectedFailure(const Expectation& entry) {
    Outdated outdated{pair_, &entry, lookup_.ExpectedBy(pair_, entry), ShareSeenOf(entry) == kAll};
    const CaseSet inside = lookup_.CoverOf(entry) & (entry.kind ? sets_.Passing(*entry.kind)
                                                                : sets_.both_ok - outdated.failing);
    CaseSet expected = outdated.failing;
    // An entry that was fitted to the variations cannot have foreseen the checks' own.
    if (entry.kind && entry.witnesses.empty() && Contains(entry.suites, "variations"))
      unexpected_[*entry.kind] -= of_checks_ - sets_.under_checks;
    for (auto& [key, found] : faults_) {
      if (NamesKind(entry, key.first) && SpeaksOf(entry, key.second))
        found.cases -= outdated.failing;
    }
    bool current = true;
    if (can_judge_ && entry.kind == Kind::kUnchecked) {
      current = false;
      GroupFor(entry, Kind::kUnchecked, FindingStatus::kXpass, {}, "the op is checked now");
    } else if (can_judge_ && CanRefute(entry)) {
      // Only witnesses are sure to have run under a time limit.
      const bool cut = run_.cut > 0 || context_.prober().ran_out_of_time();
      current = entry.witnesses.empty() ? cut || JudgeCases(inside, outdated, expected)
                                        : JudgeWitnesses(outdated);
    }
    for (const Kind kind : kKinds) {
      if (!NamesKind(entry, kind)) continue;
      unexpected_[kind] -= outdated.failing;
      if (expected.CountCommon(sets_.differing[kind]) == 0) continue;
      GroupFor(entry, kind, FindingStatus::kXfail, expected & sets_.differing[kind])
          .region.passing_inside = IsExact(entry) ? 0 : inside.Count();
    }
    if (!current) judgement_.outdated.push_back(std::move(outdated));
  }

  bool IsExact(const Expectation& entry) const {
    return !entry.some && entry.witnesses.empty() && !entry.pins.contains(context_.op().name.str());
  }

  // These three return whether the entry is current.

  bool JudgeWitnesses(Outdated& outdated) {
    const Expectation& entry = *outdated.entry;
    if (entry.some && !outdated.failing.empty()) return true;
    // A witness that another fault hides, or that a side did not run, says nothing.
    const CaseSet passing = sets_.Passing(*entry.kind);
    const CaseSet judged = passing | sets_.real_refused | sets_.differing[*entry.kind];
    for (const Case& witness : entry.witnesses) {
      const std::optional<size_t> index = lookup_.table().IndexOf(witness);
      if (index ? judged.Contains(*index) && !outdated.failing.Contains(*index)
                : !run_.cases.Has(Part::kListed))  // It no longer fits the op.
        outdated.gone.push_back(witness);
    }
    if (outdated.gone.empty()) return true;
    const CaseSet gone = lookup_.table().Find(outdated.gone);
    const std::string of_all =
        absl::StrCat(outdated.gone.size(), " of its ", entry.witnesses.size());
    if (gone.CountCommon(passing) > 0) {
      GroupFor(entry, *entry.kind, FindingStatus::kXpass, gone & passing,
               "witnesses that no longer show the fault: " + of_all);
    } else {
      GroupFor(entry, *entry.kind, FindingStatus::kStale, gone,
               "witnesses that are no longer valid, or fail in another way: " + of_all);
    }
    return false;
  }

  bool JudgeCases(const CaseSet& inside, Outdated& outdated, CaseSet& expected) {
    const Expectation& entry = *outdated.entry;
    const CaseSet passing =
        inside - run_.cases.Of(Part::kRandom) -
        (ChecksThatFind(KindOf(entry)) != 0 || outdated.failing.IsIn(of_checks_) ? CaseSet()
                                                                                 : of_checks_);
    for (const Case& listed : entry.cases) {
      const std::optional<size_t> index = lookup_.table().IndexOf(listed);
      if (index && passing.Contains(*index)) outdated.gone.push_back(listed);
    }
    const bool contradicted = !passing.empty() && (IsExact(entry) || ShareSeenOf(entry) != kLittle);
    if (outdated.failing.empty() && (outdated.whole || contradicted)) {
      ReportGone(entry, passing);
      return false;
    }
    if (const auto pins = entry.pins.find(context_.op().name.str()); pins != entry.pins.end())
      return JudgePins(pins->second, passing, outdated, expected);
    if (entry.some || passing.empty()) return true;
    GroupFor(entry, KindOf(entry), FindingStatus::kXpass, passing,
             NarrowingAdvice(entry, outdated.failing));
    return false;
  }

  // Takes a part whose failures changed out of `expected`.
  bool JudgePins(const Pins& pins, const CaseSet& passing, Outdated& outdated, CaseSet& expected) {
    const Expectation& entry = *outdated.entry;
    const CaseSet& cover = lookup_.CoverOf(entry);
    const Pins actual = lookup_.PinsOf(pair_, cover, outdated.failing);
    // A suite with no pin may go either way, but --update pins it.
    bool current = std::ranges::all_of(actual, [&](const auto& part) {
      return pins.contains(part.first) || FindPart(part.first)->origin != Part::kFixed;
    });
    for (const auto& [part, pin] : pins) {
      const SampledPart* sampled = FindPart(part);
      if (sampled == nullptr || (cover & sampled->members).CountCommon(unseen_) > 0 ||
          (sampled->origin != Part::kFixed && !actual.contains(part))) {
        outdated.whole = false;
        continue;
      }
      const Pin now = actual.contains(part) ? actual.at(part) : Pin();
      if (now == pin) continue;
      current = false;
      const std::string note = absl::StrCat(
          "the entry pins ", Counted(pin.count, "failing case"), " of ", part, ", but ",
          now.count == pin.count ? "other ones" : WithCommas(now.count), " fail",
          sampled->origin == Part::kFixed ? ""
                                          : "\nsuch a pin also changes with the budget and "
                                            "the cases given; --update replaces it");
      if (now.count < pin.count) {
        GroupFor(entry, KindOf(entry), FindingStatus::kXpass, passing & sampled->members, note);
      } else {
        GroupFor(entry, KindOf(entry), FindingStatus::kFail, outdated.failing & sampled->members,
                 note)
            .region.passing_inside = passing.CountCommon(sampled->members);
        expected -= sampled->members;
      }
    }
    return current;
  }

  static Kind KindOf(const Expectation& entry) { return entry.kind.value_or(Kind::kDtype); }

  void ReportGone(const Expectation& entry, const CaseSet& passing) {
    if (passing.empty()) {
      GroupFor(entry, KindOf(entry), FindingStatus::kStale, {}, "the entry matches no case");
    } else {
      GroupFor(entry, KindOf(entry), FindingStatus::kXpass, passing,
               "no case inside the entry fails");
    }
  }

  std::string NarrowingAdvice(const Expectation& entry, const CaseSet& failing) const {
    std::vector<std::string> conditions;
    if (entry.kind) {
      for (const Region& region : lookup_.Regions(pair_, *entry.kind, failing))
        conditions.push_back(region.when.ToString());
    }
    std::erase(conditions, "");
    return absl::StrCat("the entry is too wide: only ", WithCommas(failing.Count()),
                        " of its cases fail", conditions.empty() ? "" : ", when ",
                        absl::StrJoin(conditions, "; and when "));
  }

  const OpContext& context_;
  const OpRun& run_;
  const CaseLookup& lookup_;
  size_t pair_;
  const PairRun& sets_;
  Judgement& judgement_;
  ByKind<CaseSet> unexpected_;
  std::map<std::pair<Kind, std::string>, FaultCases> faults_;  // The unexpected ones.
  std::vector<Flaw> flaws_ = sets_.flaws;                      // The same.
  const Observes observes_ = context_.sides().RealOf(pair_).info().observes;
  // The cases on which a recording or a dry run is silent, where the device itself would not be.
  const CaseSet unseen_ = sets_.unrecorded | (observes_.values ? CaseSet() : sets_.left_out);
  const CaseSet of_checks_ = run_.cases.Of(Part::kCheck);
  // A kernel that accepted no call says nothing about the entries, and nor does a pair with a gap.
  const bool can_judge_ = !run_.Valid(pair_).empty() && !sets_.gap;
  bool gap_expected_ = false;
};

}  // namespace

Judgement JudgeOp(const OpContext& context, const OpRun& run, const CaseLookup& lookup) {
  Judgement judgement;
  for (size_t pair = 0; pair < run.pairs.size(); ++pair)
    PairJudge(context, run, lookup, pair, judgement).Run();
  return judgement;
}

}  // namespace metagate
