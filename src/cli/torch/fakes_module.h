#ifndef METAGATE_CLI_TORCH_FAKES_MODULE_H_
#define METAGATE_CLI_TORCH_FAKES_MODULE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/sides/worker/subject.h"

namespace metagate::cli {

// The Python module that `suggest` writes.
class FakesModule {
 public:
  // What an earlier run wrote there, or an empty module if there is no such file. It is an error if
  // someone else has written or changed the file.
  static absl::StatusOr<FakesModule> Read(const std::string& path);

  // Adds a function, in place of one that has the same first line.
  void Add(const std::string& definition);
  // Makes it import the modules that register the ops, but for `path`, which is its own.
  void AddImports(const WorkerOptions& worker, const std::string& path);

  std::string Text() const;

 private:
  std::vector<std::string> imports_;
  std::vector<std::string> definitions_;
};

}  // namespace metagate::cli

#endif  // METAGATE_CLI_TORCH_FAKES_MODULE_H_
