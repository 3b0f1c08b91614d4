// Takes the place of gpu_device.cc in a build without the CUDA toolkit.

#include "metagate/core/status.h"
#include "metagate/kernels/device.h"

namespace metagate::kernels {

absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice() {
  return Unavailable("built without the CUDA toolkit");
}

}  // namespace metagate::kernels
