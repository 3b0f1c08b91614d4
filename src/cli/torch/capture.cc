#include <signal.h>
#include <sys/wait.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "metagate/cli/commands.h"
#include "metagate/cli/python.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/io/dump_layout.h"
#include "metagate/io/file.h"
#include "metagate/io/interrupt.h"
#include "metagate/io/scratch_dir.h"
#include "metagate/sides/worker/process.h"

// The work is done in the command's own Python processes; capture/spool.py describes the folder
// that is laid out here.
namespace metagate::cli {
namespace {

constexpr int kCapturedNothing = 3;

absl::Status PutInSpool(const std::filesystem::path& path, absl::string_view text) {
  METAGATE_RETURN_IF_ERROR(MakeFolder(path.parent_path()));
  return WriteAtomically(path, text);
}

absl::Status LayOutSpool(const std::filesystem::path& spool, const Options& options) {
  for (const PythonSource& source : PythonSources()) {
    METAGATE_RETURN_IF_ERROR(PutInSpool(spool / std::string(source.path), source.text));
    if (source.path == "metagate/torch/capture/startup.py") {
      METAGATE_RETURN_IF_ERROR(PutInSpool(spool / "site" / "sitecustomize.py", source.text));
    }
  }
  if (!options.real.empty()) {
    METAGATE_RETURN_IF_ERROR(
        PutInSpool(spool / "dry", absl::StrCat(options.capability_in_use, "\n", EnginePath())));
  }
  return PutInSpool(spool / "ops", absl::StrJoin(options.ops, "\n"));
}

// The command's exit status, or 128 plus the signal that killed it.
absl::StatusOr<int> RunCapturedCommand(const std::vector<std::string>& command, std::string path) {
  if (const char* rest = std::getenv("PYTHONPATH"); rest != nullptr && *rest != '\0')
    absl::StrAppend(&path, ":", rest);
  pid_t child = 0;
  std::optional<OnInterrupt> stop_child;
  {
    const auto undisturbed = DeferInterrupt();
    const int error =
        SpawnProgram(command, {}, /*new_session=*/false, {"PYTHONPATH=" + path}, child);
    if (error != 0) return BadInput("cannot run ", Excerpt(command[0]), ": ", std::strerror(error));
    stop_child.emplace([child] { kill(child, SIGTERM); });
  }
  const int status = ChildProcess(child).Wait();
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

absl::StatusOr<int> MergeSpool(const std::filesystem::path& spool, const std::string& output) {
  std::error_code absent;
  const std::filesystem::path python = std::filesystem::read_symlink(spool / "python", absent);
  if (!absent) {
    return RunPythonModule(python.string(), "metagate.torch.capture.spool",
                           {spool.string(), output});
  }
  absl::FPrintF(stderr,
                "metagate: captured nothing\n"
                "metagate: no Python process of the command imported PyTorch; one that ignores "
                "PYTHONPATH (-E, -I, -S) is not seen\n");
  return kCapturedNothing;
}

}  // namespace

absl::StatusOr<int> RunCapture(const Options& options) {
  if (options.output == "-") {
    return BadInput("capture needs -o FILE; it keeps values beside that file");
  }
  METAGATE_RETURN_IF_ERROR(CheckWritable(options.output));
  METAGATE_ASSIGN_OR_RETURN(const std::unique_ptr<ScratchDir> scratch, ScratchDir::Make());
  const std::filesystem::path spool = scratch->path();
  METAGATE_RETURN_IF_ERROR(LayOutSpool(spool, options));
  METAGATE_ASSIGN_OR_RETURN(const int status, RunCapturedCommand(options.operands, spool / "site"));
  METAGATE_ASSIGN_OR_RETURN(const int merged, MergeSpool(spool, options.output));
  if (status != 0) return status;
  return merged == 0 ? 0 : kCapturedNothing;
}

}  // namespace metagate::cli
