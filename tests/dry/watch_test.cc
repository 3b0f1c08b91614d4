// A test program that is linked to the stand-in, as a user's is.

#include <cuda_runtime_api.h>

#include <cstdlib>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "metagate/dry/control.h"
#include "metagate/testing/op_test.h"

namespace metagate {
namespace {

using ::testing::HasSubstr;

// The kernel does this first for an f16 tensor.
OpTestResult CheckWith(void (*act)()) {
  Library library = {.name = "my", .sides = {{.name = "cuda"}}, .isolation = Isolation::kAlways};
  const auto copy = [](const Tensor& x) { return MakeTensor(x.dtype, x.sizes); };
  library.dtypes = {Dtype::kF16, Dtype::kF32};
  library.AddOp("my::copy")
      .Meta(copy)
      .Example("my::copy(f32[4])")
      .Kernel("cuda", [=](const Tensor& x) {
        if (x.dtype == Dtype::kF16 && x.sizes == Dims{4}) act();
        return copy(x);
      });
  return RunTest(library, ListTests(library).at(0));
}

TEST(CudaWatch, ALostDeviceIsACrashAndTheRunGoesOnInANewWorker) {
  const OpTestResult test = CheckWith([] { metagate_dry_lose_device(cudaErrorIllegalAddress); });
  EXPECT_EQ(test.status, OpTestResult::kFailed);
  EXPECT_THAT(test.text, HasSubstr("crashed: the device was lost"));
  EXPECT_EQ(test.result.counts.compared, test.result.counts.cases);
}

TEST(CudaWatch, AnOpThatDiesOfWhatADryRunCannotAnswerIsLeftOut) {
  const OpTestResult test = CheckWith([] {
    if (cudaGraphLaunch(nullptr, nullptr) != cudaSuccess) std::abort();
  });
  EXPECT_EQ(test.status, OpTestResult::kPassed) << test.text;
  EXPECT_GT(test.result.counts.left_out, 0);
}

}  // namespace
}  // namespace metagate
