#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "metagate/core/contains.h"
#include "metagate/io/dump_layout.h"
#include "metagate/samples/edges.h"
#include "metagate/samples/vary/change.h"

namespace metagate {
namespace vary {
namespace {

constexpr size_t kMostEdited = 64;  // More values than this make a case unreadable.

Dims GivenValues(const Tensor& tensor, absl::Span<const std::string> value_dirs) {
  if (absl::StartsWith(tensor.values.view(), "[")) return InlineIntegers(tensor);
  const std::vector<int64_t> stored = ReadStoredIntegers(tensor.values, value_dirs);
  return {stored.begin(), stored.end()};
}

// No edge leaves the range of the given values, since a kernel may not check its indices.
std::vector<Dims> EdgesOf(const Dims& given) {
  const auto [least, most] = std::ranges::minmax(given);
  const int64_t lowest = std::min<int64_t>(least, 0);
  std::vector<Dims> edges = {{lowest}, {most}};
  if (given.size() < 2 || given.size() > kMostEdited || most <= 0) return edges;
  const size_t last = given.size() - 1;
  const auto edited = [&](size_t i, int64_t value) { edges.emplace_back(given)[i] = value; };
  if (least < most && std::ranges::is_sorted(given)) {
    edited(1, given[0]);                                       // An empty group first,
    edited(last - 1, given[last]);                             // or last.
    edited(last, std::max(given[last - 1], given[last] - 1));  // A short last bound.
    edges.emplace_back(given.size(), most)[0] = least;         // One group has all.
  } else {
    edited(0, 0);
    edited(last, given[last] / 2);
    edited(last, std::max<int64_t>(given[last] - 1, 0));
  }
  return edges;
}

// What the tensor might hold in a valid call, to judge by its name and the other tensors' sizes.
Dims LikelyValues(const BoundCall& call, Slot slot) {
  const Parameter& parameter = call.parameter(slot.parameter);
  const int64_t count = std::min<int64_t>(Elements(*TensorAt(call, slot)), kMostEdited);
  Dims sizes;
  for (const Slot other : MainSlots(call)) {
    for (const int64_t size : TensorAt(call, other)->sizes) {
      if (other != slot && size > 0 && !Contains(sizes, size)) sizes.push_back(size);
    }
  }
  if (sizes.empty()) return {};
  if (NameHas(parameter, {"offset", "bound", "ptr", "split", "cu_"})) {
    Dims bounds;
    for (int64_t i = 0; i < count; ++i)
      bounds.push_back(i * sizes[0] / std::max<int64_t>(count - 1, 1));
    return bounds;
  }
  const int64_t least = std::ranges::min(sizes);
  if (NameHas(parameter, {"len", "count"})) return Dims(count, least);
  if (NamesIndices(parameter, /*loosely=*/true)) return Dims(count, least - 1);
  return {};
}

}  // namespace

Alternatives WithIndexEdges(const BoundCall& call, absl::Span<const std::string> value_dirs) {
  Alternatives calls;
  for (const Slot slot : MainSlots(call)) {
    const Tensor& tensor = *TensorAt(call, slot);
    if (CategoryOf(tensor.dtype) != Category::kInteger || Elements(tensor) == 0) continue;
    Dims values = GivenValues(tensor, value_dirs);
    if (values.empty()) values = LikelyValues(call, slot);
    for (const Dims& edge : values.empty() ? std::vector<Dims>() : EdgesOf(values))
      TensorAt(calls.emplace_back(call), slot)->values = InlineValues({edge.begin(), edge.end()});
  }
  return calls;
}

}  // namespace vary

std::vector<Case> WithOtherData(const Case& call) {
  // None is above what would do as an index or a coordinate of a small tensor.
  static const Symbol kFloats[] = {Symbol("[0]"), Symbol("[1]"), Symbol("[-1]"), Symbol("[9]"),
                                   Symbol("[3,-2,0.5,0,-1,7,-3]")};
  static const Symbol kOthers[] = {Symbol("[0]"), Symbol("[1]"), Symbol("[1,0,0]"),
                                   Symbol("[1,1,0]"), Symbol("[0,1,0,0,1,1,1]")};
  constexpr int kMostAlone = 3;
  int tensors = 0;
  ForEachTensor(call, [&](const Tensor& /*tensor*/) { ++tensors; });
  std::vector<Case> cases;
  for (int only = -1; only < (tensors > 1 ? std::min(tensors, kMostAlone) : 0); ++only) {
    for (size_t fill = 0; fill < std::size(kFloats); ++fill) {
      int position = 0;
      ForEachMutableTensor(cases.emplace_back(call), [&](Tensor& tensor) {
        const bool chosen = only < 0 || position++ == only;
        const bool integer = CategoryOf(tensor.dtype) == Category::kInteger;
        // Integers that were given values may be bounds, which have edges of their own.
        if (!chosen || (integer && !tensor.values.empty())) return;
        tensor.values = (integer || tensor.dtype == Dtype::kBool ? kOthers : kFloats)[fill];
      });
    }
  }
  return cases;
}

std::vector<Case> WithExtremeData(const Case& call) {
  static const Symbol kFloats[] = {Symbol("[60000,-0.5,-60000,40,0,-40,0.0001]"),
                                   Symbol("[nan,0.5,inf,-0.25,-inf,0.75,-0.5]"),
                                   Symbol("[0.5,0.25,0.875,0.125,0.75,0.375,0.625]")};
  static const Symbol kIntegers("[100,-3,-100,2,1,-1,7]");
  std::vector<Case> cases;
  for (const Symbol fill : kFloats) {
    bool first = true;
    ForEachMutableTensor(cases.emplace_back(call), [&](Tensor& tensor) {
      const bool may_index = !std::exchange(first, false) && tensor.dtype >= Dtype::kI32;
      if (CategoryOf(tensor.dtype) > Category::kInteger) {
        tensor.values = fill;
      } else if (tensor.dtype != Dtype::kBool && !may_index && tensor.values.empty()) {
        tensor.values = kIntegers;
      }
    });
  }
  return cases;
}

}  // namespace metagate
