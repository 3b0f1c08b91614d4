#include <algorithm>
#include <ranges>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "metagate/conditions/facts.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/expectations/symptom.h"
#include "metagate/gate/triage/case_lookup.h"
#include "metagate/gate/update/probing.h"
#include "metagate/samples/reduce.h"

namespace metagate {
namespace {

constexpr size_t kMostAlternatives = 4;
constexpr size_t kMostWitnesses = 5;
constexpr size_t kMostPassing = 8;
// So few cases of a --cases file are listed: they are too little to learn a condition from.
constexpr int64_t kFewCases = 8;

// What tells cases apart: their tensors' categories, ranks, layouts and dtypes, and their other
// arguments.
using Aspects = std::array<std::string, 5>;
Aspects AspectsOf(const Case& call) {
  std::string categories, ranks, others, layouts, dtypes;
  ForEachTensor(call, [&](const Tensor& tensor) {
    absl::StrAppend(&categories, static_cast<int>(conditions::CategoryByName(tensor.dtype)), " ");
    absl::StrAppend(&ranks, tensor.rank(), " ");
    absl::StrAppend(&layouts, conditions::LayoutOf(tensor).traits, " ");
    absl::StrAppend(&dtypes, Name(tensor.dtype), " ");
  });
  others = call.op.str();
  for (const auto& [keyword, value] : call.args) {
    if (!value.As<Tensor>()) absl::StrAppend(&others, keyword.view(), ToString(value));
  }
  return {categories, ranks, others, layouts, dtypes};
}

// Adds the first cases that differ from those chosen, in each aspect in turn.
void AddUnlike(const std::vector<Case>& candidates, size_t most, std::vector<Case>& chosen) {
  for (size_t before = -1; before != chosen.size();) {
    before = chosen.size();
    for (size_t aspect = 0; aspect < Aspects().size() && chosen.size() < most; ++aspect) {
      std::set<std::string> had;
      for (const Case& call : chosen) had.insert(AspectsOf(call)[aspect]);
      const auto unlike = std::ranges::find_if(
          candidates, [&](const Case& call) { return !had.contains(AspectsOf(call)[aspect]); });
      if (unlike != candidates.end()) chosen.push_back(*unlike);
    }
  }
}

Case WithoutValues(Case call) {
  ForEachMutableTensor(call, [](Tensor& tensor) { tensor.values = Symbol(); });
  return call;
}

// Gives the entry the reasons and the place of an entry that it replaces.
void Inherit(const Expectation& old, Expectation& entry) {
  if (entry.location.empty()) {
    entry.location = old.location;
    entry.versions = old.versions;
  }
  if (entry.link.empty()) entry.link = old.link;
  for (const std::string& text : {old.reason, old.link}) {
    if (text != entry.link && !absl::StrContains(entry.reason, text))
      absl::StrAppend(&entry.reason, entry.reason.empty() ? "" : "; ", text);
  }
}

class EntryMaker {
 public:
  EntryMaker(OpContext& context, const OpRun& run, const Probing& probing, const CaseLookup& lookup)
      : context_(context),
        run_(run),
        all_(probing.run),
        held_out_(probing.held_out),
        lookup_(lookup) {}

  absl::Status Make(const EntryRequest& request, ExpectationEdit& edit) {
    const PairRun& sets = all_.pairs[request.pair];
    std::vector<CaseSet> formerly;
    for (const Expectation* old : request.replaced) {
      formerly.push_back(lookup_.ExpectedBy(request.pair, *old));
      // An entry none of whose cases even the probes reached may be for other examples.
      const bool judged =
          !old->witnesses.empty() || lookup_.CoverOf(*old).CountCommon(sets.compared) > 0;
      if (!formerly.back().empty() || (judged && request.outdated.contains(old)))
        edit.retire.push_back(*old);
    }
    for (const auto& [symptoms, cases] : Causes(request)) {
      Expectation entry{.kind = request.kind, .symptoms = symptoms};
      for (size_t i = 0; i < formerly.size(); ++i) {
        if (cases.CountCommon(formerly[i]) > 0) Inherit(*request.replaced[i], entry);
      }
      if (!entry.location.empty() || cases.CountCommon(request.unexpected) > 0) {
        METAGATE_RETURN_IF_ERROR(Describe(request.pair, cases, entry));
        if (!entry.passing.empty()) {
          const std::string when = entry.when.ToString();
          edit.notes.push_back(absl::StrCat(
              "widened: no short condition is exact for the ", Name(request.kind), " of ", edit.op,
              ", so its entry covers ", when.empty() ? "every case" : "the cases where " + when,
              ", and stores some that pass"));
        }
        edit.add.push_back(std::move(entry));
      } else if (const CaseSet other = cases - sets.warning[request.kind]; !other.empty()) {
        edit.notes.push_back(absl::StrCat("not expected: probing met another ", Name(request.kind),
                                          " fault, which this run did not reach: ",
                                          ToString(sets.seen.at(other.Members()[0]).call)));
      }
    }
    return absl::OkStatus();
  }

