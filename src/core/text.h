#ifndef METAGATE_CORE_TEXT_H_
#define METAGATE_CORE_TEXT_H_

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "metagate/core/status.h"

namespace metagate {

// Matches as a shell does, with `*`, `?` and `[abc]`.
bool GlobMatches(absl::string_view pattern, absl::string_view text);
bool IsGlob(absl::string_view pattern);

// The text in double quotes, cut short and escaped, for an error message.
std::string Excerpt(absl::string_view text);

// The one of `known` that `name` seems to be a slip for, or null.
const std::string* ClosestName(absl::string_view name, absl::Span<const std::string> known);

// `unknown WHAT "name"`, then `; did you mean "x"?` if one of `known` is close, or the list if
// short.
std::string UnknownName(absl::string_view what, absl::string_view name,
                        absl::Span<const std::string> known);

// The one of an enumeration's first `count` values that has this Name(), in any letter case.
template <typename Enum>
absl::StatusOr<Enum> ParseName(absl::string_view what, absl::string_view name, int count) {
  std::vector<std::string> known;
  for (int i = 0; i < count; ++i) {
    const auto value = static_cast<Enum>(i);
    if (absl::EqualsIgnoreCase(name, known.emplace_back(Name(value)))) return value;
  }
  return BadInput(UnknownName(what, name, known));
}

// One word for a POSIX shell, quoted only if it needs to be.
std::string ShellQuote(absl::string_view word);

// "1 case", "42,432 cases".
std::string Counted(int64_t count, absl::string_view noun);
std::string WithCommas(int64_t number);

inline bool IsNameCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// Its size in bytes. Text that is pasted from a web page may have no-break spaces.
inline size_t SpaceAtStart(absl::string_view text) {
  if (absl::StartsWith(text, "\xC2\xA0")) return 2;
  return !text.empty() && absl::ascii_isspace(text[0]) ? 1 : 0;
}

// In characters, from 1.
inline int64_t ColumnAt(absl::string_view text, size_t byte) {
  return 1 + std::ranges::count_if(text.substr(0, byte), [](char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace metagate

#endif  // METAGATE_CORE_TEXT_H_
