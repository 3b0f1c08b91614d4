#include "metagate/result/kind.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "metagate/core/text.h"

namespace metagate {
namespace {

constexpr absl::string_view kKindNames[kKindCount] = {"dtype",
                                                      "shape",
                                                      "strides",
                                                      "offset",
                                                      "device",
                                                      "alias",
                                                      "count",
                                                      "rejects",
                                                      "accepts",
                                                      "no-kernel",
                                                      "device-dependent",
                                                      "promotion",
                                                      "crash",
                                                      "missing",
                                                      "unchecked",
                                                      "mutation",
                                                      "schema",
                                                      "specializes",
                                                      "imprecise",
                                                      "backward",
                                                      "no-backward",
                                                      "values",
                                                      "launch"};

}  // namespace

absl::string_view Name(Kind kind) { return kKindNames[static_cast<int>(kind)]; }

absl::StatusOr<Kind> ParseKind(absl::string_view name) {
  name = absl::StripAsciiWhitespace(name);
  for (int i = 0; i < kKindCount; ++i) {
    if (absl::EqualsIgnoreCase(name, kKindNames[i])) return static_cast<Kind>(i);
  }
  const std::vector<std::string> known(std::begin(kKindNames), std::end(kKindNames));
  return absl::InvalidArgumentError(UnknownName("kind", name, known));
}

}  // namespace metagate
