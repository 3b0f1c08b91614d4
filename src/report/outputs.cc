#include "metagate/report/outputs.h"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <vector>

#include "absl/strings/str_join.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/io/file.h"
#include "metagate/report/formats.h"
#include "metagate/report/json.h"

namespace metagate {
namespace {

struct ReportFormat {
  const char* flag;
  std::string Outputs::* path;
  std::string (*render)(const Result&);
};

constexpr std::array<ReportFormat, 5> kReportFormats = {{
    {"--json", &Outputs::json, JsonReport},
    {"--junit", &Outputs::junit, JunitReport},
    {"--markdown", &Outputs::markdown, MarkdownReport},
    {"--html", &Outputs::html, HtmlReport},
    {"--csv", &Outputs::csv, CsvReport},
}};

absl::string_view EnvironmentValue(const char* name) {
  return absl::NullSafeStringView(std::getenv(name));
}

// The same for every spelling of one file.
std::string FileIdentity(const std::string& path) {
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  const std::filesystem::path resolved = std::filesystem::weakly_canonical(absolute, error);
  return error || path == "-" ? path : resolved.string();
}

}  // namespace

bool ReportInColor(const Outputs& outputs, int descriptor) {
  if (outputs.color != "auto") return outputs.color == "always";
  return EnvironmentValue("NO_COLOR").empty() && EnvironmentValue("TERM") != "dumb" &&
         isatty(descriptor) == 1;
}

absl::Status CheckOutputs(const Outputs& outputs) {
  if (outputs.color != "auto" && outputs.color != "always" && outputs.color != "never") {
    return BadInput(UnknownName("--color", outputs.color, {"auto", "always", "never"}));
  }
  std::map<std::string, const char*> flag_of_file;
  for (const ReportFormat& format : kReportFormats) {
    const std::string& path = outputs.*format.path;
    if (path.empty() || path == "/dev/null") continue;
    const auto [other, added] = flag_of_file.try_emplace(FileIdentity(path), format.flag);
    if (!added) {
      return BadInput(other->second, " and ", format.flag, " both write to ",
                      path == "-" ? "standard output" : path);
    }
    if (path != "-") METAGATE_RETURN_IF_ERROR(CheckWritable(path));
  }
  return absl::OkStatus();
}

absl::StatusOr<int> Publish(const Result& result, const Outputs& outputs) {
  std::vector<std::string> errors;
  const auto write = [&](const std::string& path, absl::string_view content) {
    const absl::Status status = WriteAtomically(path, content);
    if (!status.ok()) errors.emplace_back(status.message());
  };
  // Files come first, so that a reader who closes the pipe loses none of them.
  const ReportFormat* piped = nullptr;
  for (const ReportFormat& format : kReportFormats) {
    const std::string& path = outputs.*format.path;
    if (path == "-") {
      piped = &format;
    } else if (!path.empty()) {
      write(path, format.render(result));
    }
  }
  const bool color = ReportInColor(outputs, piped == nullptr ? STDOUT_FILENO : STDERR_FILENO);
  std::string text = TerminalReport(result, {.color = color, .verbose = outputs.verbose});
  if (EnvironmentValue("GITHUB_ACTIONS") == "true") {
    text += GithubAnnotations(result, EnvironmentValue("GITHUB_WORKSPACE"));
  }
  std::fflush(stdout);
  write("-", piped == nullptr ? text : piped->render(result));
  if (piped != nullptr) std::fputs(text.c_str(), stderr);
  if (!errors.empty()) return Unavailable(absl::StrJoin(errors, "; "));
  return static_cast<int>(VerdictOf(result));
}

}  // namespace metagate
