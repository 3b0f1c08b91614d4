#ifndef METAGATE_CORE_FIT_H_
#define METAGATE_CORE_FIT_H_

#include "absl/status/status.h"
#include "metagate/core/op.h"

namespace metagate {

// Refuses a call that no overload of the op could take, whatever its kernel: an unknown overload or
// keyword, an argument too many or too few, or one of a type that does not convert.
absl::Status CheckFit(const Op& op, const Case& call);

}  // namespace metagate

#endif  // METAGATE_CORE_FIT_H_
