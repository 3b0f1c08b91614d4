#include "metagate/core/version.h"

namespace metagate {

absl::string_view Version() { return METAGATE_VERSION; }

}  // namespace metagate
