#include <unistd.h>

#include <new>
#include <nlohmann/json.hpp>

#include "metagate/cli/commands.h"
#include "metagate/core/limits.h"
#include "metagate/core/status.h"
#include "metagate/driver/commands.h"
#include "metagate/io/descriptor.h"
#include "metagate/io/file.h"
#include "metagate/native/subject.h"

namespace metagate::cli {
namespace {

// By these two commands the Python package reads files as the engine does.
absl::StatusOr<int> PrintText(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    METAGATE_ASSIGN_OR_RETURN(const std::string text, ReadText(path, kMaxFileBytes));
    METAGATE_RETURN_IF_ERROR(Print(text));
  }
  return 0;
}

absl::StatusOr<int> PrintConfiguration(const Options& options) {
  const nlohmann::json json = {{"file", options.configuration}, {"keys", options.project}};
  METAGATE_RETURN_IF_ERROR(
      Print(json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)));
  return 0;
}

absl::StatusOr<int> Dispatch(int argc, const char* const* argv) {
  METAGATE_ASSIGN_OR_RETURN(Options options, ParseFlags(argc, argv));
  if (options.command.empty()) return 0;
  if (options.command == "text") return PrintText(options.operands);
  if (options.command == "config") return PrintConfiguration(options);
  const std::unique_ptr<Subject> native = MakeNativeSubject();
  options.own_subject = native.get();
  METAGATE_RETURN_IF_ERROR(ChooseSubject(options));
  if (options.command == "suggest") return RunSuggest(options);
  if (options.command == "init") return RunInit(options);
  if (options.command == "convert") return RunConvert(options);
  if (options.command == "capture") return RunCapture(options);
  return RunCommand(options);
}

int Main(int argc, const char* const* argv) {
  ReserveStandardStreams();
  InstallSignalHandlers();
  std::set_new_handler([] {
    WriteAll(STDERR_FILENO, "metagate: out of memory\n");
    _exit(static_cast<int>(Verdict::kUnchecked));
  });
  return ExitCode("metagate", Dispatch(argc, argv));
}

}  // namespace
}  // namespace metagate::cli

int main(int argc, char** argv) { return metagate::cli::Main(argc, argv); }
