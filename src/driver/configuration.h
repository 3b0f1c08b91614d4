#ifndef METAGATE_DRIVER_CONFIGURATION_H_
#define METAGATE_DRIVER_CONFIGURATION_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

// The table [tool.metagate] of a project's pyproject.toml.
namespace metagate {

inline constexpr char kProjectFile[] = "pyproject.toml";
inline constexpr int64_t kMaxProjectFileBytes = int64_t{16} << 20;

struct Configuration {
  struct Key {
    std::vector<std::string> values;  // As they would follow the flag.
    std::string location;             // FILE:LINE
    bool is_boolean = false;
  };

  std::string file;  // Empty if there is no such table.
  std::map<std::string, Key> keys;
};

// The table of this file's text, which may lack one.
absl::StatusOr<Configuration> ParseConfiguration(absl::string_view text, const std::string& file);

// That of `file`. If it is empty, the nearest one from the working folder up to the root of its
// repository; if it is "none", none.
absl::StatusOr<Configuration> LoadConfiguration(const std::string& file);

}  // namespace metagate

#endif  // METAGATE_DRIVER_CONFIGURATION_H_
