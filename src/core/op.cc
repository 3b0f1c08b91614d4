#include "metagate/core/op.h"

#include "absl/strings/strip.h"
#include "metagate/core/contains.h"

namespace metagate {

int FindParameter(absl::Span<const Parameter> parameters, const Argument& argument, int position) {
  for (int i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    if (argument.keyword.empty() ? i == position && !parameter.keyword_only
                                 : parameter.name == argument.keyword)
      return i;
  }
  return -1;
}

const Schema* FindSchema(const Op& op, const Case& call) {
  absl::string_view name = call.op.view();
  absl::ConsumeSuffix(&name, ".default");
  for (const Schema& schema : op.schemas) {
    if (schema.name.view() == name || Contains(schema.other_names, name)) return &schema;
  }
  return nullptr;
}

}  // namespace metagate
