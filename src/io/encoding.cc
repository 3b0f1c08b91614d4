#include "metagate/io/encoding.h"

#include <utility>

#include "absl/strings/match.h"

namespace metagate {
namespace {

constexpr uint32_t kReplacementCharacter = 0xfffd;

constexpr bool IsHighSurrogate(uint32_t unit) { return unit >= 0xd800 && unit < 0xdc00; }
constexpr bool IsLowSurrogate(uint32_t unit) { return unit >= 0xdc00 && unit < 0xe000; }
constexpr bool IsCharacter(uint32_t code) {
  return code <= 0x10ffff && !IsHighSurrogate(code) && !IsLowSurrogate(code);
}

// The bytes that follow the first in the character's UTF-8.
constexpr int TrailingBytes(uint32_t code) {
  return (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
}

void AppendCharacter(uint32_t code, std::string& text) {
  if (!IsCharacter(code)) code = kReplacementCharacter;
  int trailing = TrailingBytes(code);
  const uint32_t lead = trailing == 0 ? 0 : 0xff80U >> trailing;
  text.push_back(static_cast<char>(lead | code >> (6 * trailing)));
  while (trailing-- > 0) text.push_back(static_cast<char>(0x80 | (code >> (6 * trailing) & 0x3f)));
}

// The length of the multi-byte character that starts the text, or 0 if it is not valid.
size_t SequenceLength(absl::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const int trailing = (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
  if (trailing == 0 || lead >= 0xf8 || text.size() <= trailing) return 0;
  uint32_t code = lead & (0x3fU >> trailing);
  for (int i = 1; i <= trailing; ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  return IsCharacter(code) && TrailingBytes(code) == trailing ? trailing + 1 : 0;
}

}  // namespace

absl::string_view TextDecoder::Decode(absl::string_view bytes) {
  if (unit_bytes_ == 0) Detect(bytes);
  if (unit_bytes_ == 1) {
    if (!after_carriage_return_ && !absl::StrContains(bytes, '\r')) return bytes;
    text_.assign(bytes.data(), bytes.size());
  } else {
    text_.clear();
    AppendUnits(bytes);
  }
  UnifyLineEnds();
  return text_;
}

// Without a BOM, wide text is known by the zeros beside its first character, which is ASCII in all
// our formats.
void TextDecoder::Detect(absl::string_view start) {
  const auto zero = [&](size_t i) { return i < start.size() && start[i] == '\0'; };
  big_endian_ = zero(0) || absl::StartsWith(start, "\xfe\xff");
  const bool little_endian = !big_endian_ && (zero(1) || absl::StartsWith(start, "\xff\xfe"));
  if (big_endian_) {
    unit_bytes_ = zero(0) && zero(1) ? 4 : 2;
  } else if (little_endian) {
    unit_bytes_ = zero(2) && zero(3) ? 4 : 2;
  } else {
    unit_bytes_ = 1;
  }
}

void TextDecoder::AppendUnits(absl::string_view bytes) {
  for (; bytes.size() >= unit_bytes_; bytes.remove_prefix(unit_bytes_)) {
    uint32_t unit = 0;
    for (int i = 0; i < unit_bytes_; ++i) {
      unit = unit << 8 | static_cast<uint8_t>(bytes[big_endian_ ? i : unit_bytes_ - 1 - i]);
    }
    const uint32_t high = std::exchange(high_surrogate_, 0);
    if (high != 0 && IsLowSurrogate(unit)) {
      AppendCharacter(0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)), text_);
      continue;
    }
    if (high != 0) AppendCharacter(kReplacementCharacter, text_);
    if (IsHighSurrogate(unit)) {
      high_surrogate_ = unit;
    } else {
      AppendCharacter(unit, text_);
    }
  }
  partial_unit_ = !bytes.empty();
}

void TextDecoder::UnifyLineEnds() {
  size_t kept = 0;
  for (const char c : text_) {
    if (c != '\n' || !after_carriage_return_) text_[kept++] = c == '\r' ? '\n' : c;
    after_carriage_return_ = c == '\r';
  }
  text_.resize(kept);
}

size_t ValidUtf8Prefix(absl::string_view text) {
  const char* const bytes = text.data();
  const size_t size = text.size();
  size_t valid = 0;
  while (valid < size) {
    const size_t length = (bytes[valid] & 0x80) == 0 ? 1 : SequenceLength(text.substr(valid));
    if (length == 0) break;
    valid += length;
  }
  return valid;
}

std::string RepairUtf8(absl::string_view text) {
  std::string repaired;
  while (true) {
    const size_t valid = ValidUtf8Prefix(text);
    repaired.append(text.data(), valid);
    if (valid == text.size()) return repaired;
    AppendCharacter(static_cast<uint8_t>(text[valid]), repaired);
    text.remove_prefix(valid + 1);
  }
}

}  // namespace metagate
