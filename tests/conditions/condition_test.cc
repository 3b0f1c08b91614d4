#include "metagate/conditions/condition.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "metagate/core/notation.h"

namespace metagate {
namespace {

// mylib::pool(Tensor x, Tensor? bias=None, int[] dims=[0], bool keep=False, str mode="max",
//             ScalarType? dtype=None, *, Tensor(a!) result) and any ufunc.
Op ConditionOp(const Case& call) {
  if (!HasNamespace(call.op.view())) {
    return {.ufunc = Ufunc{.inplace = true, .out = true, .alpha = true}};
  }
  Schema schema{
      Symbol("mylib::pool"),
      {{.name = Symbol("x"), .type = Parameter::kTensor},
       {.name = Symbol("bias"), .type = Parameter::kTensor, .default_value = Value(None())},
       {.name = Symbol("dims"), .type = Parameter::kInt, .default_value = *ParseValue("[0]")},
       {.name = Symbol("keep"), .type = Parameter::kBool, .default_value = Value(false)},
       {.name = Symbol("mode"), .type = Parameter::kString, .default_value = *ParseValue("'max'")},
       {.name = Symbol("dtype"), .type = Parameter::kDtype, .default_value = Value(None())}}};
  Schema out = schema;
  out.name = Symbol("mylib::pool.out");
  out.parameters.push_back({.name = Symbol("result"),
                            .type = Parameter::kTensor,
                            .keyword_only = true,
                            .mutated = true});
  return {.name = schema.name, .schemas = {schema, out}};
}

TEST(Condition, HoldsForWhatItSaysAndPrintsAsWritten) {
  const struct {
    const char* text;
    const char* holds;
    const char* fails;
  } rows[] = {
      {"lhs is bool or an integer, rhs is a 0-dim f16 or bf16", "ldexp(u8[5], bf16[])",
       "ldexp(u8[5], bf16[5])"},
      {"x.shape[-1] is not a multiple of dims[0]", "mylib::pool(f32[5], None, [2])",
       "mylib::pool(f32[6], None, [2])"},
      {"x.numel() is above bias.shape[0], keep is False", "mylib::pool(f32[2,2], f32[3])",
       "mylib::pool(f32[2,2], f32[4])"},
      {"x.shape[0] is below x.shape[1]", "mylib::pool(f32[2,3])", "mylib::pool(f32[2])"},
      {"dims[0] is not equal to x.shape[0]", "mylib::pool(f32[2])", "mylib::pool(f32[0])"},
      {"x.numel() is below inf", "mylib::pool(f32[2])", "mylib::pool(1)"},
      {"lhs is an integer", "add(i8[], 2.5)", "add(2, i8[])"},
      {"rhs is a Python int or a Python float", "add(i8[], 2.5)", "add(i8[], True)"},
      {"rhs is not a Python scalar", "add(2, i8[])", "add(i8[], 2+1j)"},
      {"lhs is a 0-dim f16 or a bf16", "add(bf16[2], 1)", "add(f16[2], 1)"},
      {"lhs is an empty floating or complex tensor", "add(c64[0], 1)", "add(c64[1], 1)"},
      {"lhs is float8_e5m2", "add(float8_e5m2[1], 1)", "add(f16[1], 1)"},
      {"lhs is of dtype posit", "add(posit[1], 1)", "add(f16[1], 1)"},
      {"lhs is f16; or rhs is f16, lhs is ranked", "add(u8[1], f16[])", "add(u8[], f16[])"},
      {"lhs is row-major", "add(f32[1,3]{7,1}+2, 1)", "add(f32[2,3]{1,2}, 1)"},
      {"rhs is not row-major", "add(1, f32[3]{2})", "add(f32[3]{2}, 1)"},
      {"lhs is channels-last", "add(f32[1,2,2,2]{8,1,4,2}, 1)", "add(f32[2,2,2,2]{1,2,4,8}, 1)"},
      {"lhs is permuted", "add(f32[2,3]{1,4}, 1)", "add(f32[2,3]{0,1}, 1)"},
      {"lhs is overlapping", "add(f32[2,3]{1,1}, 1)", "add(f32[2,3]{0,1}, 1)"},
      {"lhs is gapped", "add(f32[2,2]{4,1}, 1)", "add(f32[2,3]{1,2}, 1)"},
      {"lhs is expanded", "add(f32[2,3]{0,1}, 1)", "add(f32[1,3]{0,1}, 1)"},
      {"lhs is not dense", "add(f32[2,2]{1,1}, 1)", "add(f32[2,3]{1,2}, 1)"},
      {"lhs has an offset", "add(f32[2]+1, 1)", "add(f32[2], 1)"},
      {"lhs has non-default strides", "add(f32[1,3]{7,1}, 1)", "add(f32[1,3], 1)"},
      {"rhs has a device mark", "add(f32[2], f32[]@cpu)", "add(f32[2], f32[])"},
      {"an operand has a size-1 dimension", "add(f32[2], f32[1])",
       "add(f32[2], f32[2], out=f32[1])"},
      {"no operand is 0-dim", "add(f32[2], 1)", "add(f32[2], f32[])"},
      {"every operand is row-major", "add(f32[2], 1)", "add(f32[2], f32[2]{2})"},
      {"an operand is a 0-dim f16", "add(f32[2], f16[])", "add(f16[2], f32[])"},
      {"the operands differ in dtype", "add(f32[2], f16[])", "add(f32[2], 1)"},
      {"the operands differ in category", "add(f32[2], 1)", "add(f32[2], f16[])"},
      {"the operands do not broadcast", "add(f32[2], f32[3])", "add(f32[2,1], f32[3])"},
      {"the operands differ in dimension order", "add(f32[4,2,3], f32[2,3]{1,2})",
       "add(f32[2,3]{0,1}, f32[2,3]{1,2})"},
      {"the operands promote by priority", "add(f16[2], f64[])", "add(i8[2], f64[])"},
      {"the common dtype is c32", "add(f16[2], 1j)", "add(f16[2], c64[2])"},
      {"the common dtype is i16", "add(u8[2], i8[2])", "add(u8[2], i8[])"},
      {"the broadcast shape is empty", "add(f32[0], f32[1])", "add(f32[0], f32[2])"},
      {"lhs lacks the broadcast shape", "add(f32[1], f32[2])", "add(f32[2], f32[1])"},
      {"the call is in-place, lhs cannot hold the common dtype", "add_(i8[], 2.5)",
       "add(i8[], 2.5)"},
      {"the target is expanded", "add_(f32[2]{0}, 1)", "add(f32[2]{0}, 1, out=f32[2])"},
      {"the target is f16", "mylib::pool.out(f32[], result=f16[])", "mylib::pool(f16[])"},
      {"lhs is an integer or floating", "add(uint16[], 1)", "add(qint8[], 1)"},
      {"lhs is floating", "add(float8_e5m2[], 1)", "add(bcomplex32[], 1)"},
      {"out lacks the common dtype", "add(i8[], 2, out=f32[])", "add(i8[], 2)"},
      {"the call has no out=", "add(i8[], 2)", "add(i8[], 2, out=i8[])"},
      {"alpha is None", "add(i8[], 2)", "add(i8[], 2, alpha=1)"},
      {"rounding_mode is \"floor\"", "div(i8[], 2, rounding_mode='floor')", "add(i8[], 2)"},
      {"x has rank 2 or above 3", "mylib::pool(f32[1,1,1,1])", "mylib::pool(f32[1,1,1])"},
      {"x does not have rank 2", "mylib::pool(f32[1])", "mylib::pool(f32[1,1])"},
      {"x.shape[-1] is not a multiple of 128", "mylib::pool(f32[128,129])", "mylib::pool(f32[])"},
      {"x.numel() is at least 6", "mylib::pool(f32[2,3])", "mylib::pool(f32[5])"},
      {"a size of x is odd", "mylib::pool(f32[2,3])", "mylib::pool(f32[2,0])"},
      {"no size of an operand is 3", "mylib::pool(f32[2])", "mylib::pool(f32[2], f32[3])"},
      {"bias is given", "mylib::pool(f32[2], bias=f32[2])", "mylib::pool(f32[2], None)"},
      {"x and bias differ in shape", "mylib::pool(f32[2], f32[1])", "mylib::pool(f32[2])"},
      {"dims is [0], keep is False", "mylib::pool(f32[2])", "mylib::pool(f32[2], keep=True)"},
      {"dims has length 2", "mylib::pool(f32[], dims=[0, 1])", "mylib::pool(f32[])"},
      {"dims[-1] is negative", "mylib::pool(f32[], dims=[0, -1])", "mylib::pool(f32[], dims=[])"},
      {"every element of dims is below 2", "mylib::pool(f32[])", "mylib::pool(f32[], dims=[0, 2])"},
      {"mode is not \"a, b; or\"", "mylib::pool(f32[])", "mylib::pool(f32[], mode='a, b; or')"},
      {"x and dtype differ in dtype", "mylib::pool(f32[], dtype=f16)",
       "mylib::pool(f16[], dtype=f16)"},
      {"lhs lacks the common dtype", "add(uint16[2], f16[2])", "add(uint16[2], i8[2])"},
      {"the common dtype is uint16", "add(uint16[2], bool[2])", "add(uint16[2], 2.5)"},
      {"dtype is floating", "mylib::pool(f32[], dtype=bf16)", "mylib::pool(f32[])"},
      {"the overload is \"out\", the call has out=", "mylib::pool.out(f32[], result=f32[])",
       "mylib::pool(f32[])"},
      {"argument 1 is 7", "other::op(f32[], 7)", "other::op(f32[])"},
      // An argument that the op lacks is neither one thing nor its opposite.
      {"result is not f16", "mylib::pool.out(f32[], result=f32[])", "mylib::pool(f32[])"},
      {"lhs is not f16", "add(f32[], 1)", "mylib::pool(f32[])"},
  };
  for (const auto& row : rows) {
    SCOPED_TRACE(row.text);
    const absl::StatusOr<Condition> condition = Condition::Parse(row.text);
    ASSERT_TRUE(condition.ok()) << condition.status();
    EXPECT_EQ(condition->ToString(), row.text);
    const Case holds = ParseCase(row.holds).value();
    const Case fails = ParseCase(row.fails).value();
    EXPECT_TRUE(condition->Holds(ConditionOp(holds), holds));
    EXPECT_FALSE(condition->Holds(ConditionOp(fails), fails));
  }
}

std::string Reprinted(const std::string& text) {
  const absl::StatusOr<Condition> condition = Condition::Parse(text);
  return condition.ok() ? condition->ToString() : std::string(condition.status().message());
}

TEST(Condition, TakesOtherSpellings) {
  EXPECT_EQ(Reprinted("  "), "");
  EXPECT_EQ(Reprinted("x\u00A0is\u00A0u8\u00A0or i8"), "x is u8 or i8");
  EXPECT_EQ(
      Reprinted("lhs  IS\ttorch.half or Float32 and rhs is A Float ;OR\nx . shape [ 0 ] is 2"),
      "lhs is f16 or f32, rhs is floating; or x.shape[0] is 2");
  EXPECT_EQ(Reprinted("Each operand is contiguous, and mode is 'a'"),
            "every operand is row-major, mode is \"a\"");
  EXPECT_EQ(Reprinted("a is f16, a and b agree in rank"), "a is f16, a and b agree in rank");
}

TEST(Condition, ErrorsGiveTheColumnAndAdvice) {
  const std::pair<std::string, const char*> rows[] = {
      {"lhs is premuted", R"(8: unknown word "premuted"; did you mean "permuted"?)"},
      {"lhs is f17", R"(8: unknown word "f17"; did you mean)"},
      {"lhs has an ofset", R"(5: unknown phrase "has an ofset"; did you mean "has an offset"?)"},
      {"the cal is in-place", R"(1: unknown topic "the cal"; did you mean "the call"?)"},
      {"the call is f16", R"(13: unknown word "f16")"},
      {"lhs is f16 or rhs is f16", R"(12: alternatives are parted by "; or")"},
      {"lhs is f16,", "12: expected the name of an argument"},
      {"lhs is", "7: expected a property"},
      {"lhs\u00a0is", "7: expected a property"},
      {"lhs", "4: expected \"is\""},
      {"dim is above True", "14: expected a number"},
      {"lhs is f32[2]", "8: a condition describes a tensor in words"},
      {"x is " + std::string(100, '[') + std::string(100, ']'), "6: "},
      {std::string(5000, 'x'), "1: a condition is limited to 4096 bytes"},
  };
  for (const auto& [text, message] : rows)
    EXPECT_THAT(Reprinted(text), testing::StartsWith(message));
}

}  // namespace
}  // namespace metagate
