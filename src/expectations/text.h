#ifndef METAGATE_EXPECTATIONS_TEXT_H_
#define METAGATE_EXPECTATIONS_TEXT_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "metagate/expectations/expectation.h"

// An expectations file as text. The TOML library drops comments and layout, so an update edits the
// lines themselves.
namespace metagate {

// Whole lines of TOML: a header, a key with its value, or a line that is blank or a comment.
struct TomlStatement {
  absl::string_view text;  // With its line end.
  int line = 0;
  bool header = false;
  absl::string_view key;    // Without quotes.
  absl::string_view value;  // Within `text`.
  std::vector<absl::string_view> comments;
  int nesting = 0;  // Of brackets and dotted keys.
};

// Any text can be split, but only valid TOML is split rightly.
std::vector<TomlStatement> SplitToml(absl::string_view text);

// The statement with another value, or only its comments if that is empty.
std::string WithTomlValue(const TomlStatement& statement, absl::string_view value);

// The keys of an entry, in the order in which they are written.
inline constexpr absl::string_view kExpectationKeys[] = {
    "ops",    "kind",     "meta",   "real", "when", "symptoms",  "cases",  "some",
    "suites", "versions", "reason", "link", "pins", "witnesses", "passing"};

std::string PrintExpectation(const Expectation& entry);

// The statements of `before`, changed only where `after` differs from it. No comment is lost.
std::string EditExpectation(absl::Span<const TomlStatement> statements, const Expectation& before,
                            const Expectation& after);

// The statements' comments, each on a line of its own.
std::string CommentsOf(absl::Span<const TomlStatement> statements);

}  // namespace metagate

#endif  // METAGATE_EXPECTATIONS_TEXT_H_
