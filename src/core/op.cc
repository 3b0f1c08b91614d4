#include "metagate/core/op.h"

#include "absl/strings/strip.h"

namespace metagate {

const Schema* FindSchema(const Op& op, const Case& call) {
  absl::string_view name = call.op.view();
  absl::ConsumeSuffix(&name, ".default");
  for (const Schema& schema : op.schemas) {
    if (schema.name.view() == name) return &schema;
  }
  return nullptr;
}

}  // namespace metagate
