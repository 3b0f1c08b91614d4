#include "axpy.h"
#include "metagate/testing/dlpack.h"
#include "metagate/testing/library.h"

absl::Status FindGpu() {
#ifdef METAGATE_DLPACK_CUDA
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  return error == cudaSuccess ? absl::OkStatus()
                              : absl::UnavailableError(cudaGetErrorString(error));
#else
  return absl::UnavailableError("built without nvcc");
#endif
}

int main(int argc, char** argv) {
  metagate::Library library = {.name = "blas"};
  library.sides.push_back({.name = "cuda", .probe = FindGpu});

  library.AddOp("blas::axpy")
      .Parameters({"alpha", "x", "y"})
      .Meta(blas::AxpyMeta)
      .Kernel("cpu", blas::AxpyCpu)
#ifdef METAGATE_DLPACK_CUDA
      .Kernel("cuda", blas::AxpyCuda)
#endif
      .Example("blas::axpy(2.0, f32[8], f32[8])");

  return metagate::Main(library, argc, argv);
}
