#include "metagate/core/outcome.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "metagate/core/contains.h"

namespace metagate {

void Outcome::SetTensor(Tensor tensor, std::optional<Alias> alias) {
  status = kOk;
  message.clear();
  remarks.clear();
  outputs.resize(1);
  outputs[0].formulas.clear();
  outputs[0].value = std::move(tensor);
  outputs[0].alias = alias;
}

void Outcome::SetStatus(Status new_status, absl::string_view new_message) {
  status = new_status;
  outputs.clear();
  remarks.clear();
  message.assign(new_message.begin(), new_message.end());
}

bool HasNegativeSize(const Outcome& outcome) {
  for (const Output& output : outcome.outputs) {
    for (const auto& [position, formula] : output.formulas) {
      if (int64_t size = 0; absl::SimpleAtoi(formula, &size)) return true;
    }
  }
  return false;
}

bool LeavesUnknown(const Outcome& outcome) {
  return !HasNegativeSize(outcome) &&
         std::ranges::any_of(outcome.outputs, [](const Output& output) {
           const auto* tensor = output.value.As<Tensor>();
           return tensor != nullptr && (tensor->hidden_rank || Contains(tensor->sizes, kUnknown) ||
                                        tensor->dtype == UnknownDtype());
         });
}

}  // namespace metagate
