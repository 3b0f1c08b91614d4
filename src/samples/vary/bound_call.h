#ifndef METAGATE_SAMPLES_VARY_BOUND_CALL_H_
#define METAGATE_SAMPLES_VARY_BOUND_CALL_H_

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "metagate/core/op.h"

namespace metagate::vary {

// The parameters of one overload, and how an example passed each.
struct Signature {
  enum Passing : uint8_t { kOmitted, kByPosition, kByKeyword };

  Symbol op;
  std::vector<Parameter> parameters;
  std::vector<Passing> passing;
  // By parameter: its number or list is passed as the values of a tensor like this one.
  std::map<int, Tensor> short_inputs;
};

// A call with a value for every parameter, defaults included, so that any can be changed.
struct BoundCall {
  std::shared_ptr<const Signature> signature;
  std::vector<Value> values;
  std::optional<Tensor> result;  // The first output of the nearest valid call, as a hint.

  int size() const { return static_cast<int>(values.size()); }
  const Parameter& parameter(int index) const { return signature->parameters[index]; }
};

// Of a list, that of its elements.
Parameter::Type TypeOf(const Value& value);

// Matches the arguments to the op's schema or, where it has none, infers one from them.
BoundCall Bind(const Op& op, const Case& example);

// A call that passes `values` for the schema's parameters, and omits those at their default.
BoundCall MakeBoundCall(const Schema& schema, std::vector<Value> values);

// Spells the call as its example did, with the arguments that no longer have their default.
Case ToCase(const BoundCall& call);

// A tensor like `input` that holds this number or list; any other value as it is.
Value AsInput(const Value& numbers, Tensor input);

// An argument, or one element of a list.
struct Slot {
  int parameter = 0;
  int element = -1;
  friend bool operator==(Slot, Slot) = default;
};

// These return null where the call has no such thing.
const Value* ValueAt(const BoundCall& call, Slot slot);
Value* ValueAt(BoundCall& call, Slot slot);
const Tensor* TensorAt(const BoundCall& call, Slot slot);
Tensor* TensorAt(BoundCall& call, Slot slot);

// "weight", "xs[1]".
std::string NameOf(const BoundCall& call, Slot slot);

std::vector<Slot> TensorSlots(const BoundCall& call);

// The tensors that are worth changing one by one: of a list, only the first two and the last.
std::vector<Slot> MainSlots(const BoundCall& call);

// The tensors in a slot: one, or all those of a list.
std::vector<Slot> TensorsIn(const BoundCall& call, Slot slot);

// The first tensor, or null.
const Tensor* MainTensor(const BoundCall& call);

// The elements of the largest tensor.
int64_t LargestTensor(const BoundCall& call);

// The distinct sizes of all tensors, in order of appearance.
Dims DistinctSizes(const BoundCall& call);

// Whether the parameter's name holds one of these, in any letter case.
bool NameHas(const Parameter& parameter, std::initializer_list<absl::string_view> parts);

// Whether the parameter's ints name dimensions.
bool NamesDimensions(const Parameter& parameter);

// Whether the name suggests the ascending bounds of groups.
bool NamesBounds(const Parameter& parameter);

// Whether the name suggests indices. `loosely` is for a guess that is cheap to get wrong.
bool NamesIndices(const Parameter& parameter, bool loosely);

// Gives the tensor new sizes and dense strides, in the old order if the rank stays.
void Resize(Tensor& tensor, Dims sizes);

// The call with each of these tensors resized to what `edit` makes of its sizes.
BoundCall Resized(BoundCall call, const std::vector<Slot>& slots,
                  absl::FunctionRef<void(Dims&)> edit);

void Retype(Tensor& tensor, Dtype dtype);

// A small generator whose sequence is the same on every platform.
class Random {
 public:
  // A number in [0, bound).
  int Below(size_t bound);
  bool Percent(int chance) { return Below(100) < chance; }

 private:
  uint64_t state_ = 1;
};

}  // namespace metagate::vary

#endif  // METAGATE_SAMPLES_VARY_BOUND_CALL_H_
