#ifndef METAGATE_IO_ENCODING_H_
#define METAGATE_IO_ENCODING_H_

#include <cstddef>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace metagate {

inline constexpr absl::string_view kUtf8Bom = "\xef\xbb\xbf";

// Turns the pieces of a text file into UTF-8 with "\n" for line ends. It tells UTF-16 and UTF-32
// from the first piece. A BOM is kept, and bytes that only claim to be UTF-8 pass unchanged.
class TextDecoder {
 public:
  // A broken wide character becomes U+FFFD. There is no text if the C library lacks the encoding.
  std::optional<std::string> Decode(absl::string_view bytes);

  // Whether the bytes so far stop in the middle of a UTF-16 or UTF-32 character.
  bool truncated() const { return !unfinished_.empty(); }

 private:
  std::string encoding_;  // As iconv names it; empty until it is known.
  std::string unfinished_;
  bool after_carriage_return_ = false;
};

// The length of the longest prefix that is valid UTF-8.
size_t ValidUtf8Prefix(absl::string_view text);

// The text, with each byte that is not part of valid UTF-8 read as Latin-1.
std::string RepairUtf8(absl::string_view text);

}  // namespace metagate

#endif  // METAGATE_IO_ENCODING_H_
