#include <algorithm>

#include "absl/strings/match.h"
#include "metagate/core/limits.h"
#include "metagate/core/status.h"
#include "metagate/samples/edges.h"
#include "metagate/samples/vary/axes.h"

namespace metagate {
namespace vary {
namespace {

constexpr int64_t kLaunchLimit = 65535;
constexpr int64_t kTrialSize = 1024;

// The call with each other axis at this size, or at 2, if the kernel takes that.
BoundCall WithTinyOthers(BoundCall call, const std::vector<Axis>& axes, const Axis& kept,
                         int64_t size, Prober& prober) {
  for (const Axis& axis : axes) {
    const bool apart = std::ranges::none_of(
        axis, [&](const Link& link) { return std::ranges::count(kept, link.place, &Link::place); });
    if (!apart || SizeAt(call, axis[0].place) <= 2) continue;
    const Alternatives tiny = {WithSize(call, axis, size), WithSize(call, axis, 2)};
    if (const int found = prober.FirstValid({tiny})[0]; found >= 0) call = tiny[found];
  }
  return call;
}

// Whether a long size is worth trying, to judge by one of 1,024: no output has more than these
// elements there, and no launch is refused already.
bool IsWorthLengthening(const BoundCall& call, const Axis& axis, int64_t most, Prober& prober) {
  const Outcome& outcome = prober.Ask(WithSize(call, axis, kTrialSize));
  return outcome.outputs.size() < 64 && !IsExhausted(outcome) && outcome.answered() &&
         !outcome.Find<remark::Launch>() &&
         std::ranges::all_of(
             outcome.outputs,
             [&](const Output& output) {
               const auto* tensor = output.value.As<Tensor>();
               return tensor == nullptr || Elements(*tensor) <= most;
             });
}

// A block often takes several rows, so its grid passes the limit only at a multiple of that. This
// is the call with the largest multiple that stays modest, and its other sizes as they are.
std::optional<BoundCall> WithManyBlocks(const BoundCall& call, const Axis& axis, Prober& prober) {
  constexpr int64_t kMostInputElements = int64_t{1} << 24;
  constexpr int64_t kMostOutputElements = int64_t{1} << 27;
  for (int64_t rows = 128; rows >= 1; rows /= 2) {
    const int64_t size = rows * (kLaunchLimit + 2);
    BoundCall longer = WithSize(call, axis, size);
    if (LargestTensor(longer) > kMostInputElements ||
        !IsWorthLengthening(call, axis, kMostOutputElements / (size / kTrialSize), prober))
      continue;
    return prober.Ask(longer).ok() ? std::optional(std::move(longer)) : std::nullopt;
  }
  return std::nullopt;
}

std::optional<Place> FindPlace(const BoundCall& call, const SizePlace& place) {
  for (int i = 0; i < call.size(); ++i) {
    const List* list = call.values[i].As<List>();
    for (int element = -1; element < (list != nullptr ? std::ssize(*list) : 0); ++element) {
      const Place found{{i, element}, place.dim};
      if (NameOf(call, found.slot) == place.argument && SizeAt(call, found) >= 0) return found;
    }
  }
  return std::nullopt;
}

}  // namespace
}  // namespace vary

bool IsPastLaunchLimits(const Case& call) {
  return HasTensor(call, [](const Tensor& tensor) {
    return std::ranges::any_of(tensor.sizes,
                               [](int64_t size) { return size > vary::kLaunchLimit; });
  });
}

bool IsExhausted(const Outcome& outcome) {
  return outcome.status == Outcome::kTimedOut ||
         (outcome.died() && absl::StrContains(outcome.message, "out of memory"));
}

absl::StatusOr<std::vector<Case>> FindLongCases(const Op& op, absl::Span<const Case> examples,
                                                bool for_launches, Probe probe) {
  using namespace vary;  // NOLINT(google-build-using-namespace)
  constexpr size_t kMostAxes = 5;
  std::vector<Case> cases;
  if (examples.empty()) return cases;
  Prober prober(probe);
  const BoundCall seed = Shrink(Bind(op, examples[0]), prober);
  const std::vector<Axis> axes = FindAxes(seed, 24, prober);
  for (const Axis& axis : absl::MakeSpan(axes).subspan(0, kMostAxes)) {
    if (const auto longer = for_launches ? WithManyBlocks(seed, axis, prober) : std::nullopt)
      cases.push_back(ToCase(*longer));
    // A size of 1 hides its stride, so it is only for a case that would else be too large.
    BoundCall tiny = WithTinyOthers(seed, axes, axis, 2, prober);
    if (LargestTensor(WithSize(tiny, axis, kLaunchLimit + 257)) > kMostLongElements / 4)
      tiny = WithTinyOthers(seed, axes, axis, 1, prober);
    if (!IsWorthLengthening(tiny, axis, kMostLongElements / 64, prober)) continue;
    // The second is for a kernel that takes whole blocks.
    Alternatives calls = {WithSize(tiny, axis, kLaunchLimit + 2),
                          WithSize(tiny, axis, kLaunchLimit + 257)};
    if (LargestTensor(calls.back()) > kMostLongElements) continue;
    const BoundCall& call = calls[std::max(prober.FirstValid({calls})[0], 0)];
    if (IsExhausted(prober.Ask(call)) || prober.IsLeftOut(ToCase(call))) continue;
    // What the kernel takes at 1,024 and not here is a limit that the meta side should know.
    if (prober.Ask(call).ok() || prober.Ask(WithSize(tiny, axis, kTrialSize)).ok())
      cases.push_back(ToCase(call));
  }
  METAGATE_RETURN_IF_ERROR(prober.status());
  return cases;
}

absl::StatusOr<std::optional<Case>> FindResized(const Op& op, const Case& call,
                                                const SizePlace& place,
                                                absl::FunctionRef<Dims(int64_t)> sizes,
                                                Probe probe) {
  using namespace vary;  // NOLINT(google-build-using-namespace)
  constexpr size_t kMostGuesses = 10;
  const BoundCall bound = Bind(op, call);
  const std::optional<Place> anchor = FindPlace(bound, place);
  if (!anchor) return std::nullopt;
  const std::vector<Axis> guesses = GuessAxes(bound, *anchor);
  Alternatives calls;
  for (const int64_t size : sizes(SizeAt(bound, *anchor))) {
    if (size > kMostLongElements) continue;
    for (const Axis& guess : absl::MakeSpan(guesses).subspan(0, kMostGuesses)) {
      BoundCall resized = WithSize(bound, guess, size);
      if (resized.values != bound.values && CheckLimits(ToCase(resized)).ok() &&
          LargestTensor(resized) <= std::max(kMostLongElements, 2 * LargestTensor(bound)))
        calls.push_back(std::move(resized));
    }
  }
  Prober prober(probe);
  const int found = prober.FirstValid({calls})[0];
  METAGATE_RETURN_IF_ERROR(prober.status());
  return found < 0 ? std::nullopt : std::optional(ToCase(calls[found]));
}

}  // namespace metagate
