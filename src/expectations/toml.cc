#include "metagate/expectations/toml.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "metagate/core/limits.h"
#include "metagate/core/status.h"
#include "metagate/expectations/text.h"

namespace metagate {

absl::StatusOr<toml::table> ParseToml(absl::string_view text, absl::string_view file) {
  for (const TomlStatement& statement : SplitToml(text)) {
    if (statement.nesting <= kMaxNesting) continue;
    return BadInput(file, ":", statement.line, ": nested more than ", kMaxNesting,
                    " deep, the limit");
  }
  try {
    return toml::parse(std::string_view(text.data(), text.size()));
  } catch (const toml::parse_error& error) {
    const toml::source_position at = error.source().begin;
    return BadInput(file, ":", at.line, ":", at.column,
                    ": not valid TOML: ", std::string(error.description().substr(0, 200)));
  }
}

std::string TomlString(absl::string_view text) {
  if (text.find_first_of("\"\\") != absl::string_view::npos && !absl::StrContains(text, '\'') &&
      std::ranges::none_of(text, absl::ascii_iscntrl)) {
    return absl::StrCat("'", text, "'");
  }
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    if (!absl::ascii_iscntrl(c)) {
      quoted += c;
    } else {
      quoted += c == '\n' ? "\\n" : absl::StrFormat("\\u%04X", c);
    }
  }
  return quoted + "\"";
}

// A string, or a list that is wrapped to lines of its own if it does not fit after `column`.

}  // namespace metagate
