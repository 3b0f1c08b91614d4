#include "metagate/core/check.h"

#include "metagate/core/text.h"

namespace metagate {

absl::StatusOr<Check> ParseCheck(absl::string_view name) {
  return ParseName<Check>("check", name, kCheckCount);
}

}  // namespace metagate
