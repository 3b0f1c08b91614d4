#include "mini.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "gtest/gtest.h"
#include "metagate/testing/library.h"

using metagate::Dtype;
using metagate::Tensor;

constexpr std::array kDtypes = {Dtype::kI32, Dtype::kF32, Dtype::kF64};  // As in mini::Type.

template <>
struct metagate::TensorAdapter<mini::Spec> {
  static mini::Spec Make(const Tensor& tensor) {
    const auto* dtype = std::ranges::find(kDtypes, tensor.dtype);
    if (tensor.offset != 0) throw std::invalid_argument("mini has no offsets");
    return {static_cast<mini::Type>(dtype - kDtypes.begin()),
            {tensor.sizes.begin(), tensor.sizes.end()},
            {tensor.strides.begin(), tensor.strides.end()}};
  }
  static Tensor Describe(const mini::Spec& spec) {
    return {.dtype = kDtypes[static_cast<int>(spec.type)],
            .sizes = {spec.shape.begin(), spec.shape.end()},
            .strides = {spec.strides.begin(), spec.strides.end()}};
  }
};

template <>
struct metagate::TensorAdapter<mini::Array> {
  static mini::Array Make(const Tensor& tensor) {
    return {TensorAdapter<mini::Spec>::Make(tensor),
            std::vector<double>(StorageElements(tensor), 1)};
  }
  static Tensor Describe(const mini::Array& array) {
    return TensorAdapter<mini::Spec>::Describe(array.spec);
  }
};

int main(int argc, char** argv) {
  metagate::Library library = {.name = "mini", .dtypes = {kDtypes.begin(), kDtypes.end()}};

  metagate::LibraryOp& average = library.AddUfunc("average");
  average.Meta(mini::AverageMeta).Kernel("cpu", mini::Average);
  // Uncomment this to accept the planted fault until it is fixed:
  // average.ExpectFailure({.kind = metagate::Kind::kDtype,
  //                        .when = "lhs is i32, rhs is i32",
  //                        .reason = "the meta function keeps integers"});

  library.AddOp("mini::swap_axes")
      .Meta(mini::SwapAxesMeta)
      .Kernel("cpu", mini::SwapAxes)
      .Example("mini::swap_axes(f32[2,3,4], 0, 2)");

  testing::InitGoogleTest(&argc, argv);
  metagate::RegisterTests(library);
  return RUN_ALL_TESTS();
}
