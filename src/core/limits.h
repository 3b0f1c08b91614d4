#ifndef METAGATE_CORE_LIMITS_H_
#define METAGATE_CORE_LIMITS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "metagate/core/case.h"

namespace metagate {

inline constexpr int kMaxRank = 64;
inline constexpr int kMaxNesting = 16;
inline constexpr int kMaxInlineValues = 4096;               // Of one tensor.
inline constexpr int64_t kMaxElements = int64_t{1} << 28;   // Of one tensor.
inline constexpr int64_t kMaxCaseBytes = int64_t{1} << 30;  // Of all the tensors of one case.
inline constexpr int64_t kMaxLineBytes = int64_t{1} << 20;
inline constexpr int64_t kMaxFileBytes = int64_t{1} << 30;  // After decompression.

// Refuses a case whose tensors, or for a ufunc whose broadcast result, are past the limits.
absl::Status CheckLimits(const Case& call);

// The same, counting the result that the operands would broadcast to.
absl::Status CheckUfuncLimits(const Case& call);

}  // namespace metagate

#endif  // METAGATE_CORE_LIMITS_H_
