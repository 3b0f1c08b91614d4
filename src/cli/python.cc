#include "metagate/cli/python.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "metagate/core/status.h"
#include "metagate/io/descriptor.h"
#include "metagate/sides/worker/process.h"

namespace metagate {
namespace {

// Descriptor 3 holds each source's path and text, with a zero byte after each. The working
// directory leaves the path, so that no file there stands in for the subject or the standard
// library.
constexpr char kBootstrap[] =
    "import sys\n"
    "if sys.version_info < (3, 9): sys.exit('metagate needs Python 3.9 or later')\n"
    "sys.path[:] = filter(None, sys.path)\n"
    "with open(3, 'rb') as f: s = f.read().decode().split('\\0')\n"
    "s, n = dict(zip(s[::2], s[1::2])), {}\n"
    "exec(s['metagate/worker/bootstrap.py'], n)\n"
    "n['main'](s)";

absl::StatusOr<std::unique_ptr<ChildProcess>> StartInterpreter(
    absl::string_view python, absl::string_view module, const std::vector<std::string>& args,
    absl::Span<const int> inherited, ChildProcess::Mode mode, std::vector<std::string> variables) {
  const absl::string_view zero("\0", 1);
  std::string archive;
  for (const auto& [path, text] : PythonSources())
    absl::StrAppend(&archive, path, zero, text, zero);
  const Descriptor sources(memfd_create("metagate", MFD_CLOEXEC));
  if (const int error = sources.valid() ? WriteAll(sources.get(), archive) : errno; error != 0) {
    return Unavailable(FileError("the Python package", "be handed over", error).message());
  }
  lseek(sources.get(), 0, SEEK_SET);

  std::vector<std::string> argv = {ChoosePython(python), "-u", "-c", kBootstrap,
                                   std::string(module)};
  argv.insert(argv.end(), args.begin(), args.end());
  std::vector<int> descriptors = {sources.get()};
  descriptors.insert(descriptors.end(), inherited.begin(), inherited.end());
  auto child = ChildProcess::Start(argv, descriptors, mode, std::move(variables));
  if (child.ok()) return child;
  const std::vector<absl::string_view> packages = absl::StrSplit(module, '.');
  return Unavailable("cannot run ", argv[0], ": ", child.status().message(),
                     "; name a Python that has ", FindBuiltinSubject(packages[1])->library,
                     " with --python");
}

}  // namespace

std::string ChoosePython(absl::string_view python) {
  if (!python.empty()) return std::string(python);
  const char* chosen = std::getenv("METAGATE_PYTHON");
  return chosen != nullptr && *chosen != '\0' ? chosen : "python3";
}

std::string EnginePath() {
  std::error_code unknown;
  return std::filesystem::read_symlink("/proc/self/exe", unknown);
}

absl::StatusOr<int> RunPythonModule(absl::string_view python, absl::string_view module,
                                    const std::vector<std::string>& args) {
  METAGATE_ASSIGN_OR_RETURN(
      const auto child, StartInterpreter(python, module, args, {}, ChildProcess::kForeground, {}));
  const int status = child->Wait();
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

const BuiltinSubject* FindBuiltinSubject(absl::string_view name) {
  const auto* const found = std::ranges::find(kBuiltinSubjects, name, &BuiltinSubject::name);
  return found == std::end(kBuiltinSubjects) ? nullptr : found;
}

void UseBuiltinWorker(const BuiltinSubject& subject, const std::string& python,
                      const std::vector<std::string>& args, WorkerOptions& options) {
  options.start = [subject, python, args](absl::Span<const int> descriptors,
                                          std::vector<std::string> variables) {
    variables.emplace_back("METAGATE_FDS=4,5");
    return StartInterpreter(python, absl::StrCat("metagate.", subject.name), args, descriptors,
                            ChildProcess::kBackground, std::move(variables));
  };
  options.no_greeting =
      absl::StrCat(ChoosePython(python), " is not a Python with a working ", subject.library);
  options.subject = std::string(subject.name);
}

}  // namespace metagate
