#ifndef METAGATE_KERNELS_SIDE_H_
#define METAGATE_KERNELS_SIDE_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/core/op.h"
#include "metagate/core/side.h"
#include "metagate/kernels/device.h"

namespace metagate::kernels {

// The ops that have a kernel.
std::vector<Op> KernelOps();

using DeviceFactory = std::function<absl::StatusOr<std::unique_ptr<Device>>()>;

// A real side that runs the kernels on devices from `factory`: one now, whose error is returned,
// and one more for each job that finds the others busy.
absl::StatusOr<std::unique_ptr<Side>> MakeKernelSide(std::string name, DeviceFactory factory);

}  // namespace metagate::kernels

#endif  // METAGATE_KERNELS_SIDE_H_
