#include "metagate/samples/suites.h"

#include <map>
#include <set>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "metagate/core/notation.h"
#include "metagate/samples/arrangement.h"

namespace metagate {
namespace {

using CasesByPart = std::map<std::string, std::set<std::string>>;

CasesByPart SuiteCases(const Ufunc& ufunc, const std::string& suite,
                       const SuiteOptions& options = {}) {
  const auto no_probe = [](absl::Span<const Case>) {
    return absl::InternalError("a suite needs no probe");
  };
  const std::vector<Part> parts =
      SuiteSampler({suite}, options).value()({Symbol("f"), ufunc}, no_probe).value();
  CasesByPart cases;
  for (const Part& part : parts) {
    EXPECT_TRUE(part.emit([&](const Case& call, absl::Span<const Symbol>) {
                      cases[part.name].insert(ToString(call));
                    })
                    .ok());
  }
  return cases;
}

TEST(Suites, DtypeSuitesHaveEveryCombination) {
  const Ufunc ufunc{.inplace = true, .out = true};
  EXPECT_EQ(SuiteCases(ufunc, "mixed-dtype")["mixed-dtype"].size(), 26 * 26 + 26 * 4 * 2);
  EXPECT_EQ(SuiteCases({.rounding_modes = true}, "mixed-dtype")["mixed-dtype"].size(), 3 * 884);
  EXPECT_EQ(SuiteCases(ufunc, "inplace")["inplace"].size(), 26 * 30);
  CasesByPart out = SuiteCases(ufunc, "out");
  out["out"].merge(out["out-wide"]);
  for (const Dtype a : kStandardDtypes) {
    for (const Dtype b : kStandardDtypes) {
      for (const Dtype c : kStandardDtypes) {
        const Case call{Symbol("f"),
                        {{{}, MakeTensor(a, {5})},
                         {{}, MakeTensor(b, {5})},
                         {Symbol("out"), MakeTensor(c, {5})}}};
        ASSERT_TRUE(out["out"].contains(ToString(call))) << ToString(call);
      }
    }
  }
}

TEST(Suites, AFormThatTheOpLacksHasNoCases) {
  for (const auto& [part, cases] : SuiteCases({}, "all")) {
    for (const std::string& call : cases)
      ASSERT_THAT(call, testing::Not(testing::ContainsRegex("f_|="))) << part;
  }
}

// A repeated case counts for the first part that has it, so a part's pins would depend on the
// selection.
TEST(Suites, NoTwoFixedPartsShareACase) {
  for (const bool integral : {false, true}) {
    CasesByPart parts =
        SuiteCases({.inplace = true, .out = true, .alpha = true, .integral = integral}, "all");
    parts.erase("random");
    std::map<std::string, std::string> owners;
    for (const auto& [part, cases] : parts) {
      for (const std::string& call : cases) {
        EXPECT_TRUE(owners.emplace(call, part).second)
            << call << " is in " << owners[call] << " and " << part;
      }
    }
  }
}

TEST(Suites, OnlyTheRandomSuiteDependsOnTheSeed) {
  EXPECT_EQ(SuiteCases({}, "default", {.seed = 1}), SuiteCases({}, "default", {.seed = 2}));
  EXPECT_EQ(SuiteCases({}, "random", {.seed = 1}), SuiteCases({}, "random", {.seed = 1}));
  EXPECT_NE(SuiteCases({}, "random", {.seed = 1}), SuiteCases({}, "random", {.seed = 2}));
}

TEST(Suites, LayoutsSpanTheRanksAndDevices) {
  CasesByPart parts = SuiteCases({}, "layout");
  std::set<int> ranks;
  for (const std::string& call : parts["layout"]) {
    ForEachTensor(ParseCase(call).value(),
                  [&](const Tensor& tensor) { ranks.insert(tensor.rank()); });
  }
  EXPECT_THAT(ranks, testing::ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_TRUE(parts["devices"].contains("f(f16[5], f32[]@cpu)"));
  EXPECT_FALSE(SuiteCases({}, "layout", {.mixed_devices = false}).contains("devices"));
}

TEST(Arrangement, IsReadBackFromATensor) {
  for (const char* text :
       {"f32[2,3]", "f32[2,3]{1,2}+4", "f32[2,3]{6,2}", "f32[2,3,4]{1,0,4}", "f32[2,1,3]{3,1,1}"}) {
    const Tensor tensor = *ParseValue(text).value().As<Tensor>();
    EXPECT_EQ(ToString(Arrange(tensor.dtype, tensor.sizes, ArrangementOf(tensor))), text);
  }
}

}  // namespace
}  // namespace metagate