 private:
  // The symptoms and the cases of each cause that no kept entry expects.
  std::vector<std::pair<std::vector<std::string>, CaseSet>> Causes(
      const EntryRequest& request) const {
    const PairRun& sets = all_.pairs[request.pair];
    std::map<std::string, FaultCases> faults = sets.FaultsOf(request.kind);
    CaseSet failing = sets.differing[request.kind];
    for (const auto& [symptom, found] : faults) failing -= found.cases;
    for (const Expectation* entry : request.kept) {
      if (entry->kind.value_or(request.kind) != request.kind) continue;
      const CaseSet expected = lookup_.ExpectedBy(request.pair, *entry);
      failing -= expected;
      for (auto& [symptom, found] : faults) {
        if (SpeaksOf(*entry, symptom)) found.cases -= expected;
      }
    }
    std::vector<std::pair<std::vector<std::string>, CaseSet>> causes;
    for (const auto& [symptom, found] : faults) {
      if (!found.cases.IsIn(found.warning)) causes.push_back({{symptom}, found.cases});
    }
    const std::vector<size_t> indices = failing.Members();
    const auto failures = Mapped(indices, [&](size_t index) { return &sets.seen.at(index); });
    for (const SymptomGroup& group : GroupBySymptoms(context_.op(), request.kind, failures)) {
      CaseSet& cases = causes.emplace_back(group.symptoms, CaseSet()).second;
      for (const size_t member : group.members) cases.Insert(indices[member]);
    }
    return causes;
  }

  // Says which cases are the entry's.
  absl::Status Describe(size_t pair, const CaseSet& failing, Expectation& entry) {
    if (Reuse(pair, failing, entry)) return absl::OkStatus();
    const PairRun& sets = all_.pairs[pair];
    const CaseSet passing =
        sets.Passing(*entry.kind) & (Has(kKernelKinds, *entry.kind) ? sets.real_ok : sets.both_ok);
    const std::vector<Condition> alternatives = Generalise(*entry.kind, failing, passing);
    CaseSet inside;
    for (const Condition& each : alternatives) inside |= lookup_.finder().Where(each) & passing;
    std::vector<Condition> written = alternatives;
    METAGATE_RETURN_IF_ERROR(KeepCheck(failing, written));
    entry.when = written[0];
    for (size_t i = 1; i < written.size(); ++i) entry.when = entry.when.Or(written[i]);
    if (run_.cases.Has(Part::kListed) && failing.CountCommon(run_.cases.Of(Part::kCheck)) == 0 &&
        (failing.Count() <= kFewCases || passing.empty() || !inside.empty())) {
      entry.symptoms.clear();
      entry.suites = {run_.cases.parts()[0].name};
      METAGATE_ASSIGN_OR_RETURN(entry.cases, all_.cases.Collect(failing));
      return absl::OkStatus();
    }
    METAGATE_RETURN_IF_ERROR(ChooseWitnesses(pair, failing, alternatives, entry));
    METAGATE_RETURN_IF_ERROR(ChoosePassing(pair, inside, entry));
    made_.push_back(entry);
    return absl::OkStatus();
  }

