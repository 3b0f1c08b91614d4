#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "metagate/core/notation.h"
#include "metagate/core/op.h"

namespace metagate {
namespace {

// lib::f(Tensor x, int[2] size, str? mode=None, *, float scale=1.0)
Op FitOp(const char* overload) {
  return {
      .name = Symbol("lib::f"),
      .schemas = {{Symbol(overload),
                   {{.name = Symbol("x"),
                     .type = Parameter::kTensor,
                     .required = true,
                     .tensors_only = true},
                    {.name = Symbol("size"),
                     .type = Parameter::kInt,
                     .list = true,
                     .length = 2,
                     .required = true},
                    {.name = Symbol("mode"), .type = Parameter::kString, .optional = true},
                    {.name = Symbol("scale"), .type = Parameter::kFloat, .keyword_only = true}}}}};
}

std::string WhyNot(const Op& op, const char* call) {
  return std::string(CheckFit(op, ParseCase(call).value()).message());
}

TEST(Fit, SaysWhyACallCannotBeRight) {
  const std::pair<const char*, const char*> rows[] = {
      {"lib::f(f32[2], [1, 2], mod='a')", R"(unknown keyword "mod"; did you mean "mode"?)"},
      {"lib::f(f32[2], 1, 'a', 2.5)", "it takes at most 3 positional arguments"},
      {"lib::f(f32[2])", "size is not given"},
      {"lib::f(f32[2], 1, x=f32[2])", "x is given twice"},
      {"lib::f(2, 1)", R"(x takes a tensor, not "2")"},
      {"lib::f(f32[2], [1.5])", R"(size takes a list, each element an int, not "[1.5]")"},
      {"lib::f(f32[2], 1, 3)", R"(mode takes a string, not "3")"},
      {"lib::f(f32[2], 1, scale=None)", R"(scale takes a float, not "None")"}};
  for (const auto& [call, why] : rows)
    EXPECT_EQ(WhyNot(FitOp("lib::f"), call), std::string("the call does not fit lib::f: ") + why);
}

TEST(Fit, AllowsWhatConverts) {
  for (const char* call : {"lib::f(None, 3)", "lib::f(f32[2], [], None, scale=2)",
                           "lib::f(size=[True, i64[]], x=f32[2], scale=f32[])"})
    EXPECT_EQ(WhyNot(FitOp("lib::f"), call), "") << call;
}

TEST(Fit, OnlyAUfuncsOperandsCountAsTheyBroadcast) {
  const char* call = "Outer(f32[100000,1], f32[100000])";
  EXPECT_EQ(WhyNot({}, call), "");
  EXPECT_THAT(WhyNot({.ufunc = Ufunc()}, call), testing::HasSubstr("too many elements"));
}

TEST(Fit, APlainNameStandsForAnyOverload) {
  EXPECT_EQ(WhyNot(FitOp("lib::f.named"), "lib::f(f32[2], 1)"), "");
  EXPECT_THAT(WhyNot(FitOp("lib::f.named"), "lib::f(f32[2])"), testing::HasSubstr("no overload"));
}

}  // namespace
}  // namespace metagate
