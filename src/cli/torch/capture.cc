#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>
#include <system_error>

#include "absl/strings/match.h"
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
        PutInSpool(spool / "dry", absl::StrCat(CapabilityOf(options), "\n", EnginePath())));
  }
  return PutInSpool(spool / "ops", absl::StrJoin(options.ops, "\n"));
}

std::vector<std::string> EnvironmentWithPythonPath(const std::string& first) {
  std::vector<std::string> variables = {absl::StrCat("PYTHONPATH=", first)};
  const char* rest = std::getenv("PYTHONPATH");
  if (rest != nullptr && *rest != '\0') absl::StrAppend(&variables.front(), ":", rest);
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!absl::StartsWith(*variable, "PYTHONPATH=")) variables.emplace_back(*variable);
  }
  return variables;
}

std::vector<char*> NullTerminatedPointers(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

// The command's exit status, or 128 plus the signal that killed it.
absl::StatusOr<int> RunCapturedCommand(std::vector<std::string> command,
                                       std::vector<std::string> environment) {
  pid_t child = 0;
  std::optional<OnInterrupt> stop_child;
  {
    const auto undisturbed = DeferInterrupt();
    const int error = posix_spawnp(&child, command.front().c_str(), nullptr, nullptr,
                                   NullTerminatedPointers(command).data(),
                                   NullTerminatedPointers(environment).data());
    if (error != 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("cannot run ", Excerpt(command.front()), ": ", std::strerror(error)));
    }
    stop_child.emplace([child] { kill(child, SIGTERM); });
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return absl::UnavailableError(std::strerror(errno));
  }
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
                "metagate: captured nothing, and did not write %s\n"
                "metagate: no Python process of the command imported PyTorch; one that ignores "
                "PYTHONPATH (-E, -I, -S) is not seen\n",
                output);
  return kCapturedNothing;
}

}  // namespace

absl::StatusOr<int> RunCapture(const Options& options) {
  if (options.output == "-") {
    return absl::InvalidArgumentError("capture needs -o FILE; it keeps values beside that file");
  }
  METAGATE_RETURN_IF_ERROR(CheckWritable(options.output));
  METAGATE_ASSIGN_OR_RETURN(const std::unique_ptr<ScratchDir> scratch, ScratchDir::Make());
  const std::filesystem::path spool = scratch->path();
  METAGATE_RETURN_IF_ERROR(LayOutSpool(spool, options));
  METAGATE_ASSIGN_OR_RETURN(
      const int status,
      RunCapturedCommand(options.operands, EnvironmentWithPythonPath((spool / "site").string())));
  METAGATE_ASSIGN_OR_RETURN(const int merged, MergeSpool(spool, options.output));
  if (status != 0) return status;
  return merged == 0 ? 0 : kCapturedNothing;
}

}  // namespace metagate::cli
