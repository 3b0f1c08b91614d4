#include <filesystem>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "metagate/report/block.h"
#include "metagate/report/formats.h"
#include "metagate/report/summary.h"

namespace metagate {
namespace {

constexpr size_t kAnnotationsShown = 10;  // GitHub shows this many of each level for a step.

std::string CommandData(absl::string_view text) {
  return absl::StrReplaceAll(text, {{"%", "%25"}, {"\r", "%0D"}, {"\n", "%0A"}});
}

std::string CommandProperty(absl::string_view text) {
  return absl::StrReplaceAll(CommandData(text), {{":", "%3A"}, {",", "%2C"}});
}

// "file=F,line=N," for a location FILE:LINE, and nothing for any other.
std::string FileProperties(const std::string& location, absl::string_view workspace) {
  const size_t colon = location.rfind(':');
  int line = 0;
  if (colon == std::string::npos || !absl::SimpleAtoi(location.substr(colon + 1), &line)) return "";
  std::string file = location.substr(0, colon);
  if (!workspace.empty()) {
    std::error_code ignored;  // The path is then empty, and the file keeps its name.
    const std::string relative =
        std::filesystem::relative(file, std::string(workspace), ignored).string();
    if (!relative.empty() && !absl::StartsWith(relative, "..")) file = relative;
  }
  return absl::StrCat("file=", CommandProperty(file), ",line=", line, ",");
}

// Where the reader has something to change.
const std::string& PlaceOf(const Finding& finding) {
  if (!finding.location.empty()) return finding.location;
  return finding.raised_at.empty() ? finding.source : finding.raised_at[0];
}

std::string WorkflowCommand(absl::string_view level, absl::string_view file_properties,
                            absl::string_view title, absl::string_view message) {
  return absl::StrCat("::", level, " ", file_properties, "title=", CommandProperty(title),
                      "::", CommandData(message), "\n");
}

std::string AsManyAsShown(std::vector<std::string> commands, absl::string_view level) {
  if (commands.size() > kAnnotationsShown) {
    const size_t rest = commands.size() - kAnnotationsShown + 1;
    commands.resize(kAnnotationsShown - 1);
    commands.push_back(
        WorkflowCommand(level, "", "metagate", absl::StrCat(rest, " more are in the log")));
  }
  return absl::StrJoin(commands, "");
}

}  // namespace

std::string GithubAnnotations(const Result& result, absl::string_view workspace) {
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
  if (VerdictOf(result) == Verdict::kUnchecked) {
    errors.push_back(WorkflowCommand("error", "", "metagate", report::VerdictText(result)));
  }
  for (const report::Block& block : report::FoldFindings(result.findings)) {
    const bool red = IsRed(block.typical->status);
    if (!red && block.typical->status != FindingStatus::kWarn) continue;
    const report::Heading heading = report::HeadingOf(block);
    std::string text = report::BlockText(block, report::Detail::kBrief);
    text.pop_back();
    (red ? errors : warnings)
        .push_back(WorkflowCommand(
            red ? "error" : "warning", FileProperties(PlaceOf(*block.typical), workspace),
            absl::StrCat("metagate ", heading.status, " ", heading.ops, " ", heading.kind), text));
  }
  return AsManyAsShown(std::move(errors), "error") + AsManyAsShown(std::move(warnings), "warning");
}

}  // namespace metagate
