#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "metagate/report/block.h"
#include "metagate/report/escape.h"
#include "metagate/report/formats.h"
#include "metagate/report/summary.h"

namespace metagate {
namespace {

constexpr size_t kLabelWidth = 10;
constexpr int64_t kWarningsOfAKind = 4;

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
  std::vector<std::string> sections = {LabelledText(report::ReachLines(result, detail)),
                                       LabelledText(report::SourceLines(result))};
  if (!result.metrics.empty()) sections.push_back(AlignedTable(MakeOpTable(result)));
  const std::vector<report::Block> blocks = report::FoldFindings(result.findings);
  std::map<Kind, int64_t> warnings;
  std::vector<std::string> red;
  for (const report::Block& block : blocks) {
    const FindingStatus status = block.typical->status;
    if (!style.verbose &&
        (status == FindingStatus::kXfail ||
         (status == FindingStatus::kWarn && ++warnings[block.typical->kind] > kWarningsOfAKind)))
      continue;
    (IsRed(status) ? red : sections).push_back(report::BlockText(block, detail, style.color));
  }
  for (const auto& [kind, count] : warnings) {
    if (count <= kWarningsOfAKind) continue;
    sections.push_back(absl::StrCat("WARN ", Name(kind), " has ",
                                    Counted(count - kWarningsOfAKind, "other cause"),
                                    "; --verbose lists them\n"));
  }
  sections.insert(sections.end(), red.begin(), red.end());
  sections.push_back(LabelledText(report::SideLines(result)) +
                     LabelledText(report::CheckLines(result, detail)) +
                     LabelledText(report::CountLines(result)) + VerdictLine(result, style.color));
  std::erase(sections, "");
  return absl::StrJoin(sections, "\n");
}

}  // namespace metagate
