#include "axpy.h"
#include "metagate/testing/dlpack.h"
#include "metagate/testing/library.h"

int main(int argc, char** argv) {
  metagate::Library library = {.name = "blas"};
  metagate::LibraryOp& axpy = library.AddOp("blas::axpy")
                                  .Parameters({"alpha", "x", "y"})
                                  .Meta(blas::AxpyMeta)
                                  .Kernel("cpu", blas::AxpyCpu)
                                  .Example("blas::axpy(2.0, f32[8], f32[8])");

#ifdef METAGATE_DLPACK_CUDA
  const auto find_gpu = [] {
    int count = 0;
    const cudaError_t error = cudaGetDeviceCount(&count);
    return error == cudaSuccess ? absl::OkStatus()
                                : absl::UnavailableError(cudaGetErrorString(error));
  };
  library.sides.push_back({.name = "cuda", .probe = find_gpu});
  axpy.Kernel("cuda", blas::AxpyCuda);
#endif

  return metagate::Main(library, argc, argv);
}
