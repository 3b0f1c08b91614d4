#ifndef METAGATE_IO_ENCODING_H_
#define METAGATE_IO_ENCODING_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace metagate {

inline constexpr absl::string_view kUtf8Bom = "\xef\xbb\xbf";

// Turns the pieces of a text file into UTF-8 with "\n" for line ends. It tells UTF-16 and UTF-32
// from the first piece. A BOM is kept, and bytes that only claim to be UTF-8 pass unchanged.
class TextDecoder {
 public:
  // Every piece but the last holds a whole number of code units. The result lasts until the next
  // call.
  absl::string_view Decode(absl::string_view bytes);

  // Whether the bytes so far stop in the middle of a UTF-16 or UTF-32 character.
  bool truncated() const { return partial_unit_ || high_surrogate_ != 0; }

 private:
  void Detect(absl::string_view start);
  void AppendUnits(absl::string_view bytes);
  void UnifyLineEnds();

  int unit_bytes_ = 0;  // 0 until it is known.
  bool big_endian_ = false;
  bool partial_unit_ = false;
  uint32_t high_surrogate_ = 0;
  bool after_carriage_return_ = false;
  std::string text_;
};

// The length of the longest prefix that is valid UTF-8.
size_t ValidUtf8Prefix(absl::string_view text);

// The text, with each byte that is not part of valid UTF-8 read as Latin-1.
std::string RepairUtf8(absl::string_view text);

}  // namespace metagate

#endif  // METAGATE_IO_ENCODING_H_
