// The released name of this header.
#include "metagate/gate/metric.h"  // IWYU pragma: export
