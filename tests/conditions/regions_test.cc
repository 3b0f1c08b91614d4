#include "metagate/conditions/learn/regions.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/notation.h"

namespace metagate {
namespace {

using testing::ElementsAre;

class CausesTest : public testing::Test {
 protected:
  void AddCase(const std::string& text) {
    cases_.push_back(ParseCase(text).value());
    finder_.Add(cases_.back());
  }

  void AddPairs(const std::vector<std::string>& operands) {
    for (const std::string& lhs : operands) {
      for (const std::string& rhs : operands) AddCase(absl::StrCat("f(", lhs, ", ", rhs, ")"));
    }
  }

  void AddDtypePairs() {
    std::vector<std::string> operands = {"True", "2", "2.5", "2+1j"};
    for (const Dtype dtype : kStandardDtypes) {
      for (const char* shape : {"[5]", "[]"}) operands.push_back(absl::StrCat(Name(dtype), shape));
    }
    AddPairs(operands);
  }

  CaseSet CasesWhere(const std::string& text) const {
    const Condition when = Condition::Parse(text).value();
    CaseSet inside;
    for (size_t i = 0; i < cases_.size(); ++i) {
      if (when.Holds(op_, cases_[i])) inside.Insert(i);
    }
    return inside;
  }

  // The causes' words, once what Find promises of them has been checked on their printed form.
  std::vector<std::string> Learn(absl::FunctionRef<bool(const Case&)> fails,
                                 const std::string& invalid = "") {
    CaseSet failing;
    CaseSet passing;
    const CaseSet refused = invalid.empty() ? CaseSet() : CasesWhere(invalid);
    for (size_t i = 0; i < cases_.size(); ++i) (fails(cases_[i]) ? failing : passing).Insert(i);
    std::vector<std::string> texts;
    for (const Region& cause : finder_.Find(failing, passing, refused)) {
      const std::string text = cause.when.ToString();
      const CaseSet inside = CasesWhere(text);
      EXPECT_FALSE(cause.cases.empty()) << text;
      EXPECT_TRUE((cause.cases - (inside & failing)).empty()) << text;
      EXPECT_EQ(cause.passing_inside, inside.CountCommon(passing)) << text;
      failing -= cause.cases;
      texts.push_back(text + (cause.passing_inside > 0 ? " (some)" : ""));
    }
    EXPECT_TRUE(failing.empty());
    return texts;
  }

  std::vector<std::string> Relearn(const std::string& text, const std::string& invalid = "") {
    const Condition when = Condition::Parse(text).value();
    return Learn([&](const Case& call) { return when.Holds(op_, call); }, invalid);
  }

  const Op op_ = {.name = Symbol("f"), .ufunc = Ufunc()};
  RegionFinder finder_{op_};
  std::vector<Case> cases_;
};

TEST_F(CausesTest, GivesOneFaultItsPlainestWords) {
  AddDtypePairs();
  for (const char* text : {
           "lhs is bool or an integer, rhs is a 0-dim f16 or bf16",
           "lhs is a ranked i16, rhs is a 0-dim c64",
           "lhs is bool, rhs is a Python bool",
           "lhs is u8 or f16 or complex",
           "an operand is bf16, an operand is f16",
           "the common dtype is complex",
           "the operands promote by priority",
           "lhs is a 0-dim i8, rhs is f64; or lhs is f64, rhs is a 0-dim i8",
           "",
       }) {
    EXPECT_THAT(Relearn(text), ElementsAre(text));
  }
}

TEST_F(CausesTest, PartsUnrelatedFaultsWithTheLargestFirst) {
  AddDtypePairs();
  EXPECT_THAT(Relearn("lhs is u8, rhs is a 0-dim i8; or rhs is complex"),
              ElementsAre("rhs is complex", "lhs is u8, rhs is a 0-dim i8"));
}

TEST_F(CausesTest, CasesThatBothSidesRefuseNarrowACauseUnlessTheyAreAFew) {
  AddDtypePairs();
  EXPECT_THAT(Relearn("lhs is u8, rhs is ranked", "lhs is u8"),
              ElementsAre("lhs is u8, rhs is ranked"));
  EXPECT_THAT(Relearn("lhs is a 0-dim u8, rhs is not a Python int", "lhs is a 0-dim u8"),
              ElementsAre("lhs is a 0-dim u8 (some)"));
}

TEST_F(CausesTest, BoundsWhatNothingShortSeparates) {
  AddDtypePairs();
  AddPairs({"f32[2,3]", "f32[2,3]{1,2}", "f32[2,3]{0,1}", "f32[2,3]{6,2}", "f32[3]", "f32[3]{2}",
            "f32[2,1]{2,1}", "f32[2,3]{1,4}", "f32[2,3]{1,0}", "f32[2,3]{8,2}", "f32[1,3]{7,1}"});
  const Condition strided = Condition::Parse("an operand is not row-major").value();
  EXPECT_THAT(Learn([&](const Case& call) {
                return strided.Holds(op_, call) && Fingerprint(call) % 2 == 0;
              }),
              ElementsAre("an operand has non-default strides (some)"));
}

TEST_F(CausesTest, KeepsItsPromisesForAnyFailures) {
  AddPairs({"f32[2,3]", "f16[2,3]{1,2}", "i8[3]{0}+1", "bool[]", "c64[0,3]", "2", "2.5", "posit[3]",
            "[1, -2]", "[f32[2], None]", "None", "'a'", "bf16", "nan", "channels_last"});
  std::mt19937 random(1);
  for (int round = 0; round < 30; ++round) {
    const uint32_t odds = 2 + round * 4;
    EXPECT_LE(Learn([&](const Case&) { return random() % odds == 0; }).size(), 6);
  }
}

}  // namespace
}  // namespace metagate
