#include "metagate/report/formats.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/report/results.h"

// tests/python/test_reports.py reads these formats back with parsers and a browser.
namespace metagate {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::StartsWith;

Result ManyCauses(int count, size_t note_bytes) {
  std::vector<Finding> findings;
  for (int i = 0; i < count; ++i) {
    findings.push_back(DtypeFinding("add"));
    findings.back().cause = absl::StrCat(i);
    findings.back().note = std::string(note_bytes, '&');
  }
  return RunOf({"add"}, findings);
}

TEST(Reports, MarkupInAnyFieldStaysText) {
  const Result result = ResultFullOf("\"'></pre><script>alert(1)</script>\x01");
  for (const auto render : {HtmlReport, MarkdownReport, JunitReport}) {
    EXPECT_THAT(render(result), AllOf(HasSubstr("&lt;script&gt;alert(1)"),
                                      Not(HasSubstr("<script>")), Not(HasSubstr("\x01"))));
  }
  EXPECT_THAT(MarkdownReport(RunOf({"a|*b*[c](d)"})), HasSubstr(R"(| a\|\*b\*\[c\](d) |)"));
  EXPECT_THAT(HtmlReport(ResultFullOf("javascript:")), Not(HasSubstr("href=")));
  EXPECT_THAT(HtmlReport(ResultFullOf("https://")), HasSubstr("href=\"https://link\""));
}

TEST(CsvReport, AFormulaStaysText) {
  Result result = RunOf({"=1+1", "@a", " -b", "\t+c", "x,\"y\""});
  result.metrics = {{"n", "=N()"}};
  result.ops[0].metrics = {-0.5};
  EXPECT_EQ(CsvReport(result),
            "op,'=N(),cases,compared,both refused,skipped,red findings\r\n"
            "'=1+1,-0.5,100,100,10,0,0\r\n'@a,,100,100,10,0,0\r\n' -b,,100,100,10,0,0\r\n"
            "' +c,,100,100,10,0,0\r\n\"x,\"\"y\"\"\",,100,100,10,0,0\r\n");
}

TEST(JunitReport, HasAFailureOrAnErrorUnlessGreen) {
  EXPECT_THAT(JunitReport(RunOf({"add"}, {DtypeFinding("add", FindingStatus::kXfail)})),
              AllOf(HasSubstr(R"(failures="0" errors="0")"), HasSubstr(R"(skipped="2")")));
  EXPECT_THAT(JunitReport(RunOf({})), HasSubstr(R"(failures="0" errors="1")"));
  for (const auto status : {FindingStatus::kFail, FindingStatus::kXpass, FindingStatus::kStale}) {
    EXPECT_THAT(JunitReport(RunOf({"add"}, {DtypeFinding("not selected", status)})),
                HasSubstr(R"(failures="1" errors="0")"));
  }
}

TEST(MarkdownReport, FitsAJobSummary) {
  const std::string text = MarkdownReport(ManyCauses(300, 900));
  EXPECT_LT(text.size(), 1 << 20);
  EXPECT_THAT(text, AllOf(HasSubstr("RED"), HasSubstr("Left out for size")));
}

TEST(GithubAnnotations, PointAtTheEntryAndEscapeTheText) {
  Finding finding = DtypeFinding("lib::a,b", FindingStatus::kXpass);
  finding.location = "/checkout/ci/known.toml:14";
  finding.reason = "100%";
  EXPECT_THAT(GithubAnnotations(RunOf({"add"}, {finding}), "/checkout"),
              AllOf(StartsWith("::error file=ci/known.toml,line=14,"
                               "title=metagate XPASS lib%3A%3Aa%2Cb dtype::XPASS lib::a,b"),
                    HasSubstr("100%25%0A")));
  EXPECT_THAT(GithubAnnotations(RunOf({})), StartsWith("::error title=metagate::could not check"));
  EXPECT_EQ(GithubAnnotations(RunOf({"add"}, {DtypeFinding("add", FindingStatus::kXfail)})), "");

  const std::vector<std::string> lines =
      absl::StrSplit(GithubAnnotations(ManyCauses(25, 1)), '\n', absl::SkipEmpty());
  ASSERT_THAT(lines, AllOf(SizeIs(10), Each(StartsWith("::error "))));
  EXPECT_THAT(lines.back(), HasSubstr("16 more"));
}

TEST(HtmlReport, DrawsBothLayoutsOfAStrideFinding) {
  Finding finding = DtypeFinding("add");
  finding.kind = Kind::kStrides;
  finding.real_outcome = "f32[7], f32[2,3]{1,2}";
  finding.predicted = "f32[7], f32[2,3]";
  const std::string page = HtmlReport(RunOf({"add"}, {finding}));
  std::string places;
  for (size_t at = 0; (at = page.find("</text>", at + 1)) != std::string::npos;)
    places += page[at - 1];
  EXPECT_EQ(places, "024135012345");

  for (const char* outcome : {"f32[?,2]{1,?}", "f32[0,2]{1,1}", "f32[1,1]{7,7}", "nonsense"}) {
    finding.real_outcome = outcome;
    finding.predicted = finding.real_outcome.substr(0, finding.real_outcome.find('{'));
    EXPECT_THAT(HtmlReport(RunOf({"add"}, {finding})), Not(HasSubstr("class=\"moved\"")));
  }
}

TEST(HtmlReport, AnUnusualDtypeGetsARowOnlyIfItDiffers) {
  Result result = RunOf({"add"});
  result.ops[0].grid = {{OtherDtype("bits8"), Dtype::kF32, 5, 0, 0, 2},
                        {Dtype::kF32, OtherDtype("uint16"), 3, 0, 1}};
  EXPECT_THAT(HtmlReport(result), AllOf(HasSubstr("<tr><th>uint16"), Not(HasSubstr("bits8")),
                                        HasSubstr("other dtypes: 5 cases, 2 warn")));
}

TEST(Trace, StartsAtZeroAndRanksOpsByTheirTotal) {
  const std::vector<Profiler::Span> spans = {{"torch:cpu", "side", 0, 0, 5'000, 6'500},
                                             {"add", "op", 0, 0, 5'000, 1'005'000},
                                             {"mul", "op", 1, 0, 5'000, 2'005'000},
                                             {"add", "op", 0, 0, 2'000'000, 7'000'000},
                                             {"a\"b", "worker", 1, 77, 6'001, 6'003}};
  const std::string trace = TraceJson(spans);
  EXPECT_THAT(trace, HasSubstr(R"("name": "a\"b", "pid": 77, "tid": 3, "cat": "worker", )"
                               R"("ts": 1.001, "dur": 0.002})"));
  EXPECT_LT(trace.find("\"add\""), trace.find("\"torch:cpu\""));
  EXPECT_EQ(SlowestOps(spans),
            "slowest ops\n       6.0 ms  75.0%  add\n       2.0 ms  25.0%  mul\n");
}

}  // namespace
}  // namespace metagate
