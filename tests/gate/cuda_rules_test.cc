// Where PyTorch's CUDA host code departs from the CPU's; docs/quirks.md has each.

#include <memory>

#include "gtest/gtest.h"
#include "metagate/core/notation.h"
#include "metagate/native/subject.h"

namespace metagate::cuda_rules {
namespace {

TEST(CudaRules, HoldInBothHalvesOfTheNativeOps) {
  const struct {
    const char* call;
    const char* cpu;
    const char* cuda;
  } rows[] = {
      // Dtypes.
      {"div(c32[5], f16[5])", "no-kernel", "c32[5]"},
      {"pow(c32[5], 2)", "no-kernel", "c32[5]"},
      {"igamma(bf16[5], bf16[5])", "bf16[5]", "no-kernel"},
      {"igamma(bf16[5]@cpu, bf16[5]@cpu)", "bf16[5]", "bf16[5]@cpu"},
      {"ldexp(f32[5], bool[5])", "no-kernel", "f32[5]"},
      {"ldexp(f16[5], c32[5])", "no-kernel", "c32[5]"},
      // The kernel of the target's dtype.
      {"bitwise_and(i8[5], i8[5], out=f32[5])", "f32[5] aliases=out", "no-kernel"},
      {"bitwise_left_shift(bool[5], bool[5], out=i8[5])", "no-kernel", "i8[5] aliases=out"},
      {"logaddexp(i32[5], i32[5], out=f32[5])", "no-kernel", "f32[5] aliases=out"},
      {"maximum(f32[5], f32[5], out=c64[5])", "c64[5] aliases=out", "c64[5] aliases=out"},
      // Host scalars.
      {"gcd(i32[5], i32[]@cpu)", "i32[5]", "rejected"},
      {"ldexp(f32[5], i32[]@cpu)", "f32[5]", "rejected"},
      {"ldexp(f32[5], f32[]@cpu)", "f32[5]", "f32[5]"},
      {"clamp_min(f32[5], f32[]@cpu)", "f32[5]", "rejected"},
      {"clamp_min(f32[5], f32[]@cpu, out=f32[5])", "f32[5] aliases=out", "f32[5] aliases=out"},
      {"logical_or(f32[5], f32[]@cpu)", "bool[5]", "bool[5]"},
      {"logical_or(f32[]@cpu, f32[5])", "bool[5]", "rejected"},
      {"logical_or(f32[5], c64[]@cpu)", "bool[5]", "rejected"},
      // Python scalars.
      {"add(i8[5], i8[5], alpha=2.5, out=f32[5])", "rejected", "f32[5] aliases=out"},
      {"add(i8[5], i8[5], alpha=128.0, out=f32[5])", "rejected", "rejected"},
      {"add(bool[5], bool[5], alpha=True, out=f32[5])", "f32[5] aliases=out", "rejected"},
      {"add(f16[5], f16[5], alpha=1e6)", "rejected", "f16[5]"},
      {"clamp_max(f16[5], 1e6)", "rejected", "f16[5]"},
      {"pow(f32[5], 1e300)", "f32[5]", "rejected"},
      {"fmod(i32[5], 0)", "rejected", "i32[5]"},
  };
  const std::unique_ptr<Subject> native = MakeNativeSubject();
  const auto answer = [&](const char* side, Symbol device, const char* call) {
    const Case parsed = ParseCase(call).value();
    const Batch batch = {.cases = {&parsed, 1}, .target = device, .messages = false};
    return ToString(RunAll(**native->OpenSide(side), batch).value()[0]);
  };
  for (const auto& [call, cpu, cuda] : rows) {
    EXPECT_EQ(answer("meta", CpuDevice(), call), cpu) << call;
    EXPECT_EQ(answer("cpu", CpuDevice(), call), cpu) << call;
    EXPECT_EQ(answer("meta", CudaDevice(), call), cuda) << call;
    EXPECT_EQ(answer("cuda-emulated", CudaDevice(), call), cuda) << call;
  }
}

}  // namespace
}  // namespace metagate::cuda_rules