  // The same fault on another pair of sides gets the same words, so that the entries are joined.
  bool Reuse(size_t pair, const CaseSet& failing, Expectation& entry) const {
    for (const Expectation& made : made_) {
      const auto expects = [&](size_t index) {
        return Expects(made, context_.op(), *entry.kind, all_.pairs[pair].seen.at(index));
      };
      const auto fails_here = [&](const Case& witness) {
        return std::ranges::any_of(failing.Members(), [&](size_t index) {
          return WithoutValues(all_.pairs[pair].seen.at(index).call) == WithoutValues(witness);
        });
      };
      if (!std::ranges::all_of(failing.Members(), expects) ||
          !std::ranges::all_of(made.witnesses, fails_here))
        continue;
      std::tie(entry.when, entry.symptoms, entry.witnesses, entry.passing, entry.some) =
          std::tie(made.when, made.symptoms, made.witnesses, made.passing, made.some);
      return true;
    }
    return false;
  }

  // Conditions that between them hold for all of `failing`. Ones that fit the probes only after the
  // fact would not fit the next run, so they give way to a broad one.
  std::vector<Condition> Generalise(Kind kind, const CaseSet& failing,
                                    const CaseSet& passing) const {
    const RegionFinder& finder = lookup_.finder();
    std::vector<Condition> alternatives;
    CaseSet left = failing;
    for (const Region& region : finder.Find(failing - held_out_, passing - held_out_)) {
      alternatives.push_back(region.when);
      left -= finder.Where(region.when);
    }
    // No few words say how strides are ordered, so a second alternative is a sign of more to come.
    if (left.empty() && alternatives.size() <= (kind == Kind::kStrides ? 1 : kMostAlternatives))
      return alternatives;
    return {finder.Bound(failing, passing)};
  }

  // Those of the cases that will bring no failure into later runs which this update has not seen.
  CaseSet Harmless(CaseSet cases, std::optional<Kind> own) const {
    const CaseSet probes =
        CaseSet::FirstOf(all_.cases.size()) - CaseSet::FirstOf(run_.cases.size());
    for (size_t pair = 0; pair < all_.pairs.size(); ++pair) {
      for (const Kind kind : kKinds) {
        if (own != kind || run_.pairs[pair].differing[kind].empty())
          cases -= (all_.pairs[pair].differing[kind] - all_.pairs[pair].warning[kind]) & probes;
      }
    }
    return cases;
  }

  // By their distance from the examples, and then the simplest first.
  absl::StatusOr<std::vector<Case>> NearestFirst(const CaseSet& set) const {
    const Op& op = context_.op();
    METAGATE_ASSIGN_OR_RETURN(const std::vector<Case> examples,
                              all_.cases.Collect(all_.cases.Of(Part::kExample).Spread(16)));
    METAGATE_ASSIGN_OR_RETURN(std::vector<Case> cases, all_.cases.Collect(set));
    std::multimap<std::pair<Distance, Complexity>, Case> ranked;
    for (const Case& call : cases)
      ranked.emplace(std::pair(DistanceFrom(op, examples, call), ComplexityOf(op, call)), call);
    std::ranges::copy(ranked | std::views::values, cases.begin());
    return cases;
  }

  // Failures that all need a check say nothing of the plain call, so the entry must not cover that.
  absl::Status KeepCheck(const CaseSet& failing, std::vector<Condition>& alternatives) const {
    METAGATE_ASSIGN_OR_RETURN(const std::vector<Case> cases, all_.cases.Collect(failing));
    for (const auto& [check, trait] : conditions::ChecksWithWords()) {
      const auto is_under_it = [check = check](const Case& call) {
        return Has(ChecksOf(call), check);
      };
      if (!std::ranges::all_of(cases, is_under_it)) continue;
      const std::string clause = absl::StrCat("the call is ", RowOf(check).words);
      for (Condition& when : alternatives) {
        if (const std::string text = when.ToString();
            !absl::StrContains(text, RowOf(check).words)) {
          METAGATE_ASSIGN_OR_RETURN(
              when, Condition::Parse(absl::StrCat(clause, text.empty() ? "" : ", ", text)));
        }
      }
    }
    return absl::OkStatus();
  }

