#ifndef METAGATE_REPORT_OUTPUTS_H_
#define METAGATE_REPORT_OUTPUTS_H_

#include <string>

#include "absl/status/statusor.h"
#include "metagate/result/result.h"

namespace metagate {

// Where the reports go. An empty path is not written, and "-" is standard output.
struct Outputs {
  std::string json;
  std::string junit;
  std::string markdown;
  std::string html;
  std::string csv;
  bool verbose = false;
  std::string color = "auto";  // Or "always" or "never".
};

bool ReportInColor(const Outputs& outputs, int descriptor);

// Finds out before the run whether every report can be written.
absl::Status CheckOutputs(const Outputs& outputs);

// Writes the files, prints the terminal report and, under GitHub Actions, the annotations, and
// returns the exit code. If a report goes to standard output, the rest is printed to standard
// error. One that cannot be written is an error, returned after all the others are.
absl::StatusOr<int> Publish(const Result& result, const Outputs& outputs);

}  // namespace metagate

#endif  // METAGATE_REPORT_OUTPUTS_H_
