#ifndef METAGATE_CORE_CHECK_H_
#define METAGATE_CORE_CHECK_H_

#include <cstdint>
#include <iterator>
#include <ranges>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "metagate/core/text.h"

namespace metagate {

// What can be checked of an op beyond the description of its outputs; docs/checks.md has each. A
// row is a CheckRow, and src/check has a file for it. Stored fingerprints depend on the order.
#define METAGATE_FOR_EACH_CHECK(ROW)                      \
  ROW(Schema, "schema", kNoCases, "", true)               \
  ROW(Edges, "edges", kNoCases)                           \
  ROW(Data, "data", kNoValue, "", true)                   \
  ROW(Symbolic, "symbolic", kArguments, "symbolic")       \
  ROW(Backward, "backward", kGradients)                   \
  ROW(Autocast, "autocast", kHalfDtype, "under autocast") \
  ROW(Devices, "devices", kNoValue)                       \
  ROW(Values, "values", kNoValue)                         \
  ROW(Compile, "compile", kNoValue, "compiled")           \
  ROW(Inference, "inference", kNoValue, "under inference mode")

// What the notation and the protocol know of a check.
struct CheckRow {
  // What may follow its name in `CASE with NAME`.
  enum Setting : uint8_t { kNoCases, kNoValue, kArguments, kGradients, kHalfDtype };

  const char* name;
  Setting setting;
  const char* words = "";  // By which a condition says "the call is ...", if one may.
  bool watches = false;    // It asks the sides to say more of every call.
};

#define METAGATE_CHECK_ID(id, ...) k##id,
#define METAGATE_CHECK_ROW(id, name, ...) {name, CheckRow::__VA_ARGS__},
enum class Check : uint8_t { METAGATE_FOR_EACH_CHECK(METAGATE_CHECK_ID) };
inline constexpr CheckRow kCheckRows[] = {METAGATE_FOR_EACH_CHECK(METAGATE_CHECK_ROW)};
inline constexpr int kCheckCount = std::size(kCheckRows);

inline constexpr auto kChecks =
    std::views::iota(0, kCheckCount) | std::views::transform([](int i) { return Check(i); });

// A set of checks, a bit for each.
using CheckSet = uint16_t;
constexpr CheckSet Bit(Check check) { return static_cast<CheckSet>(1U << static_cast<int>(check)); }
constexpr bool Has(CheckSet checks, Check check) { return (checks & Bit(check)) != 0; }
inline constexpr CheckSet kAllChecks = (1U << kCheckCount) - 1;

constexpr const CheckRow& RowOf(Check check) { return kCheckRows[static_cast<int>(check)]; }
inline absl::string_view Name(Check check) { return RowOf(check).name; }
inline absl::StatusOr<Check> ParseCheck(absl::string_view name) {
  return ParseName<Check>("check", name, kCheckCount);
}

}  // namespace metagate

#endif  // METAGATE_CORE_CHECK_H_