  absl::Status ChooseWitnesses(size_t pair, const CaseSet& failing,
                               absl::Span<const Condition> alternatives, Expectation& entry) {
    CaseSet fit = Harmless(failing, entry.kind);
    if (fit.empty()) fit = failing;
    for (const CaseSet* doubtful : {&all_.outside, &all_.unusual}) {
      if (!fit.IsIn(*doubtful)) fit -= *doubtful;
    }
    std::vector<Case> chosen;
    // Each witness of a crash costs every later run a worker or a timeout.
    const size_t most = entry.kind == Kind::kCrash ? 1 : kMostWitnesses;
    for (const Condition& alternative : alternatives) {
      METAGATE_ASSIGN_OR_RETURN(const std::vector<Case> cases,
                                NearestFirst(fit & lookup_.finder().Where(alternative)));
      if (!cases.empty()) chosen.push_back(cases[0]);
    }
    METAGATE_ASSIGN_OR_RETURN(const std::vector<Case> candidates, NearestFirst(fit));
    AddUnlike(candidates, most, chosen);
    for (const Case& call : chosen) METAGATE_RETURN_IF_ERROR(TryWitness(pair, call, entry));
    if (entry.witnesses.empty() && !entry.some)
      METAGATE_RETURN_IF_ERROR(TryWitness(pair, candidates.front(), entry));
    entry.some |= entry.witnesses.empty();
    if (entry.some) entry.witnesses = std::move(chosen);
    return absl::OkStatus();
  }

  // A witness must show alone in a fresh worker, if it can without stored values. One that passes
  // there depends on earlier calls or on chance, and then so may any of the entry's cases.
  absl::Status TryWitness(size_t pair, const Case& call, Expectation& entry) {
    PairRunner runner(context_, pair);
    std::vector<Case> forms = {call};
    if (WithoutValues(call) != call && !run_.cases.Has(Part::kListed))
      forms.insert(forms.begin(), WithoutValues(call));
    for (const Case& form : forms) {
      context_.ReplaceWorkers();
      METAGATE_RETURN_IF_ERROR(runner.Run({&form, 1}));
      if ((runner.Kinds(0) & Bit(*entry.kind)) == 0 ||
          !Expects(entry, context_.op(), *entry.kind, {form, runner.Predicted(0), runner.Real(0)}))
        continue;
      if (!Contains(entry.witnesses, form)) entry.witnesses.push_back(form);
      return absl::OkStatus();
    }
    entry.some |= (runner.Kinds(0) & (kComparedKinds | Bit(*entry.kind))) == 0;
    return absl::OkStatus();
  }

  // Where the condition is wider than the fault, these notice the fault spreading.
  absl::Status ChoosePassing(size_t pair, const CaseSet& inside, Expectation& entry) {
    if (entry.some) return absl::OkStatus();
    CaseSet fit = Harmless(inside, std::nullopt) - all_.outside - all_.unusual;
    for (const PairRun& sets : all_.pairs) fit -= sets.differing[*entry.kind];
    METAGATE_ASSIGN_OR_RETURN(std::vector<Case> candidates, NearestFirst(fit));
    std::vector<Case> chosen;
    std::erase_if(candidates,
                  [&](const Case& call) { return !entry.when.Holds(context_.op(), call); });
    for (Case& call : candidates) call = WithoutValues(std::move(call));
    AddUnlike(candidates, kMostPassing, chosen);
    PairRunner runner(context_, pair);
    METAGATE_RETURN_IF_ERROR(runner.Run(chosen));
    for (size_t i = 0; i < chosen.size(); ++i) {
      const auto is_firm = [](const Fault& fault) { return fault.weight == Fault::kFirm; };
      if ((runner.Kinds(i) & (kComparedKinds | Bit(*entry.kind))) == 0 &&
          std::ranges::none_of(runner.Faults(i), is_firm))
        entry.passing.push_back(chosen[i]);
    }
    return absl::OkStatus();
  }

  OpContext& context_;
  const OpRun& run_;
  const OpRun& all_;
  const CaseSet& held_out_;
  const CaseLookup& lookup_;
  std::vector<Expectation> made_;
};

}  // namespace

absl::Status AddNewEntries(OpContext& context, const OpRun& run,
                           absl::Span<const EntryRequest> requests,
                           absl::Span<ExpectationEdit> edits) {
  if (requests.empty()) return absl::OkStatus();
  METAGATE_ASSIGN_OR_RETURN(const Probing probing, ProbeFailures(context, run, requests));
  CaseLookup lookup(context, probing.run);
  METAGATE_RETURN_IF_ERROR(lookup.Gather());
  context.Announce("confirming witnesses");
  EntryMaker maker(context, run, probing, lookup);
  for (const EntryRequest& request : requests)
    METAGATE_RETURN_IF_ERROR(maker.Make(request, edits[request.pair]));
  return absl::OkStatus();
}

}  // namespace metagate
