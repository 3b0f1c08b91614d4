#ifndef METAGATE_CORE_TEXT_H_
#define METAGATE_CORE_TEXT_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace metagate {

// Matches a pattern in which `*` is any run of characters and `?` is any one.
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

// One word for a POSIX shell, quoted only if it needs to be.
std::string ShellQuote(absl::string_view word);

// "1 case", "42,432 cases".
std::string Counted(int64_t count, absl::string_view noun);
std::string WithCommas(int64_t number);

}  // namespace metagate

#endif  // METAGATE_CORE_TEXT_H_
