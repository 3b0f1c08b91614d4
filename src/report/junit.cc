#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "metagate/core/text.h"
#include "metagate/report/block.h"
#include "metagate/report/escape.h"
#include "metagate/report/formats.h"
#include "metagate/report/summary.h"

namespace metagate {
namespace {

struct JunitTest {
  std::string group;  // The last part of its class name.
  std::string name;
  std::string element;  // "failure", "error" or "skipped"; empty if it passed.
  std::string type;
  std::string message;
  std::string body;  // GitLab shows this alone, so it repeats the message.
  std::string output;
};

JunitTest GateTest(const Result& result) {
  JunitTest test = {.group = "run", .name = "could check"};
  // Servers join the reports of a matrix, and keep only the first test of a name.
  if (result.selection.shards > 1) absl::StrAppend(&test.name, " shard ", result.selection.shard);
  for (const auto& lines :
       {report::SideLines(result), report::CountLines(result), report::SourceLines(result)}) {
    for (const report::Line& line : lines) {
      report::AppendColumns(line.label, 10, line.text, /*wrap=*/true, test.output);
    }
  }
  if (VerdictOf(result) == Verdict::kUnchecked) {
    test.element = "error";
    test.type = "unchecked";
    test.message = test.body = report::VerdictText(result);
  }
  return test;
}

// The op's own test, then a skipped one for each of its expected failures and skips.
void AddOpTests(const std::string& op, const Counts* counts, const std::vector<Finding>& findings,
                std::vector<JunitTest>& tests) {
  JunitTest test = {.group = "ops", .name = op};
  std::vector<JunitTest> expected;
  for (const report::Block& block : report::FoldFindings(findings)) {
    const Finding& typical = *block.typical;
    const report::Heading heading = report::HeadingOf(block);
    const std::string text = report::BlockText(block, report::Detail::kFull);
    if (IsRed(typical.status)) {
      if (test.element.empty()) test.type = heading.kind;
      test.element = "failure";
      absl::StrAppend(&test.message, test.message.empty() ? "" : "; ", heading.status, " ",
                      report::Title(block));
      test.body += text;
    } else if (typical.status == FindingStatus::kWarn) {
      test.output += text;
    } else {
      expected.push_back(
          {.group = std::string(Name(typical.status)),
           .name = absl::StrCat(op, heading.kind.empty() ? "" : " ", heading.kind),
           .element = "skipped",
           .message = absl::StrCat(heading.status, " ", heading.cases, ": ", typical.reason),
           .body = text});
    }
  }
  if (counts != nullptr) {
    absl::StrAppend(&test.output, Counted(counts->compared, "case"), " compared\n");
    if (counts->compared == 0 && test.element.empty()) {
      test.element = "skipped";
      test.message = test.body = "no case was compared";
    }
  }
  tests.push_back(std::move(test));
  tests.insert(tests.end(), expected.begin(), expected.end());
}

std::vector<JunitTest> JunitTests(const Result& result) {
  std::vector<JunitTest> tests = {GateTest(result)};
  for (const SideResult& side : result.sides) {
    const std::string text = absl::StrCat(Name(side.status), ": ", report::SideDetails(side));
    if (side.status == SideResult::kNotRun) {
      tests.push_back({"sides", side.name, "skipped", "", text, text});
    } else {
      tests.push_back({.group = "sides", .name = side.name, .output = text});
    }
  }
  std::map<std::string, std::vector<Finding>> findings;
  for (const Finding& finding : result.findings) findings[finding.op].push_back(finding);
  for (const OpResult& op : result.ops) {
    AddOpTests(op.op, &op.counts, findings[op.op], tests);
    findings.erase(op.op);
  }
  for (const auto& [op, rest] : findings) AddOpTests(op, nullptr, rest, tests);
  return tests;
}

std::string XmlAttribute(absl::string_view name, absl::string_view value) {
  return absl::StrCat(" ", name, "=\"", report::Markup(report::Shortened(value, 1000)), "\"");
}

}  // namespace

std::string JunitReport(const Result& result) {
  const std::string& subject = result.selection.subject;
  const std::string suite = absl::StrCat("metagate", subject.empty() ? "" : ".", subject);
  const std::vector<JunitTest> tests = JunitTests(result);
  std::map<std::string, int> elements;
  std::map<std::string, int> uses_of_name;
  std::string cases;
  for (const JunitTest& test : tests) {
    ++elements[test.element];
    const int use = ++uses_of_name[absl::StrCat(test.group, ".", test.name)];
    absl::StrAppend(&cases, "    <testcase", XmlAttribute("classname", suite + "." + test.group),
                    XmlAttribute("name", use == 1 ? test.name : absl::StrCat(test.name, " ", use)),
                    " time=\"0\">\n");
    if (!test.element.empty()) {
      absl::StrAppend(&cases, "      <", test.element, XmlAttribute("message", test.message),
                      test.type.empty() ? "" : XmlAttribute("type", test.type), ">",
                      report::Markup(test.body), "</", test.element, ">\n");
    }
    if (!test.output.empty()) {
      absl::StrAppend(&cases, "      <system-out>", report::Markup(test.output), "</system-out>\n");
    }
    cases += "    </testcase>\n";
  }
  // Jenkins' schema allows no `skipped` on the outer element, and three decimals in a time.
  const std::string totals = absl::StrFormat(
      R"(%s tests="%d" failures="%d" errors="%d" time="%.3f")", XmlAttribute("name", suite),
      tests.size(), elements["failure"], elements["error"], result.seconds);
  return absl::StrCat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites", totals,
                      ">\n  <testsuite", totals, " skipped=\"", elements["skipped"], "\">\n", cases,
                      "  </testsuite>\n</testsuites>\n");
}

}  // namespace metagate
