#include "metagate/io/scratch_dir.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "metagate/io/descriptor.h"

namespace metagate {
namespace {

void RemoveTree(const std::string& path) {
  // A child process that is being stopped may still add a file.
  for (int attempt = 0; attempt < 3; ++attempt) {
    std::error_code error;
    std::filesystem::remove_all(path, error);
    if (!error) return;
  }
}

}  // namespace

std::string TemporaryRoot() {
  const char* const root = std::getenv("TMPDIR");
  return root != nullptr && *root != '\0' ? root : "/tmp";
}

absl::StatusOr<std::unique_ptr<ScratchDir>> ScratchDir::Make() {
  std::error_code ignored;
  // Absolute, because the child processes that use it may change their working directory.
  std::string path = std::filesystem::absolute(TemporaryRoot() + "/metagate-XXXXXX", ignored);
  const auto deferred = DeferInterrupt();
  if (mkdtemp(path.data()) == nullptr) {
    const int error = errno;
    return FileError(TemporaryRoot(), "make a temporary folder (set TMPDIR)", error);
  }
  return std::unique_ptr<ScratchDir>(new ScratchDir(std::move(path)));
}

ScratchDir::ScratchDir(std::string path)
    : path_(std::move(path)), remove_([this] { RemoveTree(path_); }) {}

ScratchDir::~ScratchDir() { RemoveTree(path_); }

}  // namespace metagate
