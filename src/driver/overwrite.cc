#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "metagate/driver/options.h"
#include "metagate/io/file.h"

namespace metagate {
namespace {

std::vector<std::string> InputFilesOf(const Options& options) {
  std::vector<std::string> files;
  for (const auto* paths :
       {&options.examples, &options.expect, &options.worker.imports, &options.worker.loads}) {
    files.insert(files.end(), paths->begin(), paths->end());
  }
  if (!options.model.empty()) files.push_back(options.model);
  // Recording a file's cases anew, into that file, keeps them.
  if (options.command != "run")
    files.insert(files.end(), options.cases.begin(), options.cases.end());
  for (const auto* sides : {&options.meta, &options.real, &options.operands}) {
    for (absl::string_view side : *sides) {
      if (absl::ConsumePrefix(&side, "recorded:")) files.emplace_back(side);
    }
  }
  return files;
}

}  // namespace

absl::Status CheckNoInputIsOverwritten(const Options& options) {
  const Outputs& reports = options.outputs;
  for (const std::string& input : InputFilesOf(options)) {
    for (const std::string* output :
         {&reports.json, &reports.junit, &reports.markdown, &reports.html, &reports.csv,
          &options.profile, &options.output}) {
      if (WouldReplace(*output, input)) {
        return absl::InvalidArgumentError(
            absl::StrCat(*output, ": this output would overwrite an input; give it another name"));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace metagate
