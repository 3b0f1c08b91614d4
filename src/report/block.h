#ifndef METAGATE_REPORT_BLOCK_H_
#define METAGATE_REPORT_BLOCK_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "metagate/result/result.h"

// Findings folded by cause and put into words, for every report that a person reads.
namespace metagate::report {

// A labelled line of printable text.
struct Line {
  std::string label;  // Empty if it continues the line before.
  std::string text;
};

struct Block {
  std::vector<const Finding*> findings;  // Of one kind and status. They point into the result.
  const Finding* typical = nullptr;      // The one whose example is shown.
  std::vector<std::string> ops;
};

enum class Detail : uint8_t {
  kBrief,  // Lists of conditions, notes and a warning's ops are cut short.
  kPage,   // Those lists are cut short, for a page that also shows each finding.
  kFull,
};

// A block for each cause. What is red first, by its impact, then warnings, skips and expected
// failures.
std::vector<Block> FoldFindings(absl::Span<const Finding> findings);

// The parts of a block's first line, such as "FAIL", "ldexp", "dtype", "my:meta ≠ my:cpu" and
// "24 cases".
struct Heading {
  std::string status;
  std::string ops;
  std::string kind;  // Empty for a skip.
  std::string sides;
  std::string cases;  // Empty if there are none.
};
Heading HeadingOf(const Block& block);

// The heading but for its status, on one line.
std::string Title(const Block& block);

// The lines below the heading. The example is the one labelled "e.g.", and the command "rerun".
std::vector<Line> LinesOf(const Block& block, Detail detail);

// The heading and the lines as the terminal shows them, with a final line feed.
std::string BlockText(const Block& block, Detail detail, bool color = false);

// Appends `label` in a column of `width`, then the text: wrapped after its commas if `wrap`.
void AppendColumns(absl::string_view label, size_t width, absl::string_view text, bool wrap,
                   std::string& out);

// The text in the colour of this ANSI code, if `color`.
std::string Painted(absl::string_view text, absl::string_view code, bool color);

// "a, b and 5 more", naming at most `limit`.
std::string SomeOf(absl::Span<const std::string> names, size_t limit);

}  // namespace metagate::report

#endif  // METAGATE_REPORT_BLOCK_H_
