#ifndef METAGATE_SIDES_NATIVE_META_SIDE_H_
#define METAGATE_SIDES_NATIVE_META_SIDE_H_

#include <memory>
#include <vector>

#include "metagate/core/op.h"
#include "metagate/core/side.h"

namespace metagate {

// The side `native:meta`. It predicts for each batch's target device.
std::unique_ptr<Side> MakeNativeMetaSide();

// The ops that have a meta function.
std::vector<Op> NativeMetaOps();

}  // namespace metagate

#endif  // METAGATE_SIDES_NATIVE_META_SIDE_H_
