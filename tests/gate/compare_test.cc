#include "metagate/result/compare.h"

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "metagate/core/notation.h"
#include "metagate/gate/run/promotion_oracle.h"
#include "metagate/samples/reduce.h"

namespace metagate {
namespace {

std::string Differences(const char* predicted, const char* real, bool exact = false) {
  const KindSet kinds = Compare(ParseOutcome(predicted).value(), ParseOutcome(real).value(), exact);
  std::string names;
  for (int kind = 0; kind < kKindCount; ++kind) {
    if ((kinds >> kind & 1) != 0)
      absl::StrAppend(&names, names.empty() ? "" : " ", Name(static_cast<Kind>(kind)));
  }
  return names;
}

TEST(Compare, NamesEveryWayInWhichOutputsDiffer) {
  EXPECT_EQ(Differences("f32[2,3], None, 7", "f32[2,3], None, 7"), "");
  EXPECT_EQ(Differences("f16[2,3]{1,2}+1@meta", "f32[2,3]"), "dtype strides offset device");
  EXPECT_EQ(Differences("f32[3,2]", "f32[2,3]"), "shape");
  EXPECT_EQ(Differences("f32[2]", "f32[2,1]"), "shape");
  EXPECT_EQ(Differences("f32[2]", "f32[2]+4 aliases=0"), "alias");
  EXPECT_EQ(Differences("f32[2]", "f32[2], f32[1]"), "count");
  EXPECT_EQ(Differences("f32[2], None", "f32[2], f32[1]"), "count");
  EXPECT_EQ(Differences("3", "4"), "shape");
  EXPECT_EQ(Differences("3", "3.0"), "dtype");
}

TEST(Compare, StridesThatAddressNothingCountOnlyWhenExact) {
  EXPECT_EQ(Differences("f32[2,1]{1,7}", "f32[2,1]"), "");
  EXPECT_EQ(Differences("f32[2,0]{5,1}", "f32[2,0]"), "");
  EXPECT_EQ(Differences("f32[2,1]{1,7}", "f32[2,1]", /*exact=*/true), "strides");
  EXPECT_EQ(Differences("f32[2,0]{5,1}", "f32[2,0]", /*exact=*/true), "strides");
}

TEST(Compare, AnUnknownSizeMatchesAnyAndTheRestIsCompared) {
  EXPECT_EQ(Differences("i64[?,2]{1,?}, ?", "i64[5,2]{1,5}, 9"), "");
  EXPECT_EQ(Differences("i64[?,2]", "i64[5,3]"), "shape");
  EXPECT_EQ(Differences("i32[?,2]", "i64[5,2]{1,5}"), "dtype strides");
}

TEST(Compare, AnUnknownRankOrDtypeMatchesAny) {
  EXPECT_EQ(Differences("f32[*], ?[2], ?[*]", "f32[2,3], i64[2], seq<f32[1]>"), "");
  EXPECT_EQ(Differences("f16[*]", "f32[2,3]"), "dtype");
  EXPECT_EQ(Differences("?[3]", "f32[2]"), "shape");
}

TEST(Compare, ASequenceMustBeRightForEachElement) {
  EXPECT_EQ(Differences("seq<f32[?,2]>", "seq<f32[?,2]>"), "");
  EXPECT_EQ(Differences("seq<f32[1,2]>", "seq<f32[?,2]>"), "shape");
  EXPECT_EQ(Differences("f32[2]", "seq<f32[2]>"), "dtype");
}

TEST(Compare, ANegativeSizeIsAlwaysWrong) {
  EXPECT_EQ(Differences("f32[-1]", "f32[4]"), "shape");
  EXPECT_EQ(Differences("f32[-1]", "f32[*]"), "shape");
  EXPECT_EQ(Differences("f32[-2]", "no-kernel"), "accepts");
  EXPECT_EQ(Differences("f32[-2]", "crashed"), "accepts crash");
}

TEST(Compare, RefusalsAndDeaths) {
  EXPECT_EQ(Differences("rejected", "f32[]"), "rejects");
  EXPECT_EQ(Differences("f32[]", "rejected"), "accepts");
  EXPECT_EQ(Differences("f32[]", "no-kernel"), "no-kernel");
  EXPECT_EQ(Differences("rejected", "no-kernel"), "");
  EXPECT_EQ(Differences("not-applicable", "f32[]"), "");
  EXPECT_EQ(Differences("rejected", "timed-out"), "crash");
  EXPECT_EQ(Differences("crashed", "crashed"), "crash");
  EXPECT_EQ(Differences("missing", "f32[]"), "missing");
  EXPECT_EQ(Differences("rejected", "missing"), "missing");
  EXPECT_EQ(Differences("missing", "rejected"), "");
}

bool Breaks(Promotion promotion, const char* line) {
  const CaseLine parsed = ParseCaseLine(line).value();
  return BreaksPromotion({.ufunc = Ufunc{.promotion = promotion, .rounding_modes = true}},
                         parsed.call, *parsed.outcome);
}

TEST(PromotionOracle, CommonDtypes) {
  for (const char* line : {
           "f(u8[1], i8[1]) -> i16[1]",
           "f(f16[1], bf16[1]) -> f32[1]",
           "f(i64[1], f16[1]) -> f16[1]",
           "f(bf16[1], c32[1]) -> c64[1]",
           "f(f64[1], c32[1]) -> c128[1]",
           "f(f16[1], f64[]) -> f16[1]",
           "f(i64[1], f16[]) -> f16[1]",
           "f(f16[1], c128[]) -> c32[1]",
           "f(i8[1], c128[]) -> c128[1]",
           "f(bool[1], 2) -> i64[1]",
           "f(u8[], 2) -> u8[]",
           "f(2.5, i8[]) -> f32[]",
           "f(f64[], 2+1j) -> c128[]",
           "f_(f16[1], f64[1]) -> f16[1]",
           "f(i8[], i8[], out=c64[]) -> c64[]",
       }) {
    EXPECT_FALSE(Breaks(Promotion::kDefault, line)) << line;
    EXPECT_TRUE(
        Breaks(Promotion::kDefault,
               std::string(line).replace(std::string(line).find("-> ") + 3, 99, "bool[]").c_str()))
        << line;
  }
}

TEST(PromotionOracle, KindsAndTargets) {
  EXPECT_TRUE(Breaks(Promotion::kIntToFloat, "f(i8[], i8[]) -> i8[]"));
  EXPECT_FALSE(Breaks(Promotion::kIntToFloat, "f(i8[], i8[], rounding_mode='floor') -> i8[]"));
  EXPECT_TRUE(Breaks(Promotion::kAlwaysBool, "f(i8[], i8[]) -> i8[]"));
  EXPECT_FALSE(Breaks(Promotion::kToComplex, "f(f16[], f16[]) -> c32[]"));
  EXPECT_TRUE(Breaks(Promotion::kToDouble, "f(c64[], i8[]) -> f64[]"));
  EXPECT_TRUE(Breaks(Promotion::kDefault, "f_(i32[], f32[]) -> i32[]"));
  EXPECT_TRUE(Breaks(Promotion::kDefault, "f(c64[], c64[], out=f64[]) -> f64[]"));
  EXPECT_FALSE(Breaks(Promotion::kUndeclared, "f(i8[], i8[]) -> f64[]"));
}

TEST(Shrink, AnIncidentalDtypeBecomesAPlainOne) {
  EXPECT_EQ(ToString(SimplerCases({}, ParseCase("m::f(uint16[], c128[])").value()).at(0)),
            "m::f(f32[], f32[])");
}

TEST(Shrink, StepsKeepLayoutsAndCoupledSizes) {
  const Case call = ParseCase("m::f(f32[8,6]{1,8}+4, f32[6,5], [1, 2])").value();
  std::vector<std::string> steps;
  for (const Case& step : SimplerCases({}, call)) {
    EXPECT_LT(ComplexityOf({}, step), ComplexityOf({}, call));
    steps.push_back(ToString(step));
  }
  EXPECT_THAT(steps, testing::IsSupersetOf({"m::f(f32[8,2]{1,8}+4, f32[2,5], [1, 2])",
                                            "m::f(f32[2,6]{1,2}+4, f32[6,5], [1, 2])",
                                            "m::f(f32[8,6]+4, f32[6,5], [1, 2])",
                                            "m::f(f32[8,6]{1,8}+4, f32[6,5], [1])"}));
}

}  // namespace
}  // namespace metagate
