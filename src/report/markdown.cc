#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "metagate/core/text.h"
#include "metagate/report/block.h"
#include "metagate/report/escape.h"
#include "metagate/report/formats.h"
#include "metagate/report/summary.h"

namespace metagate {
namespace {

constexpr size_t kMarkdownBytes = 1'000'000;

// Text for a paragraph or a table's cell.
std::string MarkdownText(absl::string_view text) {
  std::string out;
  for (const char c : report::Shortened(text, 4000)) {
    if (absl::StrContains("\\`*_[]|~$#", c)) out += '\\';
    out += c;
  }
  return absl::StrReplaceAll(out, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

// Unlike a fence, nothing inside can end it.
std::string Preformatted(absl::string_view text) {
  return absl::StrCat("<pre>",
                      absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}}),
                      "</pre>\n\n");
}

// Adds as many of the pieces as there is room for, between `open` and `close`.
void AddSection(absl::string_view open, const std::vector<std::string>& pieces,
                absl::string_view close, std::string& out) {
  if (pieces.empty()) return;
  absl::StrAppend(&out, open);
  int64_t left_out = 0;
  for (const std::string& piece : pieces) {
    if (out.size() + piece.size() <= kMarkdownBytes) {
      out += piece;
    } else {
      ++left_out;
    }
  }
  if (left_out > 0) {
    absl::StrAppend(&out, "\nLeft out for size: ", WithCommas(left_out),
                    " more. The JSON and HTML reports have them all.\n\n");
  }
  absl::StrAppend(&out, close);
}

void AddFolded(absl::string_view title, const std::vector<std::string>& pieces, std::string& out) {
  AddSection(absl::StrCat("<details><summary>", title, "</summary>\n\n"), pieces,
             "\n</details>\n\n", out);
}

std::vector<std::string> Bullets(const std::vector<report::Line>& lines) {
  std::vector<std::string> bullets;
  bullets.reserve(lines.size());
  for (const report::Line& line : lines) {
    bullets.push_back(absl::StrCat(line.label.empty() ? "  - " : "- **" + line.label + "** ",
                                   MarkdownText(line.text), "\n"));
  }
  return bullets;
}

std::vector<std::string> MarkdownTable(const OpTable& table) {
  std::string header = "| op |";
  std::string rule = "|---|";
  for (const std::string& column : table.columns) {
    absl::StrAppend(&header, " ", MarkdownText(column), " |");
    rule += "--:|";
  }
  std::vector<std::string> rows = {absl::StrCat(header, "\n", rule, "\n")};
  for (const OpTable::Row& row : table.rows) {
    rows.push_back(absl::StrCat("| ", MarkdownText(row.op), " |"));
    for (const double value : row.values)
      absl::StrAppend(&rows.back(), " ", DisplayNumber(value), " |");
    rows.back() += '\n';
  }
  return rows;
}

}  // namespace

std::string MarkdownReport(const Result& result) {
  const Verdict verdict = VerdictOf(result);
  const std::string& subject = result.selection.subject;
  std::string out =
      absl::StrCat("## ",
                   verdict == Verdict::kGreen ? "✅"
                   : verdict == Verdict::kRed ? "❌"
                                              : "⚠️",
                   " metagate", subject.empty() ? "" : " ", MarkdownText(subject), ": ",
                   absl::AsciiStrToUpper(report::VerdictName(verdict)),
                   "\n\nThe gate says: ", MarkdownText(report::VerdictText(result)), ".\n\n");
  AddSection("", Bullets(report::SideLines(result)), "", out);
  AddSection("", Bullets(report::CountLines(result)), "", out);
  AddSection("", Bullets(report::SourceLines(result)), "", out);
  out += '\n';

  const auto blocks = report::FoldFindings(result.findings);
  const auto texts = [&](auto wanted) {
    std::vector<std::string> pieces;
    for (const report::Block& block : blocks) {
      if (!wanted(block.typical->status)) continue;
      pieces.push_back(Preformatted(report::BlockText(block, report::Detail::kBrief)));
    }
    return pieces;
  };
  const auto is = [](FindingStatus status) { return [=](FindingStatus s) { return s == status; }; };
  AddSection("### What is red\n\n", texts(IsRed), "", out);
  AddFolded("Warnings", texts(is(FindingStatus::kWarn)), out);
  AddFolded("Skips", texts(is(FindingStatus::kSkip)), out);
  AddFolded("Expected failures", texts(is(FindingStatus::kXfail)), out);
  AddFolded("Checks", Bullets(report::CheckLines(result, report::Detail::kBrief)), out);
  AddFolded("Reach", Bullets(report::ReachLines(result, report::Detail::kBrief)), out);
  if (!result.ops.empty()) AddFolded("Ops", MarkdownTable(MakeOpTable(result)), out);
  return out;
}

}  // namespace metagate
