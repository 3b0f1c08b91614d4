#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/check/check.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/samples/edges.h"

// Traces with symbolic sizes, as the compiler does.
namespace metagate {
namespace {

constexpr size_t kMostRemarks = 8;

Case TracedAt(const Case& traced, Case call) {
  List arguments;
  for (const Argument& argument : traced.args) arguments.push_back(argument.value);
  call.with = traced.with;
  std::ranges::find(call.with, Check::kSymbolic, &Setting::check)->value = std::move(arguments);
  return call;
}

// The case without what a trace keeps symbolic. Sizes of 0 and 1 never are.
Case Outline(const Op& op, Case call) {
  ForEachMutableTensor(call, [](Tensor& tensor) {
    const bool row_major = tensor.strides == DefaultStrides(tensor.sizes);
    for (int64_t& size : tensor.sizes) size = std::min<int64_t>(size, 2);
    if (row_major) tensor.strides.clear();
  });
  const Schema* schema = FindSchema(op, call);
  for (int i = 0; schema != nullptr && i < call.args.size(); ++i) {
    const int index = FindParameter(schema->parameters, call.args[i], i);
    if (index >= 0 && schema->parameters[index].symbolic && call.args[i].value.As<int64_t>())
      call.args[i].value = int64_t{0};
  }
  return call;
}

// The remarks of this type on cases that run under exactly these checks and are traced at their own
// sizes, without those that say the same as an earlier one.
template <typename T>
std::vector<std::pair<Case, T>> NewRemarks(const CheckRun& check, CheckSet under,
                                           std::vector<Remark>& seen) {
  std::vector<std::pair<Case, T>> found;
  for (const auto& [call, each] : check.Remarks()) {
    if (!each.template As<T>() || ChecksOf(call) != under ||
        FindSetting(call, Check::kSymbolic)->template As<List>() != nullptr ||
        Contains(seen, each) || found.size() == kMostRemarks)
      continue;
    seen.push_back(each);
    found.emplace_back(call, *each.template As<T>());
  }
  return found;
}

SizePlace PlaceOf(const auto& remark) {
  return {remark.argument, static_cast<int>(remark.dim.value_or(-1))};
}

// Tries the other side of each guard, and then of those that it finds there.
absl::Status RunPastGuards(CheckRun& check) {
  constexpr int kRounds = 2;
  const auto probe = [&](absl::Span<const Case> cases) { return check.Probe(cases); };
  std::vector<Remark> seen;
  for (int round = 0; round < kRounds; ++round) {
    std::vector<Case> cases;
    for (const auto& [call, guards] :
         NewRemarks<remark::Guards>(check, Bit(Check::kSymbolic), seen)) {
      Dims sizes;
      for (const Value& size : guards.sizes) {
        if (size.As<int64_t>() != nullptr) sizes.push_back(*size.As<int64_t>());
      }
      METAGATE_ASSIGN_OR_RETURN(
          const std::optional<Case> other,
          FindResized(check.op, call, PlaceOf(guards), [&](int64_t) { return sizes; }, probe));
      if (other) cases.insert(cases.end(), {*other, With(*other, Check::kSymbolic)});
    }
    METAGATE_RETURN_IF_ERROR(check.Run(std::move(cases)));
  }
  return absl::OkStatus();
}

// Traces some cases each on its own, and then the first at other sizes.
absl::Status ChooseTraces(CheckRun& check) {
  constexpr size_t kMostTraces = 12;
  const absl::Span<const Case> cases = check.valid;
  METAGATE_RETURN_IF_ERROR(
      check.RunDiverse(cases, kShapes | kLayouts | kOtherArguments, kMostTraces));
  METAGATE_RETURN_IF_ERROR(RunFixedSizes(check, Bit(Check::kSymbolic)));
  if (check.variations != nullptr) METAGATE_RETURN_IF_ERROR(RunPastGuards(check));

  const Case traced = With(cases[0], Check::kSymbolic);
  const bool fixes = std::ranges::any_of(check.Remarks(), [&](const std::pair<Case, Remark>& said) {
    return said.first == traced && said.second.As<remark::Fixes>();
  });
  const Case outline = Outline(check.op, cases[0]);
  std::vector<Case> alike;
  for (const Case& call : cases.subspan(1)) {
    if (!fixes && Outline(check.op, call) == outline) alike.push_back(TracedAt(traced, call));
  }
  return check.Run(DiverseCases(alike, kShapes | kOtherArguments, kMostTraces));
}

// That the kernel takes this size and the traced one shows that it does not insist on either.
void JudgeFixedSizes(const Trial& trial, std::vector<Fault>& faults) {
  const std::vector<remark::Fixes> fixed = trial.predicted.All<remark::Fixes>();
  if (fixed.empty() || !FindSetting(trial.call, Check::kSymbolic)->As<List>()) return;
  std::vector<std::string> sizes;
  std::string by;
  for (const remark::Fixes& each : fixed) {
    sizes.push_back(each.argument + (each.dim ? absl::StrCat(".size(", *each.dim, ")") : ""));
    if (by != "the schema") by = each.by;
  }
  // One line of code fixes any dimension of a tensor, or any element of a list.
  const std::string argument = sizes[0].substr(0, sizes[0].find_first_of("[."));
  const std::string which = absl::StrJoin(sizes, " or ");
  faults.push_back({Kind::kSpecializes,
                    absl::StrCat(by, " fixes ", by == "the schema" ? "" : "a size of ", argument),
                    by == "the schema"
                        ? "each new value compiles again; declare the int a SymInt"
                        : absl::StrCat("each new ", which,
                                       " compiles again; look for int(), range() or len() of it")});
}

}  // namespace

absl::Status RunFixedSizes(CheckRun& check, CheckSet under) {
  if (check.variations == nullptr) return absl::OkStatus();
  // A kernel that takes only a few sizes, such as 64 and 128, insists on them too.
  const auto others = [](int64_t size) { return Dims{size + 1, size + 2, 3 * size, 5 * size}; };
  const auto probe = [&](absl::Span<const Case> cases) { return check.Probe(cases); };
  std::vector<Remark> seen;
  std::vector<Case> cases;
  for (const auto& [call, fixes] : NewRemarks<remark::Fixes>(check, under, seen)) {
    METAGATE_ASSIGN_OR_RETURN(const std::optional<Case> other,
                              FindResized(check.op, call, PlaceOf(fixes), others, probe));
    if (other && other->args.size() == call.args.size()) cases.push_back(TracedAt(call, *other));
  }
  return check.Run(std::move(cases));
}

CheckSpec SymbolicCheck() {
  return {.shows_if_set = Bit(Kind::kSpecializes),
          .finds = Bit(Kind::kSpecializes),
          .choose = ChooseTraces,
          .judge = JudgeFixedSizes};
}

}  // namespace metagate
