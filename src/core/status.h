#ifndef METAGATE_CORE_STATUS_H_
#define METAGATE_CORE_STATUS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

// Errors are absl::Status values. kInvalidArgument is bad usage or input (exit 2); any other code
// means that the check could not be made (exit 3), and kUnavailable is the usual one.

namespace metagate {

absl::Status BadInput(const auto&... words) {
  return absl::InvalidArgumentError(absl::StrCat(words...));
}
absl::Status Unavailable(const auto&... words) {
  return absl::UnavailableError(absl::StrCat(words...));
}

}  // namespace metagate

#define METAGATE_RETURN_IF_ERROR(expression)                                \
  do {                                                                      \
    if (absl::Status status_ = (expression); !status_.ok()) return status_; \
  } while (false)

#define METAGATE_JOIN_(a, b) a##b
#define METAGATE_JOIN(a, b) METAGATE_JOIN_(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define METAGATE_ASSIGN_OR_RETURN(target, ...)                                          \
  auto METAGATE_JOIN(or_, __LINE__) = (__VA_ARGS__);                                    \
  if (!METAGATE_JOIN(or_, __LINE__).ok()) return METAGATE_JOIN(or_, __LINE__).status(); \
  target = *std::move(METAGATE_JOIN(or_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)

#endif  // METAGATE_CORE_STATUS_H_
