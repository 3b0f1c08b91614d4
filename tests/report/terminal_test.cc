#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "metagate/report/escape.h"
#include "metagate/report/formats.h"
#include "tests/report/results.h"

namespace metagate {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

std::string TextOf(std::vector<Finding> findings, TerminalStyle style = {}) {
  return TerminalReport(RunOf({"add"}, std::move(findings)), style);
}

TEST(TerminalReport, AFindingIsFourLinesAboveTheSummary) {
  EXPECT_EQ(TerminalReport(RunOf({"ldexp"}, {DtypeFinding("ldexp")})),
            R"(FAIL ldexp  dtype  torch:meta ≠ torch:cpu  24 cases
     when    rhs is 0-dim
     e.g.    ldexp(u8[], f16[])    real f16[]    predicted f32[]
     rerun   metagate explain torch 'ldexp(u8[], f16[])'

ran       torch:meta, torch:cpu (2.14.1)
not run   torch:cuda: no CUDA device
selected  1 op; suite default; seed 0
cases     100 of 100 compared, 10 of those refused by every side
findings  1 failure
RED       1 finding in 1 op needs attention (0.0 s)
)");
}

TEST(TerminalReport, OneCauseIsOneBlockThatNamesEveryOp) {
  std::vector<Finding> findings;
  for (int i = 10; i < 70; ++i) findings.push_back(DtypeFinding(absl::StrCat("op", i)));
  const std::string text = TextOf(findings);
  EXPECT_THAT(text, HasSubstr("FAIL 60 ops  dtype  torch:meta ≠ torch:cpu  1,440 cases\n"));
  EXPECT_EQ(text.find("FAIL"), text.rfind("FAIL"));
  for (const Finding& finding : findings) EXPECT_THAT(text, HasSubstr(finding.op));
}

TEST(TerminalReport, FoldingClaimsOnlyWhatHoldsForAll) {
  Finding on_fake = DtypeFinding("add");
  on_fake.meta = "torch:fake";
  EXPECT_THAT(TextOf({DtypeFinding("add"), on_fake}),
              HasSubstr("FAIL add  dtype  torch:meta, torch:fake ≠ torch:cpu  24 cases each\n"));
  EXPECT_THAT(
      TextOf({DtypeFinding("add"), on_fake, DtypeFinding("mul")}),
      AllOf(HasSubstr("24 to 48 cases each"), HasSubstr("mul (24): torch:meta ≠ torch:cpu")));

  Finding other = DtypeFinding("mul");
  other.when = "lhs is bool";
  EXPECT_THAT(TextOf({DtypeFinding("add"), other}),
              HasSubstr("when    add: rhs is 0-dim\n             mul: lhs is bool\n"));
  other.cause = "another";
  EXPECT_THAT(TextOf({DtypeFinding("add"), other}), HasSubstr("FAIL mul  dtype"));
}

TEST(TerminalReport, ALooseConditionSaysHowLoose) {
  Finding finding = DtypeFinding("add");
  finding.cases = 96;
  finding.passing_inside = 314;
  EXPECT_THAT(TextOf({finding}), HasSubstr("when    96 of the 410 cases where rhs is 0-dim\n"));
  finding.when = "";
  EXPECT_THAT(TextOf({finding}), Not(HasSubstr("every case")));
}

TEST(TerminalReport, ExpectationsAreCountedAndRottenOnesSayWhatToDo) {
  const auto entry = [](FindingStatus status) {
    Finding finding = DtypeFinding("add", status);
    finding.location = "known.toml:14";
    finding.reason = "upstream";
    return finding;
  };
  EXPECT_THAT(TextOf({entry(FindingStatus::kXfail)}),
              AllOf(HasSubstr("1 expected failure"), HasSubstr("GREEN"), Not(HasSubstr("XFAIL"))));
  EXPECT_THAT(TextOf({entry(FindingStatus::kXfail)}, {.verbose = true}), HasSubstr("XFAIL add"));
  EXPECT_THAT(TextOf({entry(FindingStatus::kSkip)}), HasSubstr("findings  1 skip"));
  for (const FindingStatus status : {FindingStatus::kXpass, FindingStatus::kStale}) {
    EXPECT_THAT(TextOf({entry(status)}), AllOf(HasSubstr("entry   known.toml:14  upstream"),
                                               HasSubstr("--update"), HasSubstr("RED")));
  }
}

TEST(TerminalReport, FailuresComeFirst) {
  const std::string text = TextOf({DtypeFinding("a"), DtypeFinding("b", FindingStatus::kWarn)});
  EXPECT_THAT(text, ::testing::ContainsRegex("^FAIL a.*\nWARN dtype  b\n"));
}

TEST(TerminalReport, SaysWhatWasNotChecked) {
  Result result = RunOf({"add", "nonzero"});
  result.counts.compared = 100;
  result.ops[1].counts.compared = 0;
  result.ops[0].reach = Reach{260, 212, {"x 0-dim"}};
  result.sides[1] = {.name = "recorded:gpu.txt",
                     .status = SideResult::kRecorded,
                     .origin = "torch:cuda",
                     .unrecorded = 12};
  result.sources = {{"add", {"add"}}, {"nonzero", {"nonzero"}}, {"item", {}, "no tensor result"}};
  result.incomplete = {"shard 2/4 is missing"};
  const std::string text = TerminalReport(result, {.verbose = true});
  for (const char* line :
       {"100 not compared", "none compared for nonzero",
        "add: 212 of 260 variations valid; never valid: x 0-dim",
        "recorded  recorded:gpu.txt: from torch:cuda, lacks 12 cases",
        "1 of 3 (33.3%) have a compared case", "item: no tensor result", "nonzero: no case was",
        "UNCHECKED could not check: shard 2/4 is missing"}) {
    EXPECT_THAT(text, HasSubstr(line));
  }
}

TEST(TerminalReport, AnInputMetricIsShownOnceBesideTheOp) {
  Result result = RunOf({"add"});
  result.sides[1].label = "eager";
  result.metrics = {{"time", "ms", "torch:meta"}, {"time", "ms", "torch:cpu"}, {"elements"}};
  result.ops[0].metrics = {0.25, 12, 4200};
  EXPECT_THAT(TerminalReport(result),
              HasSubstr("op   elements  cases  compared  both refused  skipped  red findings  ms "
                        "(torch:meta)  ms (eager)\n"
                        "add     4,200    100       100            10        0             0       "
                        "      0.25          12\n"));
}

TEST(TerminalReport, UsersTextCannotActOnTheTerminal) {
  EXPECT_THAT(TerminalReport(ResultFullOf("\x1b[2J\r\xff"), {.verbose = true}),
              AllOf(Not(HasSubstr("\x1b")), Not(HasSubstr("\r")), Not(HasSubstr("\xff"))));
  EXPECT_THAT(TextOf({DtypeFinding("add")}, {.color = true}), HasSubstr("\x1b[1;31mFAIL\x1b[0m"));
  Finding finding = DtypeFinding("add");
  finding.predicted = "rejected: " + std::string(100'000, 'x');
  EXPECT_LT(TextOf({finding}).size(), 1000);
}

TEST(Printable, SpellsOutWhatIsNotText) {
  EXPECT_EQ(report::Printable("é≠😀"), "é≠😀");
  EXPECT_EQ(report::Printable(absl::string_view("a\0\n\x7f", 4)), R"(a\x00\n\x7f)");
  EXPECT_EQ(report::Printable("\xc2\x9b\xef\xbf\xbf"), R"(\u009b\uffff)");
  EXPECT_EQ(report::Printable("\xc0\xaf\xed\xa0\x80\xe2\x89"), R"(\xc0\xaf\xed\xa0\x80\xe2\x89)");
  EXPECT_EQ(report::Shortened("ééé", 3), "ééé");
  EXPECT_EQ(report::Shortened("éééé", 3), "éé…");
}

}  // namespace
}  // namespace metagate
