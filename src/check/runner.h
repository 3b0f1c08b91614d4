// The released name of this header.
#include "metagate/gate/runner.h"  // IWYU pragma: export
