#include "metagate/report/escape.h"

#include <algorithm>
#include <locale>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace metagate::report {
namespace {

bool IsContinuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

struct CodePoint {
  char32_t value = 0;
  size_t bytes = 0;  // 0 if the text does not start with valid UTF-8.
};

CodePoint FirstCodePoint(absl::string_view text) {
  static const auto& decoder =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  const auto* const start = reinterpret_cast<const char8_t*>(text.data());
  const char8_t* end = start;
  char32_t value = 0;
  char32_t* unused = nullptr;
  std::mbstate_t state{};
  decoder.in(state, start, start + text.size(), end, &value, &value + 1, unused);
  if (value >= 0xD800 && value <= 0xDFFF) return {};  // Older libraries let surrogates pass.
  return {value, static_cast<size_t>(end - start)};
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
      absl::StrAppendFormat(&out, "\\u%04x", uint32_t{c.value});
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
