#include "metagate/core/check.h"

#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "metagate/core/text.h"

namespace metagate {
namespace {

constexpr absl::string_view kCheckNames[kCheckCount] = {
    "schema", "edges", "data", "symbolic", "backward", "autocast", "devices", "values", "compile"};

}  // namespace

absl::string_view Name(Check check) { return kCheckNames[static_cast<int>(check)]; }

absl::StatusOr<Check> ParseCheck(absl::string_view name) {
  for (int i = 0; i < kCheckCount; ++i) {
    if (absl::EqualsIgnoreCase(name, kCheckNames[i])) return static_cast<Check>(i);
  }
  const std::vector<std::string> known(std::begin(kCheckNames), std::end(kCheckNames));
  return absl::InvalidArgumentError(UnknownName("check", name, known));
}

}  // namespace metagate
