#include "metagate/expectations/toml.h"

#include "absl/strings/str_cat.h"
#include "metagate/core/limits.h"
#include "metagate/expectations/text.h"

namespace metagate {

absl::StatusOr<toml::table> ParseToml(absl::string_view text, absl::string_view file) {
  for (const TomlStatement& statement : SplitToml(text)) {
    if (statement.nesting <= kMaxNesting) continue;
    return absl::InvalidArgumentError(absl::StrCat(file, ":", statement.line, ": nested more than ",
                                                   kMaxNesting, " deep, the limit"));
  }
  try {
    return toml::parse(std::string_view(text.data(), text.size()));
  } catch (const toml::parse_error& error) {
    const toml::source_position at = error.source().begin;
    return absl::InvalidArgumentError(
        absl::StrCat(file, ":", at.line, ":", at.column,
                     ": not valid TOML: ", std::string(error.description().substr(0, 200))));
  }
}

}  // namespace metagate
