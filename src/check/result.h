// The released name of this header.
#include "metagate/result/result.h"  // IWYU pragma: export
