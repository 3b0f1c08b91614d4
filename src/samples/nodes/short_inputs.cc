#include <memory>
#include <utility>

#include "metagate/samples/nodes/steps.h"

namespace metagate::vary {
namespace {

// The call's input at `index` if it is short, else null.
const Tensor* ShortInput(const BoundCall& call, int index) {
  const Tensor* tensor = TensorAt(call, {index});
  const bool is_short =
      tensor != nullptr && !call.parameter(index).keyword_only && ShortValues(*tensor);
  return is_short ? tensor : nullptr;
}

}  // namespace

BoundCall WithInputsAsNumbers(const BoundCall& call, absl::Span<const BoundCall> examples) {
  Signature signature = *call.signature;
  BoundCall freed = call;
  for (int i = 0; i < call.size(); ++i) {
    const Tensor* input = ShortInput(call, i);
    for (const BoundCall& example : examples) {
      if (input == nullptr && call.values[i].As<None>() != nullptr &&
          example.signature->op == signature.op)
        input = ShortInput(example, i);
    }
    if (input == nullptr) continue;
    const Category category = CategoryOf(input->dtype);
    Parameter& parameter = signature.parameters[i];
    parameter.type = category == Category::kBool       ? Parameter::kBool
                     : category == Category::kFloating ? Parameter::kFloat
                                                       : Parameter::kInt;
    parameter.list = input->rank() == 1;
    signature.short_inputs[i] = *input;
    if (call.values[i].As<None>() != nullptr) continue;
    const List numbers = ShortValues(*input).value_or(List());
    freed.values[i] = parameter.list ? Value(numbers) : numbers[0];
  }
  freed.signature = std::make_shared<const Signature>(std::move(signature));
  return freed;
}

// A size that is a product or a quotient of such numbers is whole on paper, so it comes out one
// more or one less with the precision that it is computed in. f32 rounds 0.7 down and the rest up.
void AddFractions(const BoundCall& seed, int limit, VariationSet& variations) {
  constexpr double kFractions[] = {0.1, 0.6, 0.7};
  constexpr size_t kMostCalls = 64;
  std::vector<BoundCall> calls = {seed};
  if (const std::vector<Slot> slots = TensorSlots(seed); !slots.empty()) {
    calls[0] = Resized(seed, {slots[0]}, [](Dims& sizes) {
      if (!sizes.empty()) sizes.back() = 10;
    });
  }
  for (const auto& [index, input] : seed.signature->short_inputs) {
    const List* list = seed.values[index].As<List>();
    const Slot last{index, list != nullptr ? static_cast<int>(list->size()) - 1 : -1};
    if (ValueAt(seed, last)->As<double>() == nullptr || calls.size() >= kMostCalls) continue;
    for (const BoundCall& call : std::vector(calls)) {
      for (const double fraction : kFractions) *ValueAt(calls.emplace_back(call), last) = fraction;
    }
  }
  for (size_t i = 1; i < calls.size() && variations.size() < limit; ++i)
    variations.Add(ToCase(calls[i]), {Symbol("decimal fractions")});
}

}  // namespace metagate::vary
