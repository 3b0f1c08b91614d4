#ifndef METAGATE_REPORT_FORMATS_H_
#define METAGATE_REPORT_FORMATS_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "metagate/core/profiler.h"
#include "metagate/result/result.h"

// The reports for people and CI servers, each in the file of its name.
namespace metagate {

struct TerminalStyle {
  bool color = false;
  bool verbose = false;  // Also lists expected failures, and shortens no list.
};

// The report for a person. What is red comes last, then the summary and the verdict.
std::string TerminalReport(const Result& result, TerminalStyle style = {});

// GitHub Actions' workflow commands for what is red or warns, one a line. Files are named relative
// to `workspace`, the root of the checkout, unless that is empty.
std::string GithubAnnotations(const Result& result, absl::string_view workspace = "");

// JUnit XML with a test for each op and each side, a skipped test for each expected failure and
// skip, and one test that is an error if the run could not check.
std::string JunitReport(const Result& result);

// A job summary. It stays under the 1 MiB that GitHub accepts, and says what it left out.
std::string MarkdownReport(const Result& result);

// One page that loads nothing. Its script only filters and copies: it can be read without it.
std::string HtmlReport(const Result& result);

// The spans in Chrome's trace event format, which Perfetto opens: a process for the engine and for
// each worker, and a thread for each job.
std::string TraceJson(absl::Span<const Profiler::Span> spans);

// The ops whose "op" spans add up to the most time, as lines for the terminal.
std::string SlowestOps(absl::Span<const Profiler::Span> spans, int count = 10);

// A row for each op: its name, the metrics of the input alone, its counts, then each side's
// metrics.
struct OpTable {
  struct Row {
    std::string op;
    std::vector<double> values;  // NaN where there is none.
  };

  std::vector<std::string> columns;  // Of the values.
  std::vector<Row> rows;
};

OpTable MakeOpTable(const Result& result);

// A value of the table for a person: "42,432", "0.0125", or "-" for none.
std::string DisplayNumber(double value);

// The table as RFC 4180 has it. Text that a spreadsheet would take for a formula gets a leading '.
std::string CsvReport(const Result& result);

}  // namespace metagate

#endif  // METAGATE_REPORT_FORMATS_H_
