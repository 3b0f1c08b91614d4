#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "metagate/core/text.h"
#include "metagate/core/version.h"
#include "metagate/report/block.h"
#include "metagate/report/escape.h"
#include "metagate/report/formats.h"
#include "metagate/report/html_figures.h"
#include "metagate/report/summary.h"
#include "page_assets.h"

// Every text of the result passes through Html on its way into the page.
namespace metagate {
namespace {

std::string Html(absl::string_view text) { return report::Markup(report::Shortened(text, 20'000)); }

std::string Command(absl::string_view command) {
  return absl::StrCat("<span class=command><code>", report::Markup(report::Printable(command)),
                      "</code></span>");
}

std::string Badge(FindingStatus status) {
  return absl::StrCat("<span class=\"badge ", Name(status), "\">",
                      absl::AsciiStrToUpper(Name(status)), "</span>");
}

// Any other scheme, `javascript:` among them, stays text.
std::string WebLink(absl::string_view url) {
  if (!absl::StartsWith(url, "https://") && !absl::StartsWith(url, "http://")) return Html(url);
  return absl::StrCat("<a rel=noreferrer href=\"", Html(url), "\">", Html(url), "</a>");
}

std::string Definitions(const std::vector<report::Line>& lines) {
  std::string out = "<dl>";
  absl::string_view label;
  for (const report::Line& line : lines) {
    if (!line.label.empty()) {
      label = line.label;
      absl::StrAppend(&out, "<dt>", label);
    }
    absl::StrAppend(&out, "<dd>",
                    label == "rerun" || label == "fix" ? Command(line.text) : Html(line.text));
  }
  return out + "</dl>";
}

std::string Section(absl::string_view id, absl::string_view title, absl::string_view body) {
  if (body.empty()) return "";
  return absl::StrCat("<section id=", id, "><h2>", title, "</h2>\n", body, "</section>\n");
}

std::string Header(const Result& result, size_t red_causes) {
  const absl::string_view verdict = report::VerdictName(VerdictOf(result));
  std::string out = absl::StrCat("<header class=", verdict, "><p class=product>metagate check ",
                                 Html(result.selection.subject), "<h1><span class=verdict>",
                                 absl::AsciiStrToUpper(verdict), "</span> ",
                                 Html(report::VerdictText(result)), "</h1><ul class=tiles>");
  const auto tile = [&](int64_t number, absl::string_view what) {
    absl::StrAppend(&out, "<li><b>", WithCommas(number), "</b>", what);
  };
  tile(result.ops.empty() ? result.selection.ops.size() : result.ops.size(), "ops");
  tile(result.counts.compared, "cases compared");
  tile(red_causes, "red causes");
  tile(CountFindings(result.findings, FindingStatus::kWarn), "warnings");
  tile(CountFindings(result.findings, FindingStatus::kXfail), "expected failures");
  tile(result.counts.skipped, "cases skipped");
  out += "</ul><ul class=sides>";
  for (const SideResult& side : result.sides) {
    const absl::string_view status = Name(side.status);
    absl::StrAppend(&out, "<li class=", status, "><b>", Html(side.name), "</b> <i>",
                    side.status == SideResult::kNotRun ? "not run" : status, "</i> ",
                    Html(report::SideDetails(side)));
  }
  return out + "</ul></header>\n";
}

std::string EachFinding(const report::Block& block) {
  if (block.findings.size() == 1) return "";
  std::string out =
      "<details><summary>By op and sides</summary><div class=scroll><table class=list>"
      "<tr><th>op<th>sides<th class=number>cases<th>when<th>rerun";
  for (const Finding* f : block.findings) {
    absl::StrAppend(&out, "<tr data-row><td>", Html(f->op), "<td>", Html(f->meta), "<br>",
                    Html(f->real), "<td class=number>", WithCommas(f->cases));
    if (f->passing_inside > 0)
      absl::StrAppend(&out, " of ", WithCommas(f->cases + f->passing_inside));
    absl::StrAppend(&out, "<td>", Html(f->when), "<td>",
                    f->rerun.empty() ? Html(f->example) : Command(f->rerun));
  }
  return out + "</table></div></details>";
}

std::string CauseCard(const report::Block& block) {
  const Finding& typical = *block.typical;
  const report::Heading heading = report::HeadingOf(block);
  std::string out =
      absl::StrCat("<article data-item data-status=", Name(typical.status), " class=\"cause ",
                   Name(typical.status), "\"><h3>", Badge(typical.status), " <span class=ops>",
                   Html(heading.ops), "</span> <span class=kind>", heading.kind);
  absl::StrAppend(&out, "</span> <span class=pair>", Html(heading.sides),
                  "</span> <span class=count>", heading.cases, "</span></h3>");
  absl::StrAppend(&out, Definitions(report::LinesOf(block, report::Detail::kPage)));
  if (typical.kind == Kind::kStrides || typical.kind == Kind::kDeviceDependent) {
    out += report::LayoutsHtml(typical);
  }
  return absl::StrCat(out, EachFinding(block), "</article>\n");
}

// A row for each entry that the run met, with what became of it.
std::string EntriesTable(const Result& result) {
  std::map<std::tuple<std::string, std::string, FindingStatus, Kind>, report::Block> entries;
  for (const Finding& f : result.findings) {
    if (f.location.empty() && f.reason.empty()) continue;
    report::Block& block = entries[{f.location, f.reason, f.status, f.kind}];
    block.typical = block.findings.emplace_back(&f);
    if (block.ops.empty() || block.ops.back() != f.op) block.ops.push_back(f.op);
  }
  if (entries.empty()) return "";
  std::string out =
      "<div class=\"panel scroll\"><table class=list><tr><th>status<th>ops<th>kind"
      "<th class=number>cases<th>reason<th>entry";
  for (const auto& [key, block] : entries) {
    const Finding& f = *block.typical;
    const report::Heading heading = report::HeadingOf(block);
    absl::StrAppend(&out, "<tr data-item data-status=", Name(f.status), "><td>", Badge(f.status),
                    "<td>", Html(absl::StrJoin(block.ops, ", ")), "<td>", heading.kind,
                    "<td class=number>", heading.cases, "<td>", Html(f.reason), " ",
                    WebLink(f.link), "<td><code>", Html(f.location), "</code>\n");
  }
  return out + "</table></div>";
}

std::string HeatMaps(const Result& result) {
  std::map<std::string, std::map<FindingStatus, int>> statuses;
  for (const Finding& finding : result.findings) ++statuses[finding.op][finding.status];
  std::string cards;
  for (const OpResult& op : result.ops) {
    const std::string map = report::HeatMapHtml(op);
    if (map.empty()) continue;
    absl::StrAppend(&cards, "<article data-item class=op><h3>", Html(op.op), "</h3><p>",
                    Counted(op.counts.compared, "case"));
    for (const auto& [status, count] : statuses[op.op]) absl::StrAppend(&cards, " ", Badge(status));
    absl::StrAppend(&cards, "</p>", map, "</article>\n");
  }
  if (cards.empty()) return "";
  return absl::StrCat(
      "<p class=legend>The first tensor's dtype runs down and the second's across; a call with one "
      "tensor is on the diagonal. Expected failures differ too. Choose a cell to see its cases.<br>"
      "<span><b class=agree>·</b> all agree</span> <span><b class=refused>–</b> refused by every "
      "side"
      "</span> <span><b class=warns>!</b> some warn</span> <span><b class=some>×</b> some differ"
      "</span> <span><b class=most>✖</b> half or more differ</span> <span><b class=none></b> no "
      "case"
      "</span></p><div class=maps>",
      cards, "</div>");
}

std::string OpsTable(const Result& result) {
  const OpTable table = MakeOpTable(result);
  if (table.rows.empty()) return "";
  std::string out = "<div class=\"panel scroll\"><table class=list><tr><th>op";
  for (const std::string& column : table.columns) {
    absl::StrAppend(&out, "<th class=number>", Html(column));
  }
  for (const OpTable::Row& row : table.rows) {
    absl::StrAppend(&out, "\n<tr data-item><td>", Html(row.op));
    for (const double value : row.values) {
      absl::StrAppend(&out, "<td class=number>", DisplayNumber(value));
    }
  }
  return out + "</table></div>";
}

std::string Coverage(const Result& result) {
  std::vector<report::Line> lines = report::CountLines(result);
  for (const auto& more :
       {report::CheckLines(result, report::Detail::kFull), report::SourceLines(result),
        report::ReachLines(result, report::Detail::kFull)}) {
    lines.insert(lines.end(), more.begin(), more.end());
  }
  return absl::StrCat("<div class=panel>", Definitions(lines), "</div>");
}

}  // namespace

std::string HtmlReport(const Result& result) {
  std::string causes;
  size_t red_causes = 0;
  for (const report::Block& block : report::FoldFindings(result.findings)) {
    causes += CauseCard(block);
    red_causes += IsRed(block.typical->status) ? 1 : 0;
  }
  std::string out = absl::StrCat(
      "<!doctype html>\n<html lang=en><head><meta charset=utf-8>"
      "<meta name=viewport content=\"width=device-width,initial-scale=1\">"
      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\"><title>metagate ",
      Html(result.selection.subject), ": ", report::VerdictName(VerdictOf(result)),
      "</title>\n<style>\n", report::kPageStyle, "</style></head><body>\n");
  absl::StrAppend(&out, Header(result, red_causes), "<main>",
                  Section("findings", "Findings by cause", causes),
                  Section("expectations", "Expectations", EntriesTable(result)),
                  Section("dtypes", "Agreement by dtype", HeatMaps(result)),
                  Section("coverage", "What was checked", Coverage(result)),
                  Section("ops", "Ops", OpsTable(result)));
  absl::StrAppendFormat(&out,
                        "</main><footer>metagate %s · %.1f s</footer>\n<script "
                        "type=module>\n%s</script></body></html>\n",
                        Version(), result.seconds, report::kPageScript);
  return out;
}

}  // namespace metagate
