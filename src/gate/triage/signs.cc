#include "metagate/gate/triage/signs.h"

#include <algorithm>

#include "metagate/core/contains.h"
#include "metagate/samples/vary/prober.h"

namespace metagate {
namespace {

using vary::BoundCall;
using vary::Slot;

bool NamesAScale(const Parameter& parameter) {
  return parameter.name.view() == "w" ||
         vary::NameHas(parameter, {"scale", "bias", "weight", "zero", "gamma", "beta", "absmax",
                                   "stat", "mean", "var", "shift"});
}

// Unlike a size or a count, for which -1 often means "any".
bool IsNeverNegative(const Parameter& parameter) {
  return vary::NameHas(parameter, {"bit", "_rate", "eps", "dilation", "kernel", "groups", "heads"});
}

bool BroadcastsTo(const Dims& sizes, const Dims& whole) {
  return sizes.size() <= whole.size() &&
         std::equal(sizes.rbegin(), sizes.rend(), whole.rbegin(),
                    [](int64_t size, int64_t own) { return size == own || size == 1; });
}

bool IsElementwise(const BoundCall& example, const Outcome& usual) {
  const std::optional<Tensor> result = vary::FirstTensor(usual);
  const Tensor* main = MainTensor(example);
  // As a scale for each row is.
  const auto is_reduced = [&](const Output& output) {
    const Tensor* other = output.value.As<Tensor>();
    return other != nullptr && Elements(*other) > 1 && other->sizes != main->sizes;
  };
  return result && main != nullptr && result->sizes == main->sizes &&
         std::ranges::none_of(usual.outputs, is_reduced) &&
         std::ranges::all_of(TensorSlots(example), [&](Slot slot) {
           return BroadcastsTo(TensorAt(example, slot)->sizes, main->sizes);
         });
}

// Whether a smaller tensor with the name of a scale has made the result larger than the main one.
bool ScaleBroadcastsUp(const Answered& given, const Answered& made, Slot slot) {
  const BoundCall &example = given.call, &call = made.call;
  const std::optional<Tensor> usual = vary::FirstTensor(given.real),
                              result = vary::FirstTensor(made.real);
  const Tensor* scale = TensorAt(example, slot);
  const Tensor* main = MainTensor(call);
  // An operand that is the main one's peer may have done it, and that is plain broadcasting.
  const auto is_larger_peer = [&](Slot other) {
    const Tensor* peer = TensorAt(example, other);
    return peer != nullptr && peer->sizes == usual->sizes &&
           !BroadcastsTo(TensorAt(call, other)->sizes, main->sizes);
  };
  return usual && result && scale != nullptr && main != nullptr &&
         NamesAScale(call.parameter(slot.parameter)) &&
         Elements(*scale) < Elements(*MainTensor(example)) &&
         usual->sizes == MainTensor(example)->sizes && result->sizes != main->sizes &&
         BroadcastsTo(main->sizes, result->sizes) &&
         std::ranges::none_of(TensorSlots(call), is_larger_peer);
}

// Whether a vector with the name of a scale divides none of the sizes that it equalled.
bool ScaleFitsNothing(const BoundCall& example, const BoundCall& call, Slot slot) {
  const Tensor *usual = TensorAt(example, slot), *own = TensorAt(call, slot);
  if (usual == nullptr || own == nullptr || usual->rank() != 1 || own->rank() != 1 ||
      own->sizes[0] == 0 || !NamesAScale(call.parameter(slot.parameter)))
    return false;
  for (const Slot other : TensorSlots(example)) {
    for (int dim = 0; other != slot && dim < TensorAt(example, other)->rank(); ++dim) {
      if (SizeAt(example, {other, dim}) != usual->sizes[0]) continue;
      const std::optional<vary::Place> place = FromTheEnd(example, call, {other, dim});
      if (place && SizeAt(call, *place) % own->sizes[0] == 0) return false;
    }
  }
  return true;
}

bool IntegersBecameComplex(const BoundCall& example, const BoundCall& call, Slot slot) {
  const Tensor *usual = TensorAt(example, slot), *own = TensorAt(call, slot);
  return usual != nullptr && own != nullptr && CategoryOf(usual->dtype) == Category::kInteger &&
         CategoryOf(own->dtype) == Category::kComplex;
}

// Whether the input that the relation speaks of was ranked, and has become 0-dim.
bool LostItsRank(const BoundCall& example, const BoundCall& call, const Relation& relation) {
  return std::ranges::any_of(TensorSlots(call), [&](Slot slot) {
    const bool added = relation.topic == Relation::kListLength && !TensorAt(example, slot) &&
                       slot.parameter == relation.first.slot.parameter;
    if (!added && (relation.topic != Relation::kRank || slot != relation.first.slot)) return false;
    const Tensor* usual = TensorAt(example, added ? Slot{slot.parameter, 0} : slot);
    return usual != nullptr && usual->rank() > 0 && TensorAt(call, slot)->rank() == 0;
  });
}

// Whether the kernel left some of an output unwritten, or with `whole` all of one.
bool LeavesUnwritten(const Outcome& real, bool whole) {
  return std::ranges::any_of(real.All<remark::Unwritten>(), [&](const remark::Unwritten& part) {
    const Tensor* output =
        part.output < real.outputs.size() ? real.outputs[part.output].value.As<Tensor>() : nullptr;
    return output != nullptr && part.flag.empty() && (!whole || part.elements == Elements(*output));
  });
}

// Whether the kernel leaves unwritten what it writes for the example, in a way that only a slip
// explains. Other numbers, bounds or masks may well show a fault so.
bool GivesUp(const Outcome& usual, const Outcome& real, Relation::Topic topic) {
  constexpr Relation::Topic kTurnedDown[] = {Relation::kRank, Relation::kEqualSizes,
                                             Relation::kCategory, Relation::kEqualDtypes,
                                             Relation::kLeftOut};
  const bool whole = Contains(kTurnedDown, topic);
  return (whole || topic == Relation::kIndices || topic == Relation::kNotNegative) &&
         LeavesUnwritten(real, whole) && !LeavesUnwritten(usual, whole);
}

// Whether the op's own backward refuses what its forward did not look at. A formula may well forget
// a rank, a width, an optional, a number or an empty batch, so those say nothing.
bool BackwardRefuses(const Answered& made, Relation::Topic topic) {
  if (!BackwardRaises(made.real)) return false;
  return topic == Relation::kCategory || topic == Relation::kNotNegative ||
         (topic != Relation::kNotZero && topic != Relation::kAllSizes &&
          HasEmptyTensor(ToCase(made.call)));
}

}  // namespace

bool BackwardRaises(const Outcome& real) {
  const auto* failure = real.Find<remark::Fails>();
  return failure != nullptr && failure->stage == "backward";
}

bool ShowsASlip(const Answered& example, const Answered& made, const Relation& relation) {
  if (!relation.firm || made.call.signature->op != example.call.signature->op) return false;
  if (relation.topic == Relation::kNotNegative &&
      IsNeverNegative(made.call.parameter(relation.first.slot.parameter)))
    return true;
  if (relation.topic == Relation::kIndices && made.real.Find<remark::LayoutMatters>()) return true;
  const bool senseless = LostItsRank(example.call, made.call, relation) ||
                         (relation.topic == Relation::kCategory &&
                          IntegersBecameComplex(example.call, made.call, relation.first.slot));
  if (senseless && example.real.ok() && !IsElementwise(example.call, example.real)) return true;
  // A kernel that is not run shows nothing of what it would read.
  if (relation.topic == Relation::kEqualSizes && !example.real.Find<remark::Digest>() &&
      (ScaleFitsNothing(example.call, made.call, relation.first.slot) ||
       ScaleFitsNothing(example.call, made.call, relation.second.slot)))
    return true;
  return GivesUp(example.real, made.real, relation.topic) ||
         BackwardRefuses(made, relation.topic) ||
         std::ranges::any_of(TensorSlots(made.call),
                             [&](Slot slot) { return ScaleBroadcastsUp(example, made, slot); });
}

}  // namespace metagate
