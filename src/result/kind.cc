#include "metagate/result/kind.h"

#include "absl/strings/ascii.h"
#include "metagate/core/text.h"

namespace metagate {
namespace {

constexpr absl::string_view kKindNames[kKindCount] = {
    "dtype",     "shape",    "strides",     "offset",    "device",           "alias",
    "count",     "rejects",  "accepts",     "no-kernel", "device-dependent", "promotion",
    "crash",     "missing",  "unchecked",   "mutation",  "schema",           "specializes",
    "imprecise", "backward", "no-backward", "values",    "launch",           "unguarded"};

}  // namespace

absl::string_view Name(Kind kind) { return kKindNames[static_cast<int>(kind)]; }

absl::StatusOr<Kind> ParseKind(absl::string_view name) {
  return ParseName<Kind>("kind", absl::StripAsciiWhitespace(name), kKindCount);
}

}  // namespace metagate
