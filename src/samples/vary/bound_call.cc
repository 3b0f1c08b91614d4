#include "metagate/samples/vary/bound_call.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/samples/arrangement.h"

namespace metagate::vary {
namespace {

Value DefaultOf(const Parameter& parameter) { return parameter.default_value.value_or(None{}); }

Schema InferSchema(const Op& op, const Case& example) {
  Schema schema{.name = example.op};
  if (op.ufunc) {
    const bool inplace = IsInplaceName(example.op.view());
    schema.parameters = {{.name = Symbol("lhs"), .type = Parameter::kTensor, .mutated = inplace},
                         {.name = Symbol("rhs"), .type = Parameter::kTensor}};
    const auto keyword = [&](absl::string_view name, Parameter::Type type, const Value& value) {
      schema.parameters.push_back({.name = Symbol(name),
                                   .type = type,
                                   .optional = value.As<None>() != nullptr,
                                   .keyword_only = true,
                                   .mutated = type == Parameter::kTensor,
                                   .default_value = value});
    };
    if (op.ufunc->alpha) keyword("alpha", Parameter::kScalar, int64_t{1});
    if (op.ufunc->rounding_modes) keyword("rounding_mode", Parameter::kString, None{});
    if (op.ufunc->out && !inplace) keyword("out", Parameter::kTensor, None{});
  }
  return schema;
}

// The index of the parameter that takes the argument; one is added if the schema has none.
int ParameterFor(const Argument& argument, int position, std::vector<Parameter>& parameters) {
  const bool by_keyword = !argument.keyword.empty();
  if (const int found = FindParameter(parameters, argument, position); found >= 0) return found;
  const int index = by_keyword ? static_cast<int>(parameters.size()) : position;
  parameters.insert(parameters.begin() + index,
                    {.name = by_keyword ? argument.keyword : Symbol(absl::StrCat("arg", position)),
                     .type = TypeOf(argument.value),
                     .list = argument.value.As<List>() != nullptr,
                     .keyword_only = by_keyword});
  return index;
}

}  // namespace

Parameter::Type TypeOf(const Value& value) {
  if (value.As<Tensor>() != nullptr) return Parameter::kTensor;
  if (value.As<bool>() != nullptr) return Parameter::kBool;
  if (value.As<int64_t>() != nullptr) return Parameter::kInt;
  if (IsScalar(value)) return Parameter::kScalar;
  if (value.As<std::string>() != nullptr) return Parameter::kString;
  if (value.As<Dtype>() != nullptr) return Parameter::kDtype;
  if (const List* list = value.As<List>()) {
    return list->empty() ? Parameter::kInt : TypeOf(list->front());
  }
  return Parameter::kOther;
}

BoundCall Bind(const Op& op, const Case& example) {
  const Schema* schema = FindSchema(op, example);
  Signature signature{
      .op = example.op,
      .parameters = (schema != nullptr ? *schema : InferSchema(op, example)).parameters};
  std::vector<int> indices;
  indices.reserve(example.args.size());
  for (int i = 0; i < example.args.size(); ++i) {
    indices.push_back(ParameterFor(example.args[i], i, signature.parameters));
  }
  BoundCall call;
  for (const Parameter& parameter : signature.parameters)
    call.values.push_back(DefaultOf(parameter));
  signature.passing.resize(call.values.size(), Signature::kOmitted);
  for (int i = 0; i < example.args.size(); ++i) {
    call.values[indices[i]] = example.args[i].value;
    signature.passing[indices[i]] =
        example.args[i].keyword.empty() ? Signature::kByPosition : Signature::kByKeyword;
  }
  call.signature = std::make_shared<const Signature>(std::move(signature));
  return call;
}

BoundCall MakeBoundCall(const Schema& schema, std::vector<Value> values) {
  Signature signature{.op = schema.name, .parameters = schema.parameters};
  for (const Parameter& parameter : schema.parameters) {
    signature.passing.push_back(parameter.default_value  ? Signature::kOmitted
                                : parameter.keyword_only ? Signature::kByKeyword
                                                         : Signature::kByPosition);
  }
  return {.signature = std::make_shared<const Signature>(std::move(signature)),
          .values = std::move(values)};
}

Value AsInput(const Value& numbers, Tensor input) {
  const List* list = numbers.As<List>();
  if (list == nullptr && !IsScalar(numbers)) return numbers;
  List values = list != nullptr ? *list : List{numbers};
  for (Value& value : values) {
    if (const bool* flag = value.As<bool>()) value = int64_t{*flag};
  }
  Resize(input, list != nullptr ? Dims{std::ssize(values)} : Dims());
  input.values = values.empty() ? Symbol() : InlineValues(values);
  return input;
}

Case ToCase(const BoundCall& call) {
  Case spelled{.op = call.signature->op};
  bool by_position = true;
  for (int i = 0; i < call.size(); ++i) {
    const Parameter& parameter = call.parameter(i);
    const Signature::Passing passing = call.signature->passing[i];
    by_position = by_position && passing == Signature::kByPosition;
    if (passing == Signature::kOmitted && call.values[i] == DefaultOf(parameter)) continue;
    spelled.args.push_back({by_position ? Symbol() : parameter.name, call.values[i]});
    if (const auto found = call.signature->short_inputs.find(i);
        found != call.signature->short_inputs.end())
      spelled.args.back().value = AsInput(call.values[i], found->second);
  }
  return spelled;
}

const Value* ValueAt(const BoundCall& call, Slot slot) {
  const Value& value = call.values[slot.parameter];
  if (slot.element < 0) return &value;
  const List* list = value.As<List>();
  return list != nullptr && slot.element < list->size() ? &(*list)[slot.element] : nullptr;
}

Value* ValueAt(BoundCall& call, Slot slot) {
  return const_cast<Value*>(ValueAt(std::as_const(call), slot));
}

const Tensor* TensorAt(const BoundCall& call, Slot slot) {
  const Value* value = ValueAt(call, slot);
  return value != nullptr ? value->As<Tensor>() : nullptr;
}

Tensor* TensorAt(BoundCall& call, Slot slot) {
  return const_cast<Tensor*>(TensorAt(std::as_const(call), slot));
}

std::string NameOf(const BoundCall& call, Slot slot) {
  const absl::string_view name = call.parameter(slot.parameter).name.view();
  return slot.element < 0 ? std::string(name) : absl::StrCat(name, "[", slot.element, "]");
}

std::vector<Slot> TensorsIn(const BoundCall& call, Slot slot) {
  const Value* value = ValueAt(call, slot);
  if (value == nullptr) return {};
  if (value->As<Tensor>() != nullptr) return {slot};
  std::vector<Slot> slots;
  if (const List* list = value->As<List>(); list != nullptr && slot.element < 0) {
    for (int i = 0; i < list->size(); ++i) {
      if ((*list)[i].As<Tensor>() != nullptr) slots.push_back({slot.parameter, i});
    }
  }
  return slots;
}

std::vector<Slot> TensorSlots(const BoundCall& call) {
  std::vector<Slot> slots;
  for (int i = 0; i < call.size(); ++i) {
    for (const Slot slot : TensorsIn(call, {i})) slots.push_back(slot);
  }
  return slots;
}

std::vector<Slot> MainSlots(const BoundCall& call) {
  std::vector<Slot> slots;
  for (int i = 0; i < call.size(); ++i) {
    const std::vector<Slot> all = TensorsIn(call, {i});
    for (int j = 0; j < all.size(); ++j) {
      if (j < 2 || j + 1 == all.size()) slots.push_back(all[j]);
    }
  }
  return slots;
}

const Tensor* MainTensor(const BoundCall& call) {
  const std::vector<Slot> slots = TensorSlots(call);
  return slots.empty() ? nullptr : TensorAt(call, slots.front());
}

int64_t LargestTensor(const BoundCall& call) {
  int64_t largest = 0;
  for (const Slot slot : TensorSlots(call)) {
    const Tensor& tensor = *TensorAt(call, slot);
    largest = std::max({largest, Elements(tensor), StorageElements(tensor)});
  }
  return largest;
}

Dims DistinctSizes(const BoundCall& call) {
  constexpr int kMost = 12;
  Dims distinct;
  for (const Slot slot : MainSlots(call)) {
    for (const int64_t size : TensorAt(call, slot)->sizes) {
      if (distinct.size() < kMost && !Contains(distinct, size)) distinct.push_back(size);
    }
  }
  return distinct;
}

bool NameHas(const Parameter& parameter, std::initializer_list<absl::string_view> parts) {
  const std::string name = absl::AsciiStrToLower(parameter.name.view());
  return std::ranges::any_of(parts,
                             [&](absl::string_view part) { return absl::StrContains(name, part); });
}

bool NamesDimensions(const Parameter& parameter) {
  return parameter.type == Parameter::kInt && NameHas(parameter, {"dim", "axis", "axes", "perm"}) &&
         !NameHas(parameter, {"head", "hidden", "embed", "rot", "size", "model", "len"});
}

bool NamesBounds(const Parameter& parameter) {
  return NameHas(parameter, {"cu_", "offset", "indptr", "start_loc"});
}

// A word more or less changes the variations of some op, and so its pins.
bool NamesIndices(const Parameter& parameter, bool loosely) {
  return NameHas(parameter, {"index", "indices", "idx", "ids", "offsets", "positions"}) ||
         (loosely ? NameHas(parameter, {"ind", "len", "offset", "pos"})
                  : NameHas(parameter, {"label"}));
}

void Resize(Tensor& tensor, Dims sizes) {
  if (sizes == tensor.sizes) return;
  // Not ArrangementOf's order, which settles equal strides otherwise: pins depend on this one.
  Dims order = RowMajorOrder(sizes.size());
  if (sizes.size() == tensor.sizes.size() && !Contains(tensor.strides, 0)) {
    std::ranges::stable_sort(order, std::greater(), [&](int64_t d) { return tensor.strides[d]; });
  }
  Rearrange(tensor, std::move(sizes), {.order = order, .offset = tensor.offset});
  tensor.storage = 0;
  if (tensor.rank() > 0) tensor.device = Symbol();  // Only a 0-dim tensor may stay behind.
}

BoundCall Resized(BoundCall call, const std::vector<Slot>& slots,
                  absl::FunctionRef<void(Dims&)> edit) {
  for (const Slot slot : slots) {
    Dims sizes = TensorAt(call, slot)->sizes;
    edit(sizes);
    Resize(*TensorAt(call, slot), std::move(sizes));
  }
  return call;
}

void Retype(Tensor& tensor, Dtype dtype) {
  if (dtype != tensor.dtype) tensor.storage = 0;
  tensor.dtype = dtype;
}

int Random::Below(size_t bound) {
  state_ = state_ * 6364136223846793005U + 1442695040888963407U;
  return static_cast<int>((state_ >> 33) % bound);
}

}  // namespace metagate::vary
