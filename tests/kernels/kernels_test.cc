#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <string>
#include <thread>
#include <vector>

#include "metagate/kernels/side.h"
#include "tests/kernels/helpers.h"

namespace metagate::kernels {
namespace {

using ::testing::ElementsAre;
using ::testing::IsNan;

struct Expected {
  const char* call;
  const char* cpu;
  const char* cuda = cpu;
};

void ExpectAll(const std::vector<Expected>& rows) {
  for (const auto& [call, cpu, cuda] : rows) {
    EXPECT_EQ(Answer(MakeCpuDevice(), call, /*messages=*/false), cpu) << call;
    EXPECT_EQ(Answer(MakeEmulatedCudaDevice(), call, /*messages=*/false), cuda) << call;
  }
}

TEST(Kernels, Promote) {
  ExpectAll({
      {"add(u8[5], i8[5])", "i16[5]"},
      {"add(f16[5], bf16[5])", "f32[5]"},
      {"add(bf16[5], c32[5])", "c64[5]"},
      {"add(f16[5], f64[])", "f16[5]"},
      {"add(i64[5], f16[])", "f16[5]"},
      {"add(f64[5], 1j)", "c128[5]"},
      {"mul(2.5, i32[5])", "f32[5]"},
      {"div(i32[5], i32[5])", "f32[5]"},
      {"div(i32[5], i32[5], rounding_mode=\"floor\")", "i32[5]"},
      {"lt(f32[5], 2)", "bool[5]"},
      {"polar(f16[5], f16[5])", "c32[5]"},
      {"float_power(u8[5], 2)", "f64[5]"},
      {"ldexp(u8[], f16[])", "f16[]"},
      {"ldexp(f16[5], i64[5])", "f16[5]"},
      {"pow(bf16[5], 1+0j)", "bcomplex32[5]"},
  });
}

TEST(Kernels, LayOutResults) {
  ExpectAll({
      {"add(f32[2,3]{1,2}, f32[2,3]{1,2})", "f32[2,3]{1,2}"},
      {"add(f32[2,3]{1,2}, f32[2,3])", "f32[2,3]{1,2}"},
      {"rsub(f32[2,3]{1,2}, f32[2,3])", "f32[2,3]"},
      {"add(f32[2,3,4,5]{120,2,30,6}+1, f32[5])", "f32[2,3,4,5]{60,1,15,3}"},
      {"add(f32[0,3]{1,1}, f32[3])", "f32[0,3]{1,0}"},
      {"pow(2, f32[2,3]{1,2})", "f32[2,3]"},
      {"clamp_min(f32[2,1,3]{1,9,2}, 2)", "f32[2,1,3]{1,9,2}"},
      {"clamp_min(f32[2,1,3]{1,9,2}, f32[])", "f32[2,1,3]{1,6,2}"},
      {"ldexp(f32[2,5]{0,0}, i32[2,5]{1,2})", "f32[2,5]"},
      // Only the CPU converts operands first, but float_power does so itself.
      {"mul(i32[2,2]{0,0}, f32[2,2]{1,2})", "f32[2,2]", "f32[2,2]{1,2}"},
      {"float_power(f32[2,3]{0,0}, f64[2,3]{1,2})", "f64[2,3]"},
  });
}

TEST(Kernels, WriteToTargets) {
  ExpectAll({
      {"add_(f16[2,3]{8,2}+3, f64[3])", "f16[2,3]{8,2}+3 aliases=0"},
      {"add_(f32[2,3]{1,1}, f32[2,3])", "f32[2,3]{1,1} aliases=0"},
      {"lt(f32[5], f32[5], out=c64[5])", "c64[5] aliases=out"},
      {"add(f32[2,3]{1,2}, f32[3], out=f64[7]+3)", "f64[2,3]{1,2}+3 aliases=out"},
      {"add_(f32[4]&1, f32[4]&1)", "f32[4] aliases=0"},
      {"add_(f32[4]&1, f32[4]+4&1)", "f32[4] aliases=0"},
      {"add_(f32[4]&1, f32[4]+1&1)", "rejected"},
      {"add_(f32[2,3]{0,1}, f32[2,3])", "rejected"},
      {"add_(f32[3], f32[1,3])", "rejected"},
      {"add_(i32[5], 2.5)", "rejected"},
      {"complex(f32[3], f32[3], out=c128[3])", "rejected"},
  });
}

TEST(Kernels, Refuse) {
  ExpectAll({
      {"add(f32[2], f32[3])", "rejected"},
      {"sub(bool[5], f32[5])", "rejected"},
      {"hypot(i32[5], i32[5])", "no-kernel"},
      {"add(float8_e4m3fn[5], f32[5])", "no-kernel"},
      {"atan2(f32[5], 2)", "rejected"},
      {"fmax_(f32[5], f32[5])", "rejected"},
      {"mul(f32[5])", "rejected"},
      {"mul(f32[5], f32[5], alpha=2)", "rejected"},
      {"div(f32[5], f32[5], rounding_mode=\"up\")", "rejected"},
      {"add(i32[5], i32[5], alpha=2.5)", "rejected"},
      {"add(i8[5], i8[5], alpha=128)", "rejected"},
      {"sub(i8[5], i8[5], alpha=128)", "i8[5]"},
      {"pow(i32[5], -1)", "rejected"},
      {"remainder(i32[5], 0)", "rejected", "i32[5]"},
      {"floor_divide(u8[5], 256)", "rejected", "u8[5]"},
      {"floor_divide(i32[0], 0)", "i32[0]"},
      {"nonesuch(f32[5], f32[5])", "missing: nonesuch(f32[5], f32[5]): there is no kernel"},
  });
  EXPECT_EQ(Answer(MakeCpuDevice(), "fmod(i32[5], 0)"),
            "rejected: fmod(i32[5], 0): integer division by zero");
}

TEST(Kernels, TakeOneZeroDimOperandFromTheHost) {
  ExpectAll({
      {"add(f32[5], f64[]@cpu)", "f32[5]"},
      {"add(f32[]+2@cpu, f32[5])", "f32[5]"},
      {"add(f32[5], f32[5]@cpu)", "f32[5]", "rejected"},
      {"add_(f32[]@cpu, f32[])", "f32[] aliases=0", "rejected"},
      {"add(f32[]@cpu, 2, out=f32[])", "f32[] aliases=out", "rejected"},
      {"add(f32[5]@cpu, 2)", "f32[5]", "f32[5]@cpu"},
  });
}

template <typename T>
std::vector<T> Values(const std::string& call, const std::vector<T>& lhs,
                      const std::vector<T>& rhs) {
  const auto bytes = [](const std::vector<T>& values) {
    return std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
  };
  std::vector<std::string> results;
  for (const auto make : {MakeCpuDevice, MakeEmulatedCudaDevice}) {
    Storages storages = {.operands = {bytes(lhs), bytes(rhs)}};
    Outcome outcome;
    EXPECT_TRUE(Executor(make()).Compute(ParseCase(call).value(), storages, outcome).ok());
    EXPECT_TRUE(outcome.ok()) << call << " -> " << ToString(outcome);
    results.push_back(storages.result);
  }
  EXPECT_EQ(results[0], results[1]) << call;
  std::vector<T> values(results[0].size() / sizeof(T));
  results[0].copy(reinterpret_cast<char*>(values.data()), results[0].size());
  return values;
}

// PyTorch dies of a signal on some of these, so the comparison of values leaves them out.
TEST(KernelValues, IntegersWrapAround) {
  constexpr int64_t kMin = std::numeric_limits<int64_t>::min();
  constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
  const struct {
    const char* op;
    int64_t lhs, rhs, result;
  } rows[] = {
      {"floor_divide", kMin, -1, kMin},
      {"fmod", kMin, -1, 0},
      {"remainder", kMin, -1, 0},
      {"remainder", kMin, kMax, kMax - 1},
      {"add", kMax, 1, kMin},
      {"sub", 0, kMin, kMin},
      {"mul", kMin, -1, kMin},
      {"gcd", kMin, 0, kMin},
      {"lcm", kMin, kMax, kMin},
      {"pow", -1, kMin, 1},
      {"pow", 2, kMax, 0},
      {"bitwise_left_shift", -1, 63, kMin},
      {"bitwise_left_shift", 1, kMin, 0},
      {"bitwise_right_shift", kMin, 64, -1},
  };
  for (const auto& [op, lhs, rhs, result] : rows) {
    EXPECT_THAT(Values<int64_t>(absl::StrCat(op, "(i64[], i64[])"), {lhs}, {rhs}),
                ElementsAre(result))
        << op;
  }
  EXPECT_THAT(Values<int32_t>("div(i32[], i32[], rounding_mode=\"trunc\")", {INT32_MIN}, {-1}),
              ElementsAre(INT32_MIN));
}

TEST(KernelValues, AnyByteIsABool) {
  EXPECT_THAT(Values<uint8_t>("eq(bool[2], bool[2])", {2, 255}, {1, 0}), ElementsAre(1, 0));
}

TEST(KernelValues, HostOperandKeepsItsValue) {
  EXPECT_THAT(Values<float>("rsub(f32[2], f32[]+1@cpu)", {1, 2}, {0, 10}), ElementsAre(9, 8));
}

TEST(KernelValues, ATargetIsWrittenWhereItWasPassed) {
  EXPECT_THAT(Values<float>("add_(f32[2]{2}+1, f32[2])", {7, 1, 8, 2}, {10, 20}),
              ElementsAre(7, 11, 8, 22));
  EXPECT_THAT(Values<float>("mul(f32[2]&1, f32[], out=f32[2]+2&1)", {3, 4}, {2}),
              ElementsAre(3, 4, 6, 8));
}

TEST(KernelValues, HugeOperandsDoNotHang) {
  EXPECT_THAT(Values<double>("special.laguerre_polynomial_l(f64[], f64[2])", {1}, {1e18, HUGE_VAL}),
              ElementsAre(IsNan(), 0));
  EXPECT_THAT(Values<double>("igamma(f64[], f64[3])", {1e300}, {1, 1e300, 2e300}),
              ElementsAre(0, 0.5, 1));
  EXPECT_THAT(Values<double>("special.zeta(f64[], f64[])", {2}, {0.5 - 1e15}),
              ElementsAre(::testing::DoubleNear(M_PI * M_PI, 1e-12)));
}

TEST(KernelSide, ServesJobsAtTheSameTime) {
  const auto side = MakeKernelSide("native:cuda-emulated", MakeEmulatedCudaDevice).value();
  EXPECT_EQ(side->info().device, CudaDevice());
  EXPECT_EQ(side->info().hardware, "emulated on the host");
  std::vector<std::jthread> jobs;
  jobs.reserve(4);
  for (int job = 0; job < 4; ++job) {
    jobs.emplace_back([&side, job] {
      const std::string tensor = absl::StrCat("f32[", job + 50, "]");
      const std::vector cases(1000, ParseCase(absl::StrCat("igamma(", tensor, ", f32[])")).value());
      std::vector<Outcome> outcomes(cases.size());
      EXPECT_TRUE(side->Run({.cases = cases, .job = job}, absl::MakeSpan(outcomes)).ok());
      EXPECT_THAT(outcomes, ::testing::Each(ParseOutcome(tensor).value()));
    });
  }
}

}  // namespace
}  // namespace metagate::kernels
