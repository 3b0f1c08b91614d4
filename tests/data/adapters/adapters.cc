// Ops on at::Tensor and on DLTensor, all computed by libtorch. Those named `bad_*` have a fault.

// clang-format off
#include <ATen/dlpack.h>  // A newer DLPack than the system's, under the same include guard.
// clang-format on
#include <ATen/ops/cat.h>

#include "metagate/testing/aten.h"
#include "metagate/testing/dlpack.h"
#include "metagate/testing/library.h"

// As in ATen/DLConvertor.h, which includes every op's header.
namespace at {
TORCH_API DLManagedTensor* toDLPack(const Tensor& src);
TORCH_API DLManagedTensorVersioned* toDLPackVersioned(const Tensor& src);
TORCH_API Tensor fromDLPack(DLManagedTensor* src, std::function<void(void*)> deleter);
}  // namespace at

// clang-tidy takes this declaration of libtorch's, unless it is used, for a slip for ours.
using Declared = caffe2::Tensor;

namespace {

at::Tensor Borrow(const DLTensor& tensor) {
  return at::fromDLPack(
      new DLManagedTensor{tensor, nullptr, [](DLManagedTensor* self) { delete self; }}, nullptr);
}

bool StorageIsEmpty(const DLTensor& x) { return Borrow(x).numel() == 0; }

at::Tensor Sum(const at::Tensor& x, at::IntArrayRef dims, bool keepdim,
               std::optional<at::ScalarType> dtype) {
  return x.sum(dims, keepdim, dtype);
}

void AddTorchOps(metagate::Library& library) {
  const auto cat = [](at::TensorList xs, int64_t dim) { return at::cat(xs, dim); };
  library.AddOp("t::cat")
      .Parameters({"xs", "dim"})
      .Meta(cat)
      .Kernel("cpu", cat)
      .Example("t::cat([f32[2,3], f32[2,3]], 0)");

  library.AddOp("t::bad_sum")
      .Parameters({"x", "dims", "keepdim", "dtype"})
      .Meta([](const at::Tensor& x, at::IntArrayRef dims, bool /*keepdim*/,
               std::optional<at::ScalarType> dtype) { return Sum(x, dims, false, dtype); })
      .Kernel("cpu", Sum)
      .Example("t::bad_sum(f32[2,3], [0], False, None)");

  const auto flip = [](const at::Tensor& x) { return x.t(); };
  library.AddOp("t::transpose")
      .Parameters({"x"})
      .Views({"x"})
      .Meta(flip)
      .Kernel("cpu", flip)
      .Example("t::transpose(f32[2,3])");
  library.AddOp("t::bad_transpose")
      .Parameters({"x"})
      .Meta(flip)
      .Kernel("cpu", flip)
      .Example("t::bad_transpose(f32[2,3])");

  const auto fill = [](const at::Tensor& x, const at::Scalar& value) {
    return x.fill_(value).clone();
  };
  library.AddOp("t::bad_fill")
      .Parameters({"x", "value"})
      .Meta(fill)
      .Kernel("cpu", fill)
      .Example("t::bad_fill(f32[4], 2.5)");
}

void AddDlpackOps(metagate::Library& library) {
  // The adapter and libtorch must read each other's DLTensors alike, in every dtype and layout.
  library.AddOp("t::dl_clone")
      .Parameters({"x"})
      .Meta([](const at::Tensor& x) { return x.clone(); })
      .Kernel("cpu",
              [](const DLManagedTensorVersioned* x) {
                return at::toDLPackVersioned(Borrow(x->dl_tensor).clone());
              })
      .Example("t::dl_clone(f32[2,3])");

  // libtorch puts a view's offset into `data`.
  library.AddOp("t::dl_tail")
      .Parameters({"x"})
      .Views({"x"})
      .Meta([](const at::Tensor& x) { return x.select(0, -1); })
      .Kernel("cpu",
              [](const DLTensor& x) {
                return StorageIsEmpty(x) ? throw std::invalid_argument("empty")
                                         : at::toDLPack(Borrow(x).select(0, -1));
              })
      .Example("t::dl_tail(f32[4])");
  library.AddOp("t::bad_dl_tail")
      .Parameters({"x"})
      .Meta([](const at::Tensor& x) { return x.select(0, -1).clone(); })
      .Kernel("cpu", [](const DLTensor& x) { return at::toDLPack(Borrow(x).select(0, -1)); })
      .Example("t::bad_dl_tail(f32[4])");

  library.AddOp("t::bad_dl_move")
      .Parameters({"x", "out"})
      .Meta([](const DLTensor* /*x*/, DLTensor* /*out*/) {})
      .Kernel("cpu",
              [](const DLTensor* x, DLTensor* out) {
                Borrow(*out).zero_();
                Borrow(*x).zero_();
              })
      .Example("t::bad_dl_move(f32[4], f32[4])");
}

}  // namespace

int main(int argc, char** argv) {
  metagate::Library library = {.name = "t"};
  for (const char* name : {"uint16", "float8_e4m3fn"})
    library.dtypes.push_back(metagate::OtherDtype(name));
  AddTorchOps(library);
  AddDlpackOps(library);
  return metagate::Main(library, argc, argv);
}
