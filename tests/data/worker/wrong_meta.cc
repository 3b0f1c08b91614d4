// A C++ op whose Meta kernel keeps its input's strides, while its CPU kernel makes a row-major
// result.
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <torch/library.h>

TORCH_LIBRARY(compiled, library) { library.def("copy(Tensor x) -> Tensor"); }

TORCH_LIBRARY_IMPL(compiled, CPU, library) {
  library.impl("copy", +[](const at::Tensor& x) { return x.clone(at::MemoryFormat::Contiguous); });
}

TORCH_LIBRARY_IMPL(compiled, Meta, library) {
  library.impl("copy", +[](const at::Tensor& x) { return at::empty_like(x); });
}
