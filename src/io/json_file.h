#ifndef METAGATE_IO_JSON_FILE_H_
#define METAGATE_IO_JSON_FILE_H_

#include <cstdint>
#include <nlohmann/json.hpp>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace metagate {

// The text of a JSON file. Its errors read "FILE:LINE:COLUMN: cause".
struct JsonFile {
  absl::StatusOr<nlohmann::json> Parse(int64_t most_values) const;

  // An error at the value with a path such as `.findings[2].kind`.
  absl::Status ErrorAt(absl::string_view path, absl::string_view cause) const;

  absl::string_view name;
  absl::string_view text;
};

}  // namespace metagate

#endif  // METAGATE_IO_JSON_FILE_H_
