#include "metagate/check/judgement.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/core/text.h"

namespace metagate {
namespace {

class PairJudge {
 public:
  PairJudge(const OpContext& context, const Survey& survey, const Evidence& evidence, size_t pair,
            Judgement& judgement)
      : context_(context),
        survey_(survey),
        evidence_(evidence),
        pair_(pair),
        sets_(survey.pairs[pair]),
        judgement_(judgement),
        unexpected_(sets_.differing) {}

  void Run() {
    for (const Expectation* entry : context_.EntriesOf(pair_)) {
      if (entry->skip) {
        JudgeSkip(*entry);
      } else {
        JudgeExpectedFailure(*entry);
      }
    }
    for (int k = 0; k < kKindCount; ++k) {
      const auto kind = static_cast<Kind>(k);
      ClaimCauses(kind, FindingStatus::kFail, unexpected_[k] - sets_.Warning(kind));
      ClaimCauses(kind, FindingStatus::kWarn, unexpected_[k] & sets_.Warning(kind));
    }
  }

 private:
  void ClaimCauses(Kind kind, FindingStatus status, const CaseSet& cases) {
    for (Cause& cause : evidence_.Causes(pair_, kind, cases)) {
      judgement_.claims.push_back(
          {.pair = pair_, .kind = kind, .status = status, .cause = std::move(cause)});
    }
  }

  Claim& ClaimFor(const Expectation& entry, Kind kind, FindingStatus status, CaseSet cases,
                  std::string note = "") {
    return judgement_.claims.emplace_back(Claim{pair_,
                                                kind,
                                                status,
                                                {.when = entry.when, .cases = std::move(cases)},
                                                &entry,
                                                std::move(note)});
  }

  const OpCases::Stretch* FindStretch(const std::string& part) const {
    for (const OpCases::Stretch& stretch : survey_.cases.stretches()) {
      if (stretch.part.name == part) return &stretch;
    }
    return nullptr;
  }

  // Whether the run saw every case in which the entry is known to apply.
  bool SawAllOf(const Expectation& entry) const {
    if (evidence_.CoverOf(entry).CountCommon(sets_.unrecorded) > 0) return false;
    if (entry.suites.empty()) return context_.options().covers_default;
    return std::all_of(entry.suites.begin(), entry.suites.end(), [&](const std::string& part) {
      const OpCases::Stretch* stretch = FindStretch(part);
      return stretch != nullptr && stretch->part.origin != Part::kRandom;
    });
  }

  void JudgeSkip(const Expectation& entry) {
    const CaseSet& cover = evidence_.CoverOf(entry);
    if (!cover.empty()) {
      ClaimFor(entry, Kind::kCrash, FindingStatus::kSkip, cover);
    } else if (SawAllOf(entry)) {
      ClaimFor(entry, Kind::kCrash, FindingStatus::kStale, {}, "this skip matches no case");
      judgement_.outdated.push_back({.pair = pair_, .entry = &entry, .whole = true});
    }
  }

  void JudgeExpectedFailure(const Expectation& entry) {
    const CaseSet& cover = evidence_.CoverOf(entry);
    CaseSet failing;
    for (int k = 0; k < kKindCount; ++k) {
      if (entry.kind && *entry.kind != static_cast<Kind>(k)) continue;
      failing |= sets_.differing[k] & cover;
      unexpected_[k] -= cover;
    }
    const CaseSet inside =
        cover & (entry.kind ? sets_.Passing(*entry.kind) : sets_.both_ok - failing);
    CaseSet passing = inside;
    for (const OpCases::Stretch& stretch : survey_.cases.stretches()) {
      if (stretch.part.origin == Part::kRandom) passing -= stretch.members;
    }

    Outdated outdated{pair_, &entry, failing, SawAllOf(entry)};
    CaseSet expected = failing;
    const auto pins = entry.pins.find(context_.op().name.str());
    const bool exact = pins == entry.pins.end() && !entry.some;
    bool current = true;
    if (failing.empty() && (outdated.whole || (exact && !passing.empty()))) {
      ClaimGone(entry, passing);
      current = false;
    } else if (pins != entry.pins.end()) {
      current = JudgePins(pins->second, passing, outdated, expected);
    } else if (exact && !passing.empty()) {
      ClaimFor(entry, KindOf(entry), FindingStatus::kXpass, passing,
               NarrowingAdvice(entry, failing));
      current = false;
    }
    if (!current) judgement_.outdated.push_back(std::move(outdated));
    for (int k = 0; k < kKindCount; ++k) {
      const auto kind = static_cast<Kind>(k);
      if (entry.kind.value_or(kind) != kind || expected.CountCommon(sets_.differing[k]) == 0)
        continue;
      ClaimFor(entry, kind, FindingStatus::kXfail, expected & sets_.differing[k])
          .cause.passing_inside = exact ? 0 : inside.Count();
    }
  }

