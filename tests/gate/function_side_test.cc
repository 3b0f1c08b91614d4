#include "metagate/testing/function_side.h"

#include <csignal>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "gtest/gtest.h"
#include "metagate/core/notation.h"
#include "metagate/testing/setup.h"
#include "tests/gate/user_library.h"

namespace metagate::user_ops {
namespace {

template <typename Callable>
std::string Answer(Callable callable, absl::string_view text, Form form = {}) {
  LibraryOp op;
  op.Meta(callable, std::move(form));
  const Case call = ParseCase(text).value();
  const auto side = binding::MakeFunctionSide(
      {.name = "my:cuda", .device = CudaDevice()},
      {{std::string(PlainName(call.op.view())), binding::AllFunctions(op)}});
  return ToString(RunAll(*side, {.cases = {&call, 1}}).value()[0]);
}

TEST(UserFunction, TakesAndReturnsEveryKindOfValue) {
  const auto function = [](const std::vector<Tensor>& list, std::optional<int> size, double real,
                           const std::string& text, Dtype dtype, bool flag) {
    return std::tuple(MakeTensor(dtype, {size.value_or(7)}), std::vector{list[1]}, text.size(),
                      real, flag, std::optional<Tensor>());
  };
  EXPECT_EQ(Answer(function, R"(my::f([f32[1], i8[2]@cpu], None, 2, "abc", bf16, True))"),
            "bf16[7], i8[2]@cpu, 3, 2.0, True, None");
  EXPECT_EQ(Answer(function, R"(my::f([], 4000000000, 2, "abc", bf16, True))"),
            "rejected: no registered function takes these arguments");
}

TEST(UserFunction, AliasesAreReadFromReferencesOrStorage) {
  EXPECT_EQ(Answer([](Tensor& x) -> Tensor& { return x; }, "f_(f32[2])", {.inplace = true}),
            "f32[2] aliases=0");
  EXPECT_EQ(Answer([](const Tensor& x) { return x; }, "f(f32[2])"), "f32[2]");
  EXPECT_EQ(Answer([](const Tensor& x, Tensor& out) { out = x; }, "f(f32[2], out=f32[0])",
                   {.keywords = {"out"}}),
            "f32[2] aliases=out");
  EXPECT_EQ(Answer([](const std::vector<Handle>& list) { return list[1]; }, "f([i8[1], i8[2]])"),
            "i8[2] aliases=0.1");
  EXPECT_EQ(Answer([](Handle x) { return Handle{std::move(x.layout)}; }, "f(i8[1])"), "i8[1]");
}

TEST(UserFunction, ErrorsBecomeOutcomes) {
  const auto throwing = [](auto error) {
    return Answer([=](const Tensor&) -> Tensor { throw error; }, "f(f32[2])");
  };
  EXPECT_EQ(throwing(std::out_of_range("bad")), "rejected: bad");
  EXPECT_EQ(throwing(NoKernelError("f32")), "no-kernel: f32");
  EXPECT_EQ(throwing(42), "rejected: an exception of unknown type");
  const auto returning = [](const absl::StatusOr<Tensor>& result) {
    return Answer([&](const Tensor&) { return result; }, "f(f32[2])");
  };
  EXPECT_EQ(returning(absl::InvalidArgumentError("bad")), "rejected: bad");
  EXPECT_EQ(returning(absl::UnimplementedError("f32")), "no-kernel: f32");
  EXPECT_EQ(returning(Tensor{.sizes = {2}}), "crashed: an output of rank 1 has 0 strides");
  const auto broken = [](const Handle&) { return Handle{{.offset = -1}}; };
  EXPECT_EQ(Answer(broken, "f(c32[])"), "not-applicable: Make threw: no c32");
  EXPECT_EQ(Answer(broken, "f(f32[])"), "crashed: Describe threw: broken");
}

TEST(UserFunctionDeathTest, ACrashNamesItsCase) {
  EXPECT_DEATH(Answer([](const Tensor&) { std::raise(SIGFPE); }, "f(i8[3])"),
               R"(my:cuda crashed on f\(i8\[3\]\))");
}

}  // namespace
}  // namespace metagate::user_ops
