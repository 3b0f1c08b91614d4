#ifndef METAGATE_RESULT_KIND_H_
#define METAGATE_RESULT_KIND_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace metagate {

// The ways in which two sides differ; docs/cli.md defines each.
enum class Kind : uint8_t {
  kDtype,
  kShape,
  kStrides,
  kOffset,
  kDevice,
  kAlias,
  kCount,
  kRejects,
  kAccepts,
  kNoKernel,
  kDeviceDependent,
  kPromotion,
  kCrash,
  kMissing,
  kUnchecked
};
inline constexpr int kKindCount = static_cast<int>(Kind::kUnchecked) + 1;

// A set of kinds, a bit for each.
using KindSet = uint16_t;
constexpr KindSet Bit(Kind kind) { return static_cast<KindSet>(1U << static_cast<int>(kind)); }
inline constexpr KindSet kAllKinds = (1U << kKindCount) - 1;

absl::string_view Name(Kind kind);
absl::StatusOr<Kind> ParseKind(absl::string_view name);

}  // namespace metagate

#endif  // METAGATE_RESULT_KIND_H_
