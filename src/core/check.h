#ifndef METAGATE_CORE_CHECK_H_
#define METAGATE_CORE_CHECK_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace metagate {

// What can be checked of an op beyond the description of its outputs; docs/checks.md has each.
// Stored fingerprints depend on the order.
enum class Check : uint8_t {
  kSchema,
  kEdges,
  kData,
  kSymbolic,
  kBackward,
  kAutocast,
  kDevices,
  kValues,
  kCompile
};
inline constexpr int kCheckCount = static_cast<int>(Check::kCompile) + 1;

// A set of checks, a bit for each.
using CheckSet = uint16_t;
constexpr CheckSet Bit(Check check) { return static_cast<CheckSet>(1U << static_cast<int>(check)); }
constexpr bool Has(CheckSet checks, Check check) { return (checks & Bit(check)) != 0; }
inline constexpr CheckSet kAllChecks = (1U << kCheckCount) - 1;

// These ask nothing of a meta side.
inline constexpr CheckSet kKernelChecks =
    Bit(Check::kSchema) | Bit(Check::kValues) | Bit(Check::kCompile);

absl::string_view Name(Check check);
absl::StatusOr<Check> ParseCheck(absl::string_view name);

}  // namespace metagate

#endif  // METAGATE_CORE_CHECK_H_
