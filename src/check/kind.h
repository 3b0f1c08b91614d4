// The released name of this header.
#include "metagate/result/kind.h"  // IWYU pragma: export
