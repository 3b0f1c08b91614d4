#ifndef METAGATE_REPORT_ESCAPE_H_
#define METAGATE_REPORT_ESCAPE_H_

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

// Keeps users' text from acting on a terminal, a browser or a parser.
namespace metagate::report {

// Valid UTF-8 on one line: control characters, marks that reorder text and stray bytes are spelled
// out, as `\n` or `\x1b`.
std::string Printable(absl::string_view text);

// Printable text of at most `limit` characters, the last an ellipsis if it was longer.
std::string Shortened(absl::string_view text, size_t limit);

// The characters of UTF-8 text.
size_t Width(absl::string_view text);

// Printable text for an element or a quoted attribute of XML or HTML. Line feeds are kept.
std::string Markup(absl::string_view text);

}  // namespace metagate::report

#endif  // METAGATE_REPORT_ESCAPE_H_
