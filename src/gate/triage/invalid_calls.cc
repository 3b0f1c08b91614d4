// Sets invalid calls aside. With no evidence, a call is only unusual.

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/gate/run/op_context.h"
#include "metagate/gate/steps.h"
#include "metagate/gate/triage/evidence_finder.h"

namespace metagate {
namespace {

constexpr char kUnguardedSymptom[] =
    "the op takes invalid calls, and the sides differ or die there";

// A call that dies or is empty gives no evidence, and nor does one that is narrower than a kernel's
// built-in width. It is invalid if it breaks an assumed relation.
absl::Status AddByAssumption(const CaseSet& suspects, OpRun& run) {
  if (run.ignored.empty()) return absl::OkStatus();
  return run.cases.Replay([&](size_t index, const Case& call) {
    if (!suspects.Contains(index)) return;
    const bool silent = run.died.Contains(index) || HasEmptyTensor(call);
    for (const Relation* relation : run.relations->Of(call).broken) {
      if ((silent || relation->topic == Relation::kWidth) && run.Assumes(relation))
        run.invalid.Insert(index);
    }
  });
}

// Many kernels return from an empty call before they look at it. So it is invalid if it breaks a
// relation that calls with elements have broken too, and none of them validly.
absl::Status AddEmptyOnes(const CaseSet& suspects, OpRun& run) {
  CaseSet taken;
  for (const PairRun& sets : run.pairs) taken |= sets.real_ok - run.invalid;
  std::map<const Relation*, bool> may_be_broken;
  std::map<size_t, std::vector<const Relation*>> empty;
  METAGATE_RETURN_IF_ERROR(run.cases.Replay([&](size_t index, const Case& call) {
    if (!run.unusual.Contains(index)) return;
    for (const Relation* relation : run.relations->Of(call).broken) {
      if (!relation->firm || relation->topic == Relation::kNotZero) continue;
      if (HasEmptyTensor(call)) {
        empty[index].push_back(relation);
      } else {
        may_be_broken[relation] |= taken.Contains(index);
      }
    }
  }));
  const auto must_hold = [&](const Relation* relation) {
    return may_be_broken.contains(relation) && !may_be_broken[relation];
  };
  for (const auto& [index, broken] : empty) {
    if (suspects.Contains(index) && std::ranges::any_of(broken, must_hold))
      run.invalid.Insert(index);
  }
  return absl::OkStatus();
}

// The cases that fail, or on which a side dies.
CaseSet Troubled(const PairRun& sets) {
  CaseSet cases = sets.differing[Kind::kCrash];
  for (const Kind kind : kKinds) cases |= sets.differing[kind] - sets.warning[kind];
  return cases;
}

// The fewest lines, found greedily, that refuse these calls and none of the examples.
absl::StatusOr<std::string> Guards(const OpRun& run, const CaseSet& invalid) {
  constexpr int kMostLines = 8;
  METAGATE_ASSIGN_OR_RETURN(const std::vector<Case> cases, run.cases.Collect(invalid));
  std::map<std::string, CaseSet> refuses;
  for (size_t i = 0; i < cases.size(); ++i) {
    const Departure departure = run.relations->Of(cases[i]);
    for (const Relation* relation : departure.broken) {
      const bool suspect = relation->firm == departure.firm && relation->topic != Relation::kWidth;
      if (!relation->code.empty() && (suspect || run.Assumes(relation)))
        refuses[relation->code].Insert(i);
    }
  }
  std::string lines;
  CaseSet left = CaseSet::FirstOf(cases.size());
  for (int n = 0; n < kMostLines && !refuses.empty(); ++n) {
    const auto best = std::ranges::max_element(
        refuses, {}, [&](const auto& row) { return row.second.CountCommon(left); });
    if (best->second.CountCommon(left) == 0) break;
    absl::StrAppend(&lines, "\n", kLibraryPrefix, "_check(", best->first, ")");
    left -= best->second;
  }
  if (lines.empty()) return "refuse them in the kernel and in the fake";
  return absl::StrCat("these lines, in the kernel and in the fake, would refuse ",
                      left.empty() ? "them" : absl::StrCat(cases.size() - left.Count(), " of them"),
                      lines);
}

absl::Status SetAside(const CaseSet& invalid, OpRun& run) {
  METAGATE_ASSIGN_OR_RETURN(const std::vector<Case> cases, run.cases.Collect(invalid));
  absl::flat_hash_set<uint64_t> fingerprints;
  for (const Case& call : cases) fingerprints.insert(Fingerprint(call));
  const auto is_of_one = [&](const auto& row) {
    return fingerprints.contains(Fingerprint(row.first));
  };
  std::erase_if(run.remarks, is_of_one);
  for (PairRun& sets : run.pairs) {
    const CaseSet troubled = Troubled(sets) & invalid;
    for (const Kind kind : kKinds) {
      // A meta function that refuses such a call on purpose is right, and keeps its warning.
      sets.Withdraw(kind, kind == Kind::kRejects ? invalid - sets.warning[kind] : invalid);
    }
    for (CaseSet* set : {&sets.compared, &sets.both_ok, &sets.real_ok}) *set -= invalid;
    std::erase_if(sets.results, is_of_one);
    if (troubled.empty()) continue;
    auto flaw = std::ranges::find(sets.flaws, Kind::kUnguarded, &Flaw::kind);
    if (flaw == sets.flaws.end())
      flaw = sets.flaws.insert(flaw, {Kind::kUnguarded, kUnguardedSymptom});
    flaw->cases |= troubled;
    METAGATE_ASSIGN_OR_RETURN(flaw->advice, Guards(run, flaw->cases));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SetAsideInvalidCalls(OpContext& context, OpRun& run) {
  // A framework's own kernels check their arguments.
  if (!run.relations || !context.op().IsCustom()) return absl::OkStatus();
  const CaseSet before = run.invalid;
  const CaseSet made = CaseSet::FirstOf(run.cases.size()) - run.cases.Given() - run.invalid;
  run.invalid |= run.died & run.unusual;
  if (const CaseSet outside = run.outside & made;
      !outside.empty() && run.outside.CountCommon(run.cases.Given()) == 0) {
    METAGATE_RETURN_IF_ERROR(run.cases.Replay([&](size_t index, const Case& call) {
      if (outside.Contains(index) && !run.relations->Of(call).keeps_all())
        run.invalid.Insert(index);
    }));
  }
  // Further evidence costs calls, and is needed only once some case fails.
  CaseSet troubled;
  for (const PairRun& sets : run.pairs) troubled |= Troubled(sets);
  const CaseSet open = made - run.invalid - run.weighed;
  if (open.CountCommon(troubled) > 0) {
    const CaseSet wanted = context.HasSpent(kEndOfChecks) ? open & troubled : open;
    std::vector<const Side*> asked;
    for (size_t pair = 0; pair < run.pairs.size(); ++pair) {
      if (Contains(asked, &context.sides().RealOf(pair))) continue;
      asked.push_back(&context.sides().RealOf(pair));
      // Not every meta side takes part in every check.
      CaseSet taken;
      for (size_t other = pair; other < run.pairs.size(); ++other) {
        if (&context.sides().RealOf(other) == asked.back()) taken |= run.pairs[other].real_ok;
      }
      METAGATE_RETURN_IF_ERROR(FindEvidence(context, pair, wanted & taken, troubled, run));
    }
    run.weighed |= wanted;
    METAGATE_RETURN_IF_ERROR(AddByAssumption(made, run));
    METAGATE_RETURN_IF_ERROR(AddEmptyOnes(made, run));
  }
  return run.invalid.IsIn(before) ? absl::OkStatus() : SetAside(run.invalid - before, run);
}

}  // namespace metagate
