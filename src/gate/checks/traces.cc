#include <algorithm>

#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/gate/checks/check_run.h"
#include "metagate/gate/checks/telling.h"
#include "metagate/samples/edges.h"

namespace metagate {
namespace {

constexpr size_t kMostHints = 8;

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

// The hints of this type on cases that run under exactly these checks and are traced at their own
// sizes, without those that say the same as an earlier one.
std::vector<std::pair<Case, Remark>> HintsOf(const CheckRun& check, Remark::Type type,
                                             CheckSet under, std::vector<Remark>& seen) {
  std::vector<std::pair<Case, Remark>> hints;
  for (const auto& [call, hint] : check.run.hints) {
    if (hint.type != type || ChecksOf(call) != under || hint.details.size() != 3 ||
        FindSetting(call, Check::kSymbolic)->As<List>() != nullptr || Contains(seen, hint) ||
        hints.size() == kMostHints)
      continue;
    seen.push_back(hint);
    hints.emplace_back(call, hint);
  }
  return hints;
}

SizePlace PlaceOf(const Remark& hint) {
  const auto* dim = hint.details[1].As<int64_t>();
  return {hint.Detail<std::string>(0), dim != nullptr ? static_cast<int>(*dim) : -1};
}

// Tries the other side of each guard, and then of those that it finds there.
absl::Status CheckGuards(CheckRun& check) {
  constexpr int kRounds = 2;
  const auto probe = [&](absl::Span<const Case> cases) { return check.Probe(cases); };
  std::vector<Remark> seen;
  for (int round = 0; round < kRounds; ++round) {
    std::vector<Case> cases;
    for (const auto& [call, hint] : HintsOf(check, Remark::kGuards, Bit(Check::kSymbolic), seen)) {
      Dims sizes;
      for (const Value& size : hint.Detail<List>(2)) {
        if (size.As<int64_t>() != nullptr) sizes.push_back(*size.As<int64_t>());
      }
      METAGATE_ASSIGN_OR_RETURN(
          const std::optional<Case> other,
          FindResized(
              check.context.op(), call, PlaceOf(hint), [&](int64_t) { return sizes; }, probe));
      if (other) cases.insert(cases.end(), {*other, With(*other, Check::kSymbolic)});
    }
    METAGATE_RETURN_IF_ERROR(check.Run(std::move(cases)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckFixedSizes(CheckRun& check, CheckSet under) {
  // A kernel that takes only a few sizes, such as 64 and 128, insists on them too.
  const auto others = [](int64_t size) { return Dims{size + 1, size + 2, 3 * size, 5 * size}; };
  const auto probe = [&](absl::Span<const Case> cases) { return check.Probe(cases); };
  std::vector<Remark> seen;
  std::vector<Case> cases;
  for (const auto& [call, hint] : HintsOf(check, Remark::kFixes, under, seen)) {
    METAGATE_ASSIGN_OR_RETURN(const std::optional<Case> other,
                              FindResized(check.context.op(), call, PlaceOf(hint), others, probe));
    if (other && other->args.size() == call.args.size()) cases.push_back(TracedAt(call, *other));
  }
  return check.Run(std::move(cases));
}

absl::Status CheckTraces(CheckRun& check, absl::Span<const Case> cases, size_t most) {
  METAGATE_RETURN_IF_ERROR(check.RunTelling(cases, kShapes | kLayouts | kOtherArguments, most));
  METAGATE_RETURN_IF_ERROR(CheckFixedSizes(check, Bit(Check::kSymbolic)));
  if (check.MayVary()) METAGATE_RETURN_IF_ERROR(CheckGuards(check));

  const Case traced = With(cases[0], Check::kSymbolic);
  const bool fixes = std::ranges::any_of(check.run.hints, [&](const auto& hint) {
    return hint.first == traced && hint.second.type == Remark::kFixes;
  });
  const Case outline = Outline(check.context.op(), cases[0]);
  std::vector<Case> alike;
  for (const Case& call : cases.subspan(1)) {
    if (!fixes && Outline(check.context.op(), call) == outline)
      alike.push_back(TracedAt(traced, call));
  }
  return check.Run(TellingCases(alike, kShapes | kOtherArguments, most));
}

}  // namespace metagate
