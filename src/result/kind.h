#ifndef METAGATE_RESULT_KIND_H_
#define METAGATE_RESULT_KIND_H_

#include <array>
#include <cstdint>
#include <ranges>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace metagate {

// The ways in which two sides differ; docs/findings.md defines each.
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
  kUnchecked,
  kMutation,
  kSchema,
  kSpecializes,
  kImprecise,
  kBackward,
  kNoBackward,
  kValues,
  kLaunch,
  kUnguarded
};
inline constexpr int kKindCount = static_cast<int>(Kind::kUnguarded) + 1;

inline constexpr auto kKinds =
    std::views::iota(0, kKindCount) | std::views::transform([](int k) { return Kind(k); });

template <typename T>
struct ByKind : std::array<T, kKindCount> {
  T& operator[](Kind kind) { return this->data()[static_cast<int>(kind)]; }
  const T& operator[](Kind kind) const { return this->data()[static_cast<int>(kind)]; }
};

// A set of kinds, a bit for each.
using KindSet = uint32_t;
constexpr KindSet Bit(Kind kind) { return 1U << static_cast<int>(kind); }
inline constexpr KindSet kAllKinds = (1U << kKindCount) - 1;

constexpr bool Has(KindSet kinds, Kind kind) { return (kinds & Bit(kind)) != 0; }

// Those that comparing two plain outcomes gives.
inline constexpr KindSet kComparedKinds = Bit(Kind::kUnchecked) - 1;

// These are faults of the kernel, whatever a meta side says.
inline constexpr KindSet kKernelKinds = Bit(Kind::kMutation) | Bit(Kind::kSchema) |
                                        Bit(Kind::kNoBackward) | Bit(Kind::kValues) |
                                        Bit(Kind::kLaunch);

absl::string_view Name(Kind kind);
absl::StatusOr<Kind> ParseKind(absl::string_view name);

}  // namespace metagate

#endif  // METAGATE_RESULT_KIND_H_
