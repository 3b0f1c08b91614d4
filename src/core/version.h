#ifndef METAGATE_CORE_VERSION_H_
#define METAGATE_CORE_VERSION_H_

#include "absl/strings/string_view.h"

namespace metagate {

absl::string_view Version();

}  // namespace metagate

#endif  // METAGATE_CORE_VERSION_H_
