// NVRTC, for the kernels that PyTorch compiles on first use. Compiling each would take a second,
// and they are never run. Another library might keep the empty code where a real run finds it, so
// for any other NVRTC is not modelled.

#include <dlfcn.h>

#include <cstddef>
#include <string_view>

#include "device.h"
#include "driver.h"

namespace metagate::dry {

extern "C" {

int nvrtcVersion(int* major, int* minor) {
  *major = CudaVersion() / 1000;
  *minor = CudaVersion() % 1000 / 10;
  return kSuccess;
}

int nvrtcCreateProgram(void** program) {
  Dl_info caller = {};
  dladdr(__builtin_return_address(0), &caller);
  if (caller.dli_fname == nullptr ||
      !std::string_view(caller.dli_fname).ends_with("/libtorch_cuda.so"))
    return Unmodelled("NVRTC");
  *program = NewHandle();
  return kSuccess;
}

int nvrtcGetPTXSize(void* /*program*/, size_t* size) {
  *size = 1;
  return kSuccess;
}
METAGATE_DRY_ALIAS(nvrtcGetCUBINSize, nvrtcGetPTXSize);
METAGATE_DRY_ALIAS(nvrtcGetProgramLogSize, nvrtcGetPTXSize);

int nvrtcGetPTX(void* /*program*/, char* text) {
  *text = '\0';
  return kSuccess;
}
METAGATE_DRY_ALIAS(nvrtcGetCUBIN, nvrtcGetPTX);
METAGATE_DRY_ALIAS(nvrtcGetProgramLog, nvrtcGetPTX);

const char* nvrtcGetErrorString(int error) { return WordsFor(error).text; }
}

}  // namespace metagate::dry
