#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "metagate/core/contains.h"
#include "metagate/report/block.h"
#include "metagate/report/escape.h"
#include "metagate/report/formats.h"
#include "metagate/report/summary.h"

namespace metagate {
namespace {

constexpr size_t kLabelWidth = 10;

std::string LabelledText(const std::vector<report::Line>& lines) {
  std::string out;
  for (const report::Line& line : lines) {
    report::AppendColumns(line.label, kLabelWidth, line.text, /*wrap=*/true, out);
  }
  return out;
}

std::string AlignedTable(const OpTable& table) {
  std::vector<std::vector<std::string>> rows = {{"op"}};
  for (const std::string& column : table.columns) rows[0].push_back(report::Shortened(column, 60));
  for (const OpTable::Row& row : table.rows) {
    rows.push_back({report::Shortened(row.op, 100)});
    for (const double value : row.values) rows.back().push_back(DisplayNumber(value));
  }
  std::vector<size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], report::Width(row[i]));
  }
  std::string out;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - report::Width(row[i]), ' ');
      out += i == 0 ? row[i] + padding : absl::StrCat("  ", padding, row[i]);
    }
    out += '\n';
  }
  return out;
}

// A line for each kind of warning, and one for what was not reached.
std::string ShortLines(const Result& result, bool color) {
  std::map<Kind, std::vector<std::string>> ops_of_kind;
  for (const Finding& finding : result.findings) {
    if (finding.status == FindingStatus::kWarn && !Contains(ops_of_kind[finding.kind], finding.op))
      ops_of_kind[finding.kind].push_back(finding.op);
  }
  std::string text;
  for (const auto& [kind, ops] : ops_of_kind)
    absl::StrAppend(&text, report::Painted("WARN", "1;33", color), " ", Name(kind), "  ",
                    report::SomeOf(ops, 3), "\n");
  if (const std::string unreached = report::UnreachedText(result); !unreached.empty())
    text += LabelledText({{"unreached", unreached}});
  return text.empty() ? "" : text + LabelledText({{"", "--verbose says more"}});
}

std::string VerdictLine(const Result& result, bool color) {
  const Verdict verdict = VerdictOf(result);
  const std::string name = absl::AsciiStrToUpper(report::VerdictName(verdict));
  const char* code = verdict == Verdict::kGreen ? "1;32"
                     : verdict == Verdict::kRed ? "1;31"
                                                : "1;33";
  return absl::StrFormat("%s%s%s (%.1f s)\n", report::Painted(name, code, color),
                         std::string(kLabelWidth - name.size(), ' '), report::VerdictText(result),
                         result.seconds);
}

}  // namespace

std::string TerminalReport(const Result& result, TerminalStyle style) {
  const report::Detail detail = style.verbose ? report::Detail::kFull : report::Detail::kBrief;
  std::vector<std::string> sections = {LabelledText(report::SourceLines(result))};
  if (!result.metrics.empty()) sections.push_back(AlignedTable(MakeOpTable(result)));
  for (const report::Block& block : report::FoldFindings(result.findings)) {
    // The warning of one case is all that there is to say.
    if (style.verbose || IsRed(block.typical->status) ||
        block.typical->status == FindingStatus::kSkip ||
        (result.counts.cases == 1 && block.typical->status == FindingStatus::kWarn))
      sections.push_back(report::BlockText(block, detail, style.color));
  }
  std::vector<report::Line> checks = report::CheckLines(result, detail);
  if (style.verbose) {
    sections.push_back(LabelledText(report::ReachLines(result, detail)));
  } else {
    sections.push_back(ShortLines(result, style.color));
    checks.resize(std::min<size_t>(checks.size(), 1));
  }
  sections.push_back(LabelledText(report::SideLines(result)) + LabelledText(checks) +
                     LabelledText(report::CountLines(result)) + VerdictLine(result, style.color));
  std::erase(sections, "");
  return absl::StrJoin(sections, "\n");
}

}  // namespace metagate
