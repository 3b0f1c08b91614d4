#include "metagate/core/outcome.h"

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

}  // namespace metagate
