#ifndef METAGATE_EXPECTATIONS_TOML_H_
#define METAGATE_EXPECTATIONS_TOML_H_

#include <toml++/toml.h>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace metagate {

// Any TOML file's text. An error has the file's name, and the line.
absl::StatusOr<toml::table> ParseToml(absl::string_view text, absl::string_view file);

// A string as TOML spells it, whatever it holds.
std::string TomlString(absl::string_view text);

}  // namespace metagate

#endif  // METAGATE_EXPECTATIONS_TOML_H_
