#include "metagate/result/breach.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/core/contains.h"
#include "metagate/result/compare.h"
#include "metagate/result/effects.h"

namespace metagate {
namespace {

// What a `fails` remark means, by its stage.
struct Stage {
  absl::string_view name;
  Kind kind;
  const char* symptom;
};
constexpr Stage kStages[] = {
    {"no formula", Kind::kNoBackward, "the op has no gradient formula"},
    {"backward", Kind::kBackward, "the backward raises"},
    {"backward kernel", Kind::kBackward, "the backward lacks a kernel for a dtype"},
    {"traced backward", Kind::kBackward, "the backward cannot be traced"},
    {"functionalize", Kind::kSchema, "the op cannot be functionalised"},
    {"trace", Kind::kRejects, "the op cannot be compiled"},
    {"compiled values", Kind::kValues, "the compiled op gives other values"},
    {"compiled gradients", Kind::kBackward, "the compiled backward gives other gradients"},
};

bool Remarks(const Outcome& outcome, Remark::Type type) {
  return std::ranges::count(outcome.remarks, type, &Remark::type) > 0;
}

void AddFailures(const Case& call, const Outcome& outcome, std::vector<Breach>& breaches) {
  bool needs_grad = false;
  ForEachTensor(call, [&](const Tensor& tensor) { needs_grad |= tensor.requires_grad; });
  for (const Remark& remark : outcome.remarks) {
    if (remark.type != Remark::kFails) continue;
    const Stage* stage = std::ranges::find(kStages, remark.Detail<std::string>(0), &Stage::name);
    if (stage == std::end(kStages)) stage = std::ranges::find(kStages, "trace", &Stage::name);
    Breach& breach = breaches.emplace_back(Breach{stage->kind, stage->symptom});
    breach.warns = !needs_grad && (stage->name == "no formula" || stage->name == "backward kernel");
    if (stage->kind == Kind::kNoBackward)
      breach.advice = needs_grad ? "an example requires grad" : "that is fine for inference";
  }
}

// A GPU does not say what it disliked, so only the call can tell the usual causes apart.
void AddRefusedLaunch(const Case& call, const Outcome& real, std::vector<Breach>& breaches) {
  if (!Remarks(real, Remark::kLaunch)) return;
  constexpr int64_t kShortestGridLimit = 65535;
  bool empty = false;
  bool is_long = false;
  ForEachTensor(call, [&](const Tensor& tensor) {
    empty |= Elements(tensor) == 0;
    for (const int64_t size : tensor.sizes) is_long |= size > kShortestGridLimit;
  });
  breaches.push_back(
      {Kind::kLaunch,
       absl::StrCat("a launch is refused", empty     ? " for an empty input"
                                           : is_long ? " for a long input"
                                                     : ""),
       absl::StrCat("the op returns, and the next one gets the error; ",
                    empty ? "return before launching" : "keep to the limits, or refuse the call")});
}

void AddBackward(const Case& call, const Outcome& predicted, const Outcome& real,
                 std::vector<Breach>& breaches) {
  // A formula that fails eagerly has one fault, whatever its trace does.
  if (Remarks(real, Remark::kFails) || !predicted.ok()) return;
  if (Remarks(predicted, Remark::kFails)) return AddFailures(call, predicted, breaches);
  // The compiler restrides gradients, and the custom ops behind them are checked on their own.
  constexpr KindSet kTelling = Bit(Kind::kDtype) | Bit(Kind::kShape) | Bit(Kind::kCount);
  if ((Compare(predicted, real, /*exact_strides=*/false) & kTelling) != 0)
    breaches.push_back({Kind::kBackward, "the traced backward gives other gradients"});
}

void AddFixedSizes(const Outcome& predicted, std::vector<Breach>& breaches) {
  std::vector<std::string> sizes;
  std::string by;
  for (const Remark& remark : predicted.remarks) {
    if (remark.type != Remark::kFixes || remark.details.size() != 3) continue;
    const auto* dim = remark.details[1].As<int64_t>();
    sizes.push_back(remark.Detail<std::string>(0) +
                    (dim != nullptr ? absl::StrCat(".size(", *dim, ")") : ""));
    if (by != "the schema") by = remark.Detail<std::string>(2);
  }
  if (sizes.empty()) return;
  // One line of code fixes any dimension of a tensor, or any element of a list.
  const std::string argument = sizes[0].substr(0, sizes[0].find_first_of("[."));
  const std::string which = absl::StrJoin(sizes, " or ");
  breaches.push_back({Kind::kSpecializes,
                      absl::StrCat(by, " fixes ", by == "the schema" ? "" : "a size of ", argument),
                      by == "the schema"
                          ? "each new value compiles again; declare the int a SymInt"
                          : absl::StrCat("each new ", which,
                                         " compiles again; look for int(), range() or len() of it"),
                      /*warns=*/true});
}

void AddNeedlessUnknowns(const Outcome& predicted, const Outcome& real,
                         std::vector<Breach>& breaches) {
  for (int64_t i = 0; i < predicted.outputs.size(); ++i) {
    const auto* tensor = predicted.outputs[i].value.As<Tensor>();
    for (int64_t dim = 0; tensor != nullptr && dim < tensor->rank(); ++dim) {
      if (tensor->sizes[dim] != kUnknown) continue;
      const bool follows =
          std::ranges::count(real.remarks, Remark{Remark::kFollowsData, {i, dim}}) > 0;
      breaches.push_back({Kind::kImprecise,
                          absl::StrCat("no data changes size ", dim, " of output ", i),
                          "compute it from the arguments, so that callers can branch on it",
                          /*warns=*/true, follows ? Breach::kRefuted : Breach::kTentative});
    }
  }
}

// A node's meta function cannot know the values of an input that is no constant, so they excuse an
// unknown size even where no other values were accepted.
void AddUndecided(const Case& call, const Outcome& predicted, const Outcome& real,
                  std::vector<Breach>& breaches) {
  bool excused = false;
  ForEachTensor(
      call, [&](const Tensor& tensor) { excused |= !tensor.constant && !tensor.values.empty(); });
  for (int64_t i = 0; i < std::min(predicted.outputs.size(), real.outputs.size()); ++i) {
    const auto* said = predicted.outputs[i].value.As<Tensor>();
    const auto* tensor = real.outputs[i].value.As<Tensor>();
    if (said == nullptr || tensor == nullptr || tensor->sequence || tensor->hidden_rank) continue;
    const auto add = [&](absl::string_view what, const Value& dim) {
      const bool follows = Contains(real.remarks, Remark{Remark::kFollowsData, {i, dim}});
      if (follows && excused) return;
      breaches.push_back({Kind::kImprecise, absl::StrCat(what, " of an output is left unknown"),
                          "the sizes, attributes and constants decide it", /*warns=*/true,
                          follows ? Breach::kRefuted : Breach::kTentative});
    };
    if (said->hidden_rank) add("the rank", None{});
    for (int64_t dim = 0; dim < said->rank() && !excused; ++dim) {
      if (said->sizes[dim] == kUnknown) add("a size", dim);
    }
  }
}

void AddWrongValues(const Outcome& real, std::vector<Breach>& breaches) {
  // A random op can repeat itself by chance on a small case.
  const bool random = std::ranges::count(real.remarks, Remark{Remark::kUnjudged, {"random"}}) > 0;
  const Breach::Weight weight = random ? Breach::kRefuted : Breach::kTentative;
  if (random || Remarks(real, Remark::kLayoutMatters)) {
    breaches.push_back(
        {Kind::kValues, "row-major inputs give other values",
         "no fake can mend this: refuse this layout in the kernel, or make the input "
         "contiguous there",
         /*warns=*/false, weight});
  }
  if (Remarks(real, Remark::kUnwritten)) {
    breaches.push_back({Kind::kValues, "part of an output is never written",
                        "fill all of it, or refuse such a call in the kernel"});
  }
}

// An output that only a 0-dim argument went into may rightly follow it to the host.
void AddHostOutputs(const Outcome& predicted, const Outcome& real, std::vector<Breach>& breaches) {
  for (size_t i = 0; i < std::min(predicted.outputs.size(), real.outputs.size()); ++i) {
    const auto* said = predicted.outputs[i].value.As<Tensor>();
    const auto* tensor = real.outputs[i].value.As<Tensor>();
    if (said == nullptr || tensor == nullptr || said->device == tensor->device) continue;
    breaches.push_back({Kind::kDevice, absl::StrCat("output ", i, " is predicted on the host"),
                        "make it from a ranked argument, since a 0-dim one may stay on the host",
                        /*warns=*/said->rank() == 0});
  }
}

}  // namespace

std::vector<Breach> FindBreaches(const Op& op, const Case& call, const Outcome& predicted,
                                 const Outcome& real, Observed observed) {
  std::vector<Breach> breaches;
  if (!real.ok()) return breaches;
  if (call.with.empty()) AddEffectBreaches(op, call, predicted, real, observed, breaches);
  AddFailures(call, real, breaches);
  AddRefusedLaunch(call, real, breaches);
  for (const auto& [check, value] : call.with) {
    if (check == Check::kBackward) AddBackward(call, predicted, real, breaches);
    // That the kernel takes this size and the traced one shows that it does not insist on either.
    if (check == Check::kSymbolic && value.As<List>() != nullptr)
      AddFixedSizes(predicted, breaches);
    if (check == Check::kData && !Remarks(real, Remark::kUnjudged)) {
      if (!op.IsNode()) AddNeedlessUnknowns(predicted, real, breaches);
      if (op.IsNode() && !HidesSizes(call) && LeavesUnknown(predicted))
        AddUndecided(call, predicted, real, breaches);
    }
    if (check == Check::kValues) AddWrongValues(real, breaches);
    if (check == Check::kDevices) AddHostOutputs(predicted, real, breaches);
  }
  return breaches;
}

KindSet KindsShownBy(const Op& op, const Case& call) {
  const CheckSet checks = ChecksOf(call);
  KindSet kinds = kComparedKinds;
  if (checks == 0) kinds |= Bit(Kind::kMutation) | Bit(Kind::kSchema) | Bit(Kind::kLaunch);
  if (Has(checks, Check::kBackward))
    kinds = Bit(Kind::kBackward) | Bit(Kind::kNoBackward) | Bit(Kind::kCrash) | Bit(Kind::kLaunch);
  if (const Value* traced = FindSetting(call, Check::kSymbolic); traced && traced->As<List>())
    kinds |= Bit(Kind::kSpecializes);
  if (Has(checks, Check::kData)) kinds = Bit(Kind::kImprecise);
  if (Has(checks, Check::kDevices)) kinds = Bit(Kind::kDevice);
  if (Has(checks, Check::kValues)) kinds = Bit(Kind::kValues) | Bit(Kind::kCrash);
  if (Has(checks, Check::kCompile)) {
    kinds = Bit(Kind::kSchema) | Bit(Kind::kRejects) | Bit(Kind::kBackward) | Bit(Kind::kValues) |
            Bit(Kind::kCrash);
  }
  if (const Schema* schema = FindSchema(op, call); schema != nullptr && schema->row_major_inputs) {
    ForEachTensor(call, [&](const Tensor& tensor) {
      if (tensor.strides != DefaultStrides(tensor.sizes))
        kinds &= ~(Bit(Kind::kStrides) | Bit(Kind::kValues));
    });
  }
  return kinds;
}

KindSet KindsUnseenBy(Observes observes, CheckSet under) {
  KindSet kinds = 0;
  if (!observes.values) kinds |= Bit(Kind::kValues) | Bit(Kind::kCrash);
  if (!observes.values && Has(under, Check::kCompile)) kinds |= Bit(Kind::kBackward);
  if (!observes.writes) kinds |= Bit(Kind::kMutation);
  if (!observes.aliases) kinds |= Bit(Kind::kAlias) | Bit(Kind::kSchema);
  if (!observes.launches) kinds |= Bit(Kind::kLaunch);
  return kinds;
}

CheckSet ChecksThatFind(Kind kind) {
  switch (kind) {
    case Kind::kMutation:
    case Kind::kSchema:
      return Bit(Check::kSchema);
    case Kind::kSpecializes:
      return Bit(Check::kSymbolic);
    case Kind::kImprecise:
      return Bit(Check::kData);
    case Kind::kBackward:
    case Kind::kNoBackward:
      return Bit(Check::kBackward);
    case Kind::kValues:
      return Bit(Check::kValues);
    default:
      return 0;
  }
}

}  // namespace metagate
