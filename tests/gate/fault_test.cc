#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/check/check.h"
#include "metagate/core/notation.h"
#include "metagate/result/promise.h"

namespace metagate {
namespace {

// Of lib::f(Tensor x, Tensor(a!) out). A tentative fault gets a "?", and a refuted one a "!".
std::string FaultsOf(absl::string_view call, absl::string_view predicted, absl::string_view real) {
  const Op op{
      .name = Symbol("lib::f"),
      .schemas = {{Symbol("lib::f"),
                   {{.name = Symbol("x"), .type = Parameter::kTensor},
                    {.name = Symbol("out"), .type = Parameter::kTensor, .mutated = true}}}}};
  std::vector<std::string> lines;
  for (const Fault& fault :
       FindFaults({op, ParseCase(absl::StrCat("lib::f", call)).value(),
                   ParseOutcome(predicted).value(), ParseOutcome(real).value()})) {
    if (fault.weight == Fault::kRefuted && fault.kind != Kind::kImprecise) continue;
    lines.push_back(
        absl::StrCat(Name(fault.kind), ": ", fault.symptom,
                     std::string(fault.weight != Fault::kFirm, "?!"[fault.weight / 2])));
  }
  return absl::StrJoin(lines, "; ");
}

TEST(Fault, EffectsAreHeldAgainstTheSchema) {
  constexpr char kCall[] = "(f32[2], f32[2])";
  EXPECT_EQ(FaultsOf(kCall, "()", R"((); writes("out"))"), "");
  EXPECT_EQ(FaultsOf(kCall, "()", R"((); writes("x"))"),
            "mutation: the kernel writes x; mutation: no case changes out?");
  EXPECT_EQ(FaultsOf("(f32[2]&1, f32[2]&1)", "()", R"((); writes("x"); writes("out"))"), "");
  EXPECT_EQ(FaultsOf(kCall, "f32[2] aliases=1", R"(f32[2] aliases=1; writes("out"))"),
            "schema: an output aliases out");
  EXPECT_EQ(FaultsOf(kCall, "()", R"((); resizes("out", f32[3]))"),
            "shape: the sides leave other sizes or strides in out");
}

TEST(Fault, ASizeIsFixedOnlyIfTheKernelTookTwo) {
  constexpr char kFixes[] = R"(f32[3]; fixes("x", 0, "the fake"))";
  EXPECT_EQ(FaultsOf("(f32[3], None) with symbolic", kFixes, "f32[3]"), "");
  EXPECT_EQ(FaultsOf("(f32[3], None) with symbolic=[f32[2], None]", kFixes, "rejected"), "");
  EXPECT_EQ(FaultsOf("(f32[3], None) with symbolic=[f32[2], None]", kFixes, "f32[3]"),
            "specializes: the fake fixes a size of x");
}

TEST(Fault, OneCaseThatFollowsDataRefutesImprecision) {
  EXPECT_EQ(FaultsOf("(f32[3], None) with data", "f32[u0,2,?]", "f32[1,2,3]; follows_data(0, 0)"),
            "imprecise: no data changes size 0 of output 0!; "
            "imprecise: no data changes size 2 of output 0?");
}

std::string BrokenBy(absl::string_view predicted, absl::string_view real) {
  return Solve(ParseOutcome(predicted).value(), ParseOutcome(real).value()).broken;
}

TEST(Promise, IsSolvedAsTheCompilerBindsIt) {
  EXPECT_EQ(BrokenBy("f32[2*u0], f32[u0+1], u0", "f32[6], f32[4], 3"), "");
  EXPECT_EQ(BrokenBy("f32[(u0-4)//2,max(1,u0%2)], f32[u0]", "f32[1,1], f32[7]"), "");
  EXPECT_EQ(BrokenBy("f32[2*u0]", "f32[7]"), "output 0 has a size of 7, but 2*u0 is 6");
  EXPECT_EQ(BrokenBy("f32[u0], f32[u0]", "f32[2], f32[3]"),
            "output 1 has a size of 3, but u0 is 2");
  EXPECT_EQ(BrokenBy(R"(f32[u0]; range("u0", 0, 4))", "f32[5]"),
            "u0 is 5, but was promised to be at most 4");
  EXPECT_THAT(BrokenBy(R"(f32[u0+1]; range("u0", 0, None))", "f32[5]"),
              testing::HasSubstr("cannot learn its value"));
}

TEST(Notation, SpellsChecksValuesAndRemarks) {
  for (
      const char* line :
      {R"(lib::f(f32[2]@cuda:1~[0.5,nan]&1:grad, 3) with symbolic=[f32[4], 2], backward="first" -> ())",
       "lib::f(f32[]@cpu:grad) with autocast=bf16 -> f32[u0,2]{1,max(1,u0)}, u1",
       R"(lib::f(i64[3]~[5,3,2]) -> f32[?]; resizes("out", f32[3]); shares(1, 0))"}) {
    const CaseLine parsed = ParseCaseLine(line).value();
    EXPECT_EQ(absl::StrCat(ToString(parsed.call), " -> ", ToString(*parsed.outcome)), line);
  }
  EXPECT_EQ(ToString(ParseCase("f(bool[2,2] ~ [[True, false], [0, 1]]) WITH Values").value()),
            "f(bool[2,2]~[1,0,0,1]) with values");
  for (const char* bad : {"f() with autocast", "f() with values, data", "f(1) with symbolic=[]",
                          "f() with symbolc", "f(f32[1]~[1j])", "f(f32[1]:gard)", "f(f32[u0])",
                          "f(1) with symbolic=[f32[99999,99999]]"}) {
    EXPECT_FALSE(ParseCase(bad).ok()) << bad;
  }
  for (const char* bad : {"f32[2]; wrights(0)", "f32[2]; writes(0)", "f32[2]; shares(1, 0, 0)"})
    EXPECT_FALSE(ParseOutcome(bad).ok()) << bad;
  EXPECT_FALSE(ParseOutcome("f32[" + std::string(40, '(') + "1" + std::string(40, ')') + "]").ok());
}

}  // namespace
}  // namespace metagate
