#include <unistd.h>

#include <new>

#include "absl/strings/str_cat.h"
#include "metagate/cli/commands.h"
#include "metagate/cli/console.h"
#include "metagate/cli/options.h"
#include "metagate/core/status.h"
#include "metagate/io/descriptor.h"

namespace metagate::cli {
namespace {

constexpr int kBadUsage = 2;
constexpr int kCouldNotCheck = static_cast<int>(Verdict::kUnchecked);

absl::StatusOr<int> Dispatch(int argc, const char* const* argv) {
  METAGATE_ASSIGN_OR_RETURN(const Options options, ParseFlags(argc, argv));
  if (options.command == "check") return RunCheck(options);
  if (options.command == "run") return RunRecord(options);
  if (options.command == "explain") return RunExplain(options);
  if (options.command == "table") return RunTable(options);
  if (options.command == "list") return RunList(options);
  if (options.command == "convert") return RunConvert(options);
  if (options.command == "merge") return RunMerge(options);
  if (options.command == "capture") return RunCapture(options);
  return 0;
}

int Main(int argc, const char* const* argv) {
  ReserveStandardStreams();
  InstallSignalHandlers();
  std::set_new_handler([] {
    WriteAll(STDERR_FILENO, "metagate: out of memory\n");
    _exit(kCouldNotCheck);
  });
  const absl::StatusOr<int> code = Dispatch(argc, argv);
  if (code.ok()) return *code;
  WriteAll(STDERR_FILENO, absl::StrCat("metagate: ", code.status().message(), "\n"));
  return absl::IsInvalidArgument(code.status()) ? kBadUsage : kCouldNotCheck;
}

}  // namespace
}  // namespace metagate::cli

int main(int argc, char** argv) { return metagate::cli::Main(argc, argv); }
