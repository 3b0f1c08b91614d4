#include <algorithm>

#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/gate/checks/check_run.h"
#include "metagate/gate/checks/telling.h"
#include "metagate/gate/steps.h"
#include "metagate/samples/edges.h"

// Which cases each check runs. A worker knows how to run them, and result/breach.h judges them.
namespace metagate {
namespace {

constexpr int kAllAspects = kDtypes | kShapes | kLayouts | kOtherArguments;

bool HasTensor(const Case& call, absl::FunctionRef<bool(const Tensor&)> some) {
  bool has = false;
  ForEachTensor(call, [&](const Tensor& tensor) { has |= some(tensor); });
  return has;
}

std::vector<Case> CasesWith(absl::Span<const Case> cases,
                            absl::FunctionRef<bool(const Tensor&)> some) {
  std::vector<Case> found;
  std::ranges::copy_if(cases, std::back_inserter(found),
                       [&](const Case& call) { return HasTensor(call, some); });
  return found;
}

bool IsUsualFloat(const Tensor& tensor) {
  return IsStandard(tensor.dtype) && CategoryOf(tensor.dtype) == Category::kFloating;
}

absl::Status CheckEdges(CheckRun& check) {
  if (!check.MayVary()) return absl::OkStatus();
  const RunOptions& options = check.context.options();
  const auto probe = [&](absl::Span<const Case> cases) { return check.Probe(cases); };
  METAGATE_ASSIGN_OR_RETURN(std::vector<Case> cases, FindEdges(check.context.op(), check.examples,
                                                               options.variations, probe));
  METAGATE_RETURN_IF_ERROR(check.Run(std::move(cases)));
  // Only a worker of its own keeps a long case from taking all the memory or time.
  if (!std::ranges::all_of(options.real, [](Side* side) { return side->info().isolated; })) {
    check.note = "no long dimension was tried, since the kernel is not isolated";
    return absl::OkStatus();
  }
  const bool for_launches =
      std::ranges::all_of(options.real, [](Side* side) { return side->info().observes.launches; });
  METAGATE_ASSIGN_OR_RETURN(cases,
                            FindLongCases(check.context.op(), check.examples, for_launches, probe));
  return check.Run(std::move(cases));
}

// A node's constants decide some sizes and not others, so a telling few cases would not do.
absl::Status CheckUnknownsOfNode(CheckRun& check) {
  constexpr size_t kMostCases = 1024;
  CaseSet unknown;
  for (const PairRun& sets : check.run.pairs) unknown |= sets.unknown - sets.under_checks;
  unknown -= check.run.cases.Of(Part::kWitness);
  METAGATE_ASSIGN_OR_RETURN(std::vector<Case> cases,
                            check.run.cases.Collect(unknown.Spread(kMostCases)));
  std::erase_if(cases, HidesSizes);
  for (Case& call : cases) call = With(std::move(call), Check::kData);
  return check.Run(std::move(cases));
}

absl::Status CheckData(CheckRun& check) {
  if (check.context.op().IsNode()) return CheckUnknownsOfNode(check);
  const bool unknown = std::ranges::any_of(
      check.run.pairs, [](const PairRun& sets) { return sets.predicts_unknown_size; });
  const std::vector<Case> filled =
      CasesWith(check.valid, [](const Tensor& tensor) { return Elements(tensor) > 1; });
  std::vector<Case> bases = TellingCases(filled, kShapes | kOtherArguments, unknown ? 8 : 1);
  // A promised bound may hold for all but the largest.
  if (unknown && !filled.empty()) {
    bases.push_back(*std::ranges::max_element(filled, {}, [](const Case& call) {
      int64_t most = 0;
      ForEachTensor(call, [&](const Tensor& tensor) { most = std::max(most, Elements(tensor)); });
      return most;
    }));
  }
  std::vector<Case> cases;
  for (const Case& base : bases) {
    if (unknown) cases.push_back(With(base, Check::kData));
    if (check.MayVary()) std::ranges::move(WithOtherData(base), std::back_inserter(cases));
  }
  return check.Run(std::move(cases));
}

absl::Status CheckSymbolic(CheckRun& check) { return CheckTraces(check, check.valid, 12); }

absl::Status CheckBackward(CheckRun& check) {
  // The formula of an op that takes float8 or complex numbers need not, unless an example says so.
  std::vector<Case> cases =
      CasesWith(check.valid, [](const Tensor& tensor) { return tensor.requires_grad; });
  if (cases.empty()) cases = CasesWith(check.valid, IsUsualFloat);
  std::vector<Dtype> given;
  for (const Case& example : check.examples)
    ForEachTensor(example, [&](const Tensor& tensor) { given.push_back(tensor.dtype); });
  const auto odd = [&](const Tensor& tensor) {
    return (!IsStandard(tensor.dtype) || CategoryOf(tensor.dtype) == Category::kComplex) &&
           !Contains(given, tensor.dtype);
  };
  std::erase_if(cases, [&](const Case& call) { return HasTensor(call, odd); });
  if (cases.empty()) return absl::OkStatus();

  const Case first = With(cases[0], Check::kBackward);
  METAGATE_RETURN_IF_ERROR(check.Run({first}));
  if (check.Shows(Kind::kNoBackward, check.Own())) return absl::OkStatus();
  METAGATE_RETURN_IF_ERROR(check.RunTelling(cases, kAllAspects, 16));
  std::vector<Case> more;
  for (const absl::string_view incoming : kIncomingGradients)
    more.push_back(With(cases[0], Check::kBackward, std::string(incoming)));
  const bool symbolic = Has(check.context.checks(), Check::kSymbolic);
  if (symbolic) more.push_back(With(first, Check::kSymbolic));
  METAGATE_RETURN_IF_ERROR(check.Run(std::move(more)));
  return CheckFixedSizes(check, Bit(Check::kSymbolic) | Bit(Check::kBackward));
}

absl::Status CheckAutocast(CheckRun& check) {
  for (const auto& [dtype, other] :
       {std::pair(Dtype::kBF16, Dtype::kF16), {Dtype::kF16, Dtype::kBF16}}) {
    // It leaves f64 alone, and a model under one half-precision dtype has none of the other.
    std::vector<Case> cases = CasesWith(check.valid, [&](const Tensor& tensor) {
      return tensor.dtype == Dtype::kF32 || tensor.dtype == dtype;
    });
    std::erase_if(cases, [&](const Case& call) {
      return HasTensor(call, [&](const Tensor& tensor) { return tensor.dtype == other; });
    });
    METAGATE_RETURN_IF_ERROR(
        check.RunTelling(cases, kDtypes | kOtherArguments, dtype == Dtype::kBF16 ? 10 : 3, dtype));
  }
  return absl::OkStatus();
}

absl::Status CheckDevices(CheckRun& check) {
  const auto movable = [](const Tensor& tensor) { return tensor.rank() == 0 && !tensor.storage; };
  const auto ranked = [](const Tensor& tensor) {
    return tensor.rank() > 0 && tensor.device.empty();
  };
  std::vector<Case> cases;
  for (const Case& example :
       TellingCases(CasesWith(CasesWith(check.examples, ranked), movable), kAllAspects, 4)) {
    for (size_t i = 0; i < example.args.size(); ++i) {
      Case call = With(example, Check::kDevices);
      auto* tensor = call.args[i].value.As<Tensor>();
      if (tensor == nullptr || !movable(*tensor)) continue;
      tensor->device = CpuDevice();
      cases.push_back(std::move(call));
    }
  }
  METAGATE_RETURN_IF_ERROR(check.Run(std::move(cases)));
  for (const PairRun& sets : check.run.pairs) {
    if (!((check.Own() & sets.real_ok) - sets.both_ok).empty())
      check.note = "not judged where the fake cannot run on a fake GPU";
  }
  return absl::OkStatus();
}

absl::Status CheckValues(CheckRun& check) {
  METAGATE_RETURN_IF_ERROR(check.RunTelling(
      CasesWith(check.valid, [](const Tensor& tensor) { return Elements(tensor) > 1; }),
      kAllAspects, 64));
  // Rows are left unwritten where indices are at their edges, or past a launch's limits.
  std::vector<Case> cases = CasesWith(check.valid, [](const Tensor& tensor) {
    return tensor.values.view().substr(0, 1) == "[" &&
           CategoryOf(tensor.dtype) <= Category::kInteger;
  });
  cases = TellingCases(cases, 0, 48);
  std::ranges::copy_if(check.valid, std::back_inserter(cases), [](const Case& call) {
    return IsPastLaunchLimits(call) && !HasTensor(call, [](const Tensor& tensor) {
             return Elements(tensor) > kMostLongElements;
           });
  });
  for (Case& call : cases) call = With(std::move(call), Check::kValues);
  return check.Run(std::move(cases));
}

// The net under the other checks. What they have found would only show again.
absl::Status CheckCompile(CheckRun& check) {
  const OpRun& run = check.run;
  const CaseSet examples = run.cases.Of(Part::kExample) | run.cases.Of(Part::kListed);
  for (const PairRun& sets : run.pairs) {
    for (int k = 0; k < kKindCount; ++k) {
      const auto kind = static_cast<Kind>(k);
      const CaseSet failing = sets.differing[k] - sets.warning[k];
      const CaseSet telling = ChecksThatFind(kind) != 0 ? failing
                              : kind == Kind::kRejects  ? failing & (examples | sets.under_checks)
                                                        : failing & examples;
      if (telling.empty() || kind == Kind::kNoBackward) continue;
      check.note = absl::StrCat("not run: the op has a finding of kind ", Name(kind));
      return absl::OkStatus();
    }
  }
  // The compiler runs the fake beside the kernel, in a worker that other cases may have damaged.
  check.context.StartVisit();
  const auto& cases = check.examples.empty() ? check.valid : check.examples;
  return check.Run({With(cases[0], Check::kCompile)});
}

// In the order of Check. The first is made on every case, as it runs.
constexpr absl::Status (*kCheckers[kCheckCount])(CheckRun&) = {
    nullptr,       CheckEdges,   CheckData,   CheckSymbolic, CheckBackward,
    CheckAutocast, CheckDevices, CheckValues, CheckCompile};

// Empty if some pair of the sides can run the check.
std::string WhyNotRun(const OpContext& context, Check check) {
  const SidePairs& sides = context.sides();
  for (size_t pair = 0; pair < sides.pairs().size(); ++pair) {
    if (Has(sides.ChecksOfPair(pair, /*with_recordings=*/false), check)) return "";
  }
  const SideInfo& real = sides.RealOf(0).info();
  if (check == Check::kValues && !real.observes.values)
    return absl::StrCat("not run: ", real.name, " computes none");
  const SideInfo& unable = Has(real.checks, check) ? sides.MetaOf(0).info() : real;
  return absl::StrCat("not run: ", unable.name, unable.version.empty() ? "" : " ", unable.version,
                      " cannot");
}

CheckResult Summarise(const CheckRun& check, Check which) {
  CheckResult result{which, 0, check.note};
  CaseSet compared;
  for (const PairRun& sets : check.run.pairs)
    compared |= which == Check::kSchema ? sets.real_ok : sets.compared & check.Own();
  result.cases = compared.Count();
  for (const auto& [call, hint] : check.run.hints) {
    if (hint.type == Remark::kUnjudged && Has(ChecksOf(call), which))
      result.note = "not judged where the op is " + hint.Detail<std::string>(0);
  }
  if (result.cases == 0 && result.note.empty()) result.note = check.WhyNoCase();
  return result;
}

}  // namespace

absl::Status RunChecks(OpContext& context, OpRun& run) {
  // A subject whose sides know no check is not told so for each op.
  const bool knows_any = std::ranges::any_of(
      DistinctSides(context.options()), [](const Side* side) { return side->info().checks != 0; });
  for (int i = 0; i < kCheckCount; ++i) {
    const auto which = static_cast<Check>(i);
    if (!Has(context.checks(), which) || (which == Check::kEdges && !run.cases.Has(Part::kExample)))
      continue;
    if (std::string why = WhyNotRun(context, which); !why.empty()) {
      if (knows_any || context.options().checks) run.result.checks.push_back({which, 0, why});
      continue;
    }
    if (which != Check::kSchema && context.HasSpent(kEndOfChecks)) {
      run.result.checks.push_back({which, 0, "not run: cut by the time limit"});
      continue;
    }
    const int64_t start = Profiler::NowNs();
    CheckRun check(context, run, which);
    if (kCheckers[i] != nullptr) METAGATE_RETURN_IF_ERROR(check.Start());
    if (!check.valid.empty()) METAGATE_RETURN_IF_ERROR(kCheckers[i](check));
    run.result.checks.push_back(Summarise(check, which));
    if (const Batch batch = context.MakeBatch({}, false); batch.profiler != nullptr) {
      batch.profiler->Add({.name = std::string(Name(which)),
                           .category = "check",
                           .job = batch.job,
                           .start_ns = start,
                           .end_ns = Profiler::NowNs()});
    }
  }
  return absl::OkStatus();
}

}  // namespace metagate
