#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "metagate/samples/nodes/steps.h"

// A view of a call is what a meta side is told of it. The kernel's answer is the same for all.
namespace metagate::vary {
namespace {

struct View {
  Case call;
  std::string trait;
};

std::vector<View> ViewsOf(const BoundCall& call) {
  std::vector<Slot> inputs = MainSlots(call);
  std::erase_if(inputs, [&](Slot slot) { return call.parameter(slot.parameter).keyword_only; });
  std::vector<View> views;
  const auto add = [&](std::string trait, absl::Span<const Slot> slots,
                       absl::FunctionRef<void(Tensor&)> change) {
    BoundCall changed = call;
    for (const Slot slot : slots) change(*TensorAt(changed, slot));
    if (changed.values != call.values) views.push_back({ToCase(changed), std::move(trait)});
  };
  for (const Slot slot : inputs) {
    const std::string name = NameOf(call, slot);
    const Tensor& own = *TensorAt(call, slot);
    const bool in_list = slot.element >= 0;
    add(name + (own.constant ? " not constant" : " constant"), {slot},
        [](Tensor& tensor) { tensor.constant = !tensor.constant; });
    add(name + " of hidden rank", {slot},
        [](Tensor& tensor) { tensor.constant = false, tensor.hidden_rank = true; });
    for (int dim = 0; dim < own.rank() && !(in_list && slot.element > 1); ++dim) {
      if (own.sizes[dim] == 0) continue;  // A meta side may take a symbol to be positive.
      add(absl::StrCat(name, ".size(", dim, ") a symbol"), {slot}, [dim](Tensor& tensor) {
        tensor.constant = false;
        tensor.symbols = {{dim, 0}};
      });
    }
  }
  add("all constant", inputs, [](Tensor& tensor) { tensor.constant = true; });
  add("none constant", inputs, [](Tensor& tensor) { tensor.constant = false; });
  return views;
}

// The overload, and which of its parameters are given: a meta function branches on these first.
std::string FormOf(const BoundCall& call) {
  std::string form = call.signature->op.str();
  for (int i = 0; i < call.size(); ++i) {
    if (!call.parameter(i).keyword_only) form += call.values[i].As<None>() != nullptr ? '-' : '+';
  }
  return form;
}

}  // namespace

// Two thirds go to each view of each form of call once, and the rest to views at random.
void AddViews(const Op& op, absl::Span<const Case> valid, int limit, VariationSet& variations) {
  const int end_of_forms = limit - (limit - variations.size()) / 3;
  absl::flat_hash_set<std::string> forms;
  for (const Case& call : valid) {
    const BoundCall bound = Bind(op, call);
    if (!forms.insert(FormOf(bound)).second) continue;
    for (View& view : ViewsOf(bound)) {
      if (variations.size() < end_of_forms)
        variations.Add(std::move(view.call), {Symbol(view.trait)});
    }
  }
  Random random;
  for (size_t draw = 0; draw < 2 * valid.size() && variations.size() < limit; ++draw) {
    std::vector<View> views = ViewsOf(Bind(op, valid[random.Below(valid.size())]));
    if (views.empty()) continue;
    View& view = views[random.Below(views.size())];
    variations.Add(std::move(view.call), {Symbol(view.trait)});
  }
}

}  // namespace metagate::vary
