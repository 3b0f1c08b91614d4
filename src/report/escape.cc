#include "metagate/report/escape.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace metagate::report {
namespace {

bool IsContinuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

struct CodePoint {
  uint32_t value = 0;
  size_t bytes = 0;  // 0 if the text does not start with valid UTF-8.
};

CodePoint FirstCodePoint(absl::string_view text) {
  const auto typical = static_cast<unsigned char>(text[0]);
  if (typical < 0x80) return {typical, 1};
  const size_t bytes = typical >= 0xF0 ? 4 : typical >= 0xE0 ? 3 : 2;
  if (typical < 0xC0 || typical > 0xF4 || text.size() < bytes) return {};
  uint32_t value = typical & (0x7FU >> bytes);
  for (size_t i = 1; i < bytes; ++i) {
    if (!IsContinuation(text[i])) return {};
    value = value << 6 | (static_cast<unsigned char>(text[i]) & 0x3FU);
  }
  constexpr std::array<uint32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = value >= 0xD800 && value <= 0xDFFF;
  if (value < kLeast[bytes] || value > 0x10FFFF || surrogate) return {};
  return {value, bytes};
}

// Beyond ASCII: the C1 controls, line separators, bidirectional overrides, and what XML forbids.
bool IsInvisible(uint32_t c) {
  return (c >= 0x80 && c <= 0x9F) || (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069) ||
         c == 0xFFFE || c == 0xFFFF;
}

}  // namespace

std::string Printable(absl::string_view text) {
  std::string out;
  while (!text.empty()) {
    const CodePoint c = FirstCodePoint(text);
    if (c.value == '\n') {
      out += "\\n";
    } else if (c.value == '\t') {
      out += ' ';
    } else if (c.value < 0x20 || c.value == 0x7F) {
      absl::StrAppendFormat(&out, "\\x%02x", static_cast<unsigned char>(text[0]));
    } else if (IsInvisible(c.value)) {
      absl::StrAppendFormat(&out, "\\u%04x", c.value);
    } else {
      out.append(text.data(), c.bytes);
    }
    text.remove_prefix(std::max<size_t>(c.bytes, 1));
  }
  return out;
}

std::string Shortened(absl::string_view text, size_t limit) {
  std::string out = Printable(text.substr(0, 4 * (limit + 1)));
  if (Width(out) <= limit) return out;
  size_t end = 0;
  for (size_t kept = 0; kept + 1 < limit; ++kept) end += FirstCodePoint(&out[end]).bytes;
  out.resize(end);
  return out + "…";
}

size_t Width(absl::string_view text) {
  return text.size() - std::ranges::count_if(text, IsContinuation);
}

std::string Markup(absl::string_view text) {
  return absl::StrJoin(absl::StrSplit(text, '\n'), "\n", [](std::string* out, auto line) {
    *out += absl::StrReplaceAll(
        Printable(line),
        {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
  });
}

}  // namespace metagate::report
