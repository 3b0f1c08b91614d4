#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "metagate/core/text.h"
#include "metagate/report/escape.h"
#include "metagate/report/formats.h"

namespace metagate {
namespace {

std::string ColumnTitle(const MetricColumn& column, const Result& result) {
  std::string title = column.label.empty() ? column.name : column.label;
  if (column.side.empty()) return title;
  const auto side = std::ranges::find(result.sides, column.side, &SideResult::name);
  const bool labelled = side != result.sides.end() && !side->label.empty();
  return absl::StrCat(title, " (", labelled ? side->label : column.side, ")");
}

std::string CsvText(absl::string_view text) {
  std::string field = report::Printable(text);
  const absl::string_view start = absl::StripLeadingAsciiWhitespace(field);
  if (!start.empty() && absl::StrContains("=+-@", start[0])) field.insert(0, "'");
  // Spreadsheets of some locales split at semicolons.
  if (field.find_first_of(",;\"") == std::string::npos) return field;
  return absl::StrCat("\"", absl::StrReplaceAll(field, {{"\"", "\"\""}}), "\"");
}

}  // namespace

OpTable MakeOpTable(const Result& result) {
  OpTable table;
  for (const OpResult& op : result.ops) table.rows.push_back({op.op, {}});
  const auto add = [&](std::string title, auto value_of) {
    table.columns.push_back(std::move(title));
    for (size_t i = 0; i < result.ops.size(); ++i) {
      table.rows[i].values.push_back(static_cast<double>(value_of(result.ops[i])));
    }
  };
  const auto add_metrics = [&](bool of_input) {
    for (size_t i = 0; i < result.metrics.size(); ++i) {
      if (result.metrics[i].side.empty() != of_input) continue;
      add(ColumnTitle(result.metrics[i], result),
          [&](const OpResult& op) { return i < op.metrics.size() ? op.metrics[i] : std::nan(""); });
    }
  };
  std::map<std::string, int64_t> red;
  for (const Finding& finding : result.findings) red[finding.op] += IsRed(finding.status) ? 1 : 0;

  add_metrics(/*of_input=*/true);
  add("cases", [](const OpResult& op) { return op.counts.cases; });
  add("compared", [](const OpResult& op) { return op.counts.compared; });
  add("both refused", [](const OpResult& op) { return op.counts.both_refused; });
  add("skipped", [](const OpResult& op) { return op.counts.skipped; });
  add("red findings", [&](const OpResult& op) { return red[op.op]; });
  add_metrics(/*of_input=*/false);
  return table;
}

std::string DisplayNumber(double value) {
  if (std::isnan(value)) return "-";
  const bool whole = value == std::round(value) || std::abs(value) >= 1000;
  if (whole && std::abs(value) < 1e18) return WithCommas(std::llround(value));
  return absl::StrFormat("%.4g", value);
}

std::string CsvReport(const Result& result) {
  const OpTable table = MakeOpTable(result);
  std::string out = "op";
  for (const std::string& column : table.columns) absl::StrAppend(&out, ",", CsvText(column));
  out += "\r\n";
  for (const OpTable::Row& row : table.rows) {
    out += CsvText(row.op);
    for (const double value : row.values) {
      out += std::isfinite(value) ? absl::StrFormat(",%.15g", value) : ",";
    }
    out += "\r\n";
  }
  return out;
}

}  // namespace metagate
