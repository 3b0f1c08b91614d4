#include <unistd.h>

#include <new>

#include "metagate/cli/commands.h"
#include "metagate/core/limits.h"
#include "metagate/core/status.h"
#include "metagate/driver/check.h"
#include "metagate/driver/console.h"
#include "metagate/io/descriptor.h"
#include "metagate/io/file.h"
#include "metagate/native/subject.h"

namespace metagate::cli {
namespace {

absl::StatusOr<int> PrintText(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    METAGATE_ASSIGN_OR_RETURN(const std::string text, ReadText(path, kMaxFileBytes));
    METAGATE_RETURN_IF_ERROR(Print(text));
  }
  return 0;
}

absl::StatusOr<int> Dispatch(int argc, const char* const* argv) {
  METAGATE_ASSIGN_OR_RETURN(Options options, ParseFlags(argc, argv));
  if (options.command.empty()) return 0;
  if (options.command == "text") return PrintText(options.operands);
  const std::unique_ptr<Subject> native = MakeNativeSubject();
  options.own_subject = native.get();
  METAGATE_RETURN_IF_ERROR(ChooseSubject(options));
  if (options.command == "check") return RunCheck(options);
  if (options.command == "run") return RunRecord(options);
  if (options.command == "explain") return RunExplain(options);
  if (options.command == "table") return RunTable(options);
  if (options.command == "list") return RunList(options);
  if (options.command == "convert") return RunConvert(options);
  if (options.command == "merge") return RunMerge(options);
  return RunCapture(options);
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