  static Kind KindOf(const Expectation& entry) { return entry.kind.value_or(Kind::kDtype); }

  void ClaimGone(const Expectation& entry, const CaseSet& passing) {
    if (passing.empty()) {
      ClaimFor(entry, KindOf(entry), FindingStatus::kStale, {}, "the entry matches no case");
    } else {
      ClaimFor(entry, KindOf(entry), FindingStatus::kXpass, passing,
               "no case inside the entry fails");
    }
  }

  std::string NarrowingAdvice(const Expectation& entry, const CaseSet& failing) const {
    std::vector<std::string> conditions;
    if (entry.kind) {
      for (const Cause& cause : evidence_.Causes(pair_, *entry.kind, failing))
        conditions.push_back(cause.when.ToString());
    }
    std::erase(conditions, "");
    return absl::StrCat("the entry is too wide: only ", WithCommas(failing.Count()),
                        " of its cases fail", conditions.empty() ? "" : ", when ",
                        absl::StrJoin(conditions, "; and when "));
  }

  // Returns whether the pins are current. Takes a part whose failures changed out of `expected`.
  bool JudgePins(const Pins& pins, const CaseSet& passing, Outdated& outdated, CaseSet& expected) {
    const Expectation& entry = *outdated.entry;
    const Pins actual = evidence_.PinsOf(pair_, evidence_.CoverOf(entry), outdated.failing);
    // A part with no pin may go either way, but --update pins it.
    bool current = std::all_of(actual.begin(), actual.end(),
                               [&](const auto& part) { return pins.contains(part.first); });
    for (const auto& [part, pin] : pins) {
      const OpCases::Stretch* stretch = FindStretch(part);
      if (stretch == nullptr ||
          (evidence_.CoverOf(entry) & stretch->members).CountCommon(sets_.unrecorded) > 0) {
        outdated.whole = false;
        continue;
      }
      const Pin now = actual.contains(part) ? actual.at(part) : Pin();
      if (now == pin) continue;
      current = false;
      const std::string note = absl::StrCat(
          "the entry pins ", Counted(pin.count, "failing case"), " of ", part, ", but ",
          now.count == pin.count ? "other ones" : WithCommas(now.count), " fail");
      if (now.count < pin.count) {
        ClaimFor(entry, KindOf(entry), FindingStatus::kXpass, passing & stretch->members, note);
      } else {
        ClaimFor(entry, KindOf(entry), FindingStatus::kFail, outdated.failing & stretch->members,
                 note)
            .cause.passing_inside = passing.CountCommon(stretch->members);
        expected -= stretch->members;
      }
    }
    return current;
  }

  const OpContext& context_;
  const Survey& survey_;
  const Evidence& evidence_;
  size_t pair_;
  const PairSurvey& sets_;
  Judgement& judgement_;
  std::array<CaseSet, kKindCount> unexpected_;
};

}  // namespace

Judgement JudgeOp(const OpContext& context, const Survey& survey, const Evidence& evidence) {
  Judgement judgement;
  for (size_t pair = 0; pair < survey.pairs.size(); ++pair)
    PairJudge(context, survey, evidence, pair, judgement).Run();
  return judgement;
}

}  // namespace metagate
