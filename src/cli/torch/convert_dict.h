#ifndef METAGATE_CLI_TORCH_CONVERT_DICT_H_
#define METAGATE_CLI_TORCH_CONVERT_DICT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace metagate::cli {

// An entry of the failures_dict.json of torch.testing._internal.optests.
struct OptestEntry {
  std::string op;      // "mylib::scale", perhaps with an overload.
  std::string test;    // "TestOps.test_faketensor__test_scale"
  std::string status;  // "xfail", "skip" or "xsuccess".
  std::string comment;
};

// The entries, by op and then by test.
absl::StatusOr<std::vector<OptestEntry>> ReadFailuresDict(const std::string& path);

}  // namespace metagate::cli

#endif  // METAGATE_CLI_TORCH_CONVERT_DICT_H_
