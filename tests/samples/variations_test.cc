#include "metagate/samples/variations.h"

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"

namespace metagate {
namespace variations_test {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::Not;

// A stand-in for a kernel: it returns why it refuses the call, or nothing.
using Kernel = std::function<std::string(const Case&)>;

std::string Anything(const Case& /*call*/) { return ""; }
const Tensor& Arg(const Case& call, int index) { return *call.args[index].value.As<Tensor>(); }

std::string Matmul(const Case& call) {
  if (Arg(call, 0).rank() != 2 || Arg(call, 1).rank() != 2) return "need matrices";
  return Arg(call, 0).sizes[1] == Arg(call, 1).sizes[0] ? "" : "inner sizes differ";
}

Parameter TensorNamed(const char* name) {
  return {.name = Symbol(name), .type = Parameter::kTensor};
}

Op OpWith(std::vector<Parameter> parameters) {
  return {.name = Symbol("t::op"), .schemas = {{Symbol("t::op"), std::move(parameters)}}};
}

struct Varied {
  absl::Status status;
  std::vector<std::string> examples;
  std::vector<std::string> all;
  std::vector<Case> calls;
  std::set<std::string> valid;
  std::set<std::string> valid_traits;
  std::set<std::string> traits;
};

Varied Vary(const Op& op, const std::vector<std::string>& lines, const Kernel& kernel = Anything,
            const VariationOptions& options = {}) {
  std::vector<Case> examples;
  examples.reserve(lines.size());
  for (const std::string& line : lines) examples.push_back(ParseCase(line).value());
  const auto parts = VaryExamples(op, examples, options, [&](absl::Span<const Case> cases) {
    std::vector<Outcome> outcomes(cases.size());
    for (size_t i = 0; i < cases.size(); ++i) {
      const std::string why = kernel(cases[i]);
      if (!why.empty())
        outcomes[i].SetStatus(why == "dies" ? Outcome::kCrashed : Outcome::kRejected, why);
    }
    return outcomes;
  });
  Varied varied{.status = parts.status()};
  for (const Part& part : parts.value_or(std::vector<Part>())) {
    varied.status.Update(part.emit([&](const Case& call, absl::Span<const Symbol> traits) {
      (part.origin == Part::kExample ? varied.examples : varied.all).push_back(ToString(call));
      if (part.origin == Part::kExample) return;
      varied.calls.push_back(call);
      const bool valid = kernel(call).empty();
      if (valid) varied.valid.insert(ToString(call));
      for (const Symbol trait : traits) {
        varied.traits.insert(trait.str());
        if (valid) varied.valid_traits.insert(trait.str());
      }
    }));
  }
  return varied;
}

const Op& Binary() {
  static const Op op = OpWith({TensorNamed("a"), TensorNamed("b")});
  return op;
}

TEST(Variations, ChangeEachTensorAloneAndAllTogether) {
  const Varied varied = Vary(Binary(), {"t::op(f32[4,6], f32[4,6])"}, Anything,
                             {.other_dtypes = {OtherDtype("float8_e5m2")}});
  EXPECT_THAT(varied.valid,
              IsSupersetOf({"t::op(f16[4,6], f16[4,6])", "t::op(f32[4,6], i8[4,6])",
                            "t::op(float8_e5m2[4,6], float8_e5m2[4,6])", "t::op(f16[4,6], f64[])",
                            "t::op(f32[4,6], f32[4,6]{1,4})", "t::op(f32[4,6]{12,2}, f32[4,6])",
                            "t::op(f32[4,6]{0,1}, f32[4,6])", "t::op(f32[4,6], f32[4,6]+3)",
                            "t::op(f32[0,6], f32[0,6])", "t::op(f32[4,129], f32[4,129])",
                            "t::op(f32[4,1], f32[1,6])", "t::op(f32[6], f32[4,6])",
                            "t::op(f32[2,4,6], f32[2,4,6])", "t::op(f32[4,6]&1, f32[4,6]&1)"}));
  EXPECT_THAT(varied.valid_traits, IsSupersetOf({"all channels-last", "all channels-last-3d"}));
  std::set<std::pair<Dtype, Dtype>> pairs;
  for (const Case& call : varied.calls) {
    const Dtype a = Arg(call, 0).dtype;
    const Dtype b = Arg(call, 1).dtype;
    if (IsStandard(a) && IsStandard(b)) pairs.emplace(a, b);
  }
  EXPECT_EQ(pairs.size(), 13 * 13);
}

TEST(Variations, KeepToTheBudgetAndRepeatExactly) {
  for (const int budget : {0, 1, 7, 100}) {
    const auto vary = [&] {
      return Vary(Binary(), {"t::op(f32[4,6], f32[6,5])"}, Matmul, {budget});
    };
    const Varied varied = vary();
    EXPECT_THAT(varied.examples, ElementsAre("t::op(f32[4,6], f32[6,5])"));
    EXPECT_LE(varied.all.size(), budget);
    EXPECT_GE(varied.all.size(), budget * 9 / 10);
    EXPECT_EQ(std::set(varied.all.begin(), varied.all.end()).size(), varied.all.size());
    EXPECT_THAT(varied.all, Not(Contains(varied.examples[0])));
    EXPECT_EQ(vary().all, varied.all);
  }
}

TEST(Variations, PartTheSizesOfASquareExampleAndKeepRefusedSingles) {
  const Varied varied = Vary(Binary(), {"t::op(f32[4,4], f32[4,4])"}, Matmul, {400});
  EXPECT_THAT(varied.valid, IsSupersetOf({"t::op(f32[5,4], f32[4,4])", "t::op(f32[4,5], f32[5,4])",
                                          "t::op(f32[4,4], f32[4,5])"}));
  EXPECT_THAT(varied.all, Contains("t::op(f32[4,1], f32[4,4])"));
  EXPECT_THAT(varied.traits, Contains("rank 3"));
  EXPECT_THAT(varied.valid_traits, Not(Contains("rank 3")));
}

TEST(Variations, MoveCoupledSizesTogetherAndKeepStoredValues) {
  const auto coupled = [](int64_t times, int64_t plus) {
    return [=](const Case& call) {
      const bool fits = Arg(call, 0).rank() == 1 && Arg(call, 1).rank() == 1 &&
                        Arg(call, 1).sizes[0] == Arg(call, 0).sizes[0] * times + plus;
      return std::string(fits ? "" : "sizes differ");
    };
  };
  EXPECT_THAT(Vary(Binary(), {"t::op(f32[4], f32[12])"}, coupled(3, 0), {200}).valid,
              Contains("t::op(f32[5], f32[15])"));
  EXPECT_THAT(
      Vary(Binary(), {"t::op(f32[4], i64[5]~0123456789abcdef)"}, coupled(1, 1), {200}).valid,
      Contains("t::op(f32[1], i64[2]~0123456789abcdef)"));
}

TEST(Variations, TryEachArgumentWithPermutedLayoutsAndAnotherDtype) {
  const Op op = OpWith({TensorNamed("x"),
                        {.name = Symbol("dim"), .type = Parameter::kInt},
                        {.name = Symbol("bias"),
                         .type = Parameter::kTensor,
                         .optional = true,
                         .default_value = None{}},
                        {.name = Symbol("keep"),
                         .type = Parameter::kBool,
                         .keyword_only = true,
                         .default_value = false}});
  EXPECT_THAT(
      Vary(op, {"t::op(f32[4,6], 1)"}, Anything, {100}).valid,
      IsSupersetOf({"t::op(f32[4,6], -1)", "t::op(f32[4,6]{1,4}, -1)", "t::op(f16[4,6], -1)",
                    "t::op(f32[4,6], 1, keep=True)", "t::op(f32[4,6]{1,4}, 1, keep=True)",
                    "t::op(f16[4,6], 1, keep=True)", "t::op(f32[4,6], 1, bias=f32[4,6])"}));
}

TEST(Variations, EditLists) {
  const Op op = OpWith({{.name = Symbol("xs"), .type = Parameter::kTensor, .list = true}});
  EXPECT_THAT(Vary(op, {"t::op([f32[2], f32[3]])"}, Anything, {400}).valid,
              IsSupersetOf({"t::op([])", "t::op([f32[2]])", "t::op([f32[2], f32[3], f32[3]])",
                            "t::op([f32[2], f16[3]])"}));
}

TEST(Variations, LearnStringsFromTheKernelsRefusal) {
  const Op op = OpWith({{.name = Symbol("how"), .type = Parameter::kString}});
  const Varied varied = Vary(op, {R"(t::op("up"))"}, [](const Case& call) {
    const std::string& how = *call.args[0].value.As<std::string>();
    return std::string(how == "up" || how == "sideways" ? "" : "expected up or sideways");
  });
  EXPECT_THAT(varied.all, ElementsAre(R"(t::op("sideways"))"));
}

TEST(Variations, MakeUpNoFileName) {
  const Op op = OpWith({{.name = Symbol("path"), .type = Parameter::kString}, TensorNamed("x")});
  const auto kernel = [](const Case& call) {
    EXPECT_EQ(ToString(call.args[0].value), R"("out.bin")");
    return std::string();
  };
  EXPECT_THAT(Vary(op, {R"(t::op("out.bin", u8[4]))"}, kernel, {50}).valid, Not(IsEmpty()));
  EXPECT_EQ(Vary(op, {}, kernel).status.code(), absl::StatusCode::kNotFound);
}

TEST(Variations, TakeAHeuristicForNoUri) {
  const Op op =
      OpWith({{.name = Symbol("heuristic"), .type = Parameter::kString}, TensorNamed("x")});
  EXPECT_TRUE(Vary(op, {}, Anything, {50}).status.ok());
}

TEST(Variations, InferTheParametersOfAUfunc) {
  const Op add{.name = Symbol("add"), .ufunc = Ufunc{.out = true, .alpha = true}};
  EXPECT_THAT(Vary(add, {"add(f32[3], f32[3])"}, Anything, {400}).valid,
              IsSupersetOf({"add(f32[3], 2.5)", "add(f32[3], f32[3], alpha=2)",
                            "add(f32[3], f32[3], out=f32[3])"}));
}

TEST(Variations, ShrinkLargeExamples) {
  const Varied varied = Vary(Binary(), {"t::op(f32[512,4096], f32[4096,1024])"}, Matmul, {200});
  EXPECT_GT(varied.valid.size(), 100);
  for (const Case& call : varied.calls) {
    ForEachTensor(call, [](const Tensor& tensor) { EXPECT_LE(Elements(tensor), 1 << 17); });
  }
}

TEST(Variations, ReachAnOverloadThatHasNoExample) {
  Op op = OpWith({TensorNamed("x")});
  op.schemas.push_back({Symbol("t::op.scaled"),
                        {TensorNamed("x"), {.name = Symbol("by"), .type = Parameter::kFloat}}});
  EXPECT_THAT(Vary(op, {"t::op(f16[3,5])"}, Anything, {200}).valid,
              Contains("t::op.scaled(f16[3,5], 0.5)"));
}

TEST(Variations, StopGuessingAtAKernelThatKeepsDying) {
  int deaths = 0;
  const Varied varied = Vary(Binary(), {"t::op(f32[4,6], f32[4,6])"}, [&](const Case& call) {
    const bool dies = Arg(call, 0).sizes != Arg(call, 1).sizes;
    deaths += dies ? 1 : 0;
    return std::string(dies ? "dies" : "");
  });
  EXPECT_LT(deaths, 300);
  EXPECT_THAT(varied.valid, Contains("t::op(f32[5,6], f32[5,6])"));
}

TEST(Variations, PassOnTheProbesError) {
  const auto parts = VaryExamples(Binary(), {}, {}, [](absl::Span<const Case>) {
    return absl::UnavailableError("the worker is gone");
  });
  EXPECT_EQ(parts.status(), absl::UnavailableError("the worker is gone"));
}

TEST(CallSearch, FollowsTheKernelsRefusals) {
  const Varied varied =
      Vary(Binary(), {},
           [](const Case& call) -> std::string {
             if (Arg(call, 0).rank() != 4) return "a must be an image";
             if (Arg(call, 1).rank() != 2) return "b must be a matrix";
             if (Arg(call, 1).sizes[1] != 11) return "b must have 11 columns";
             return Arg(call, 1).dtype == Dtype::kI32 ? "" : "b has the wrong type";
           },
           {50});
  EXPECT_THAT(varied.examples, ElementsAre(HasSubstr(",11])")));
  EXPECT_THAT(varied.valid, Not(IsEmpty()));
}

TEST(CallSearch, ShowsTheLineToWriteWhenItFindsNoCall) {
  const Varied varied = Vary(Binary(), {}, [](const Case&) { return "never"; });
  EXPECT_EQ(varied.status.code(), absl::StatusCode::kNotFound);
  EXPECT_THAT(std::string(varied.status.message()), HasSubstr("t::op(f32[4,4], f32[4,4])"));
}

}  // namespace variations_test
}  // namespace metagate
