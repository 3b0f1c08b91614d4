#include "metagate/core/notation_scanner.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/text.h"

namespace metagate {
namespace {

constexpr size_t kLongestToken = 256;

double ToDouble(const Value& number) {
  const auto* integer = number.As<int64_t>();
  return integer != nullptr ? static_cast<double>(*integer) : *number.As<double>();
}

void AppendCodePoint(uint32_t code, std::string& out) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  const int tail = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>((0xFF80 >> tail & 0xF0) | code >> (6 * tail));
  for (int i = tail - 1; i >= 0; --i) out += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

}  // namespace

void NotationScanner::FailAt(size_t position, absl::string_view cause) {
  if (ok()) status_ = BadInput(ColumnAt(text_, position), ": ", cause);
  at_ = text_.size();
}

void NotationScanner::Expected(absl::string_view what) {
  constexpr size_t kShown = 24;
  const size_t position = Position();
  size_t end = std::min(text_.size(), position + kShown);
  while (end > position && end < text_.size() && (text_[end] & 0xC0) == 0x80) --end;
  FailAt(position, absl::StrCat("expected ", what, ", found ",
                                AtEnd() ? "the end of the line"
                                        : Excerpt(text_.substr(position, end - position))));
}

size_t NotationScanner::Position() {
  while (const size_t size = SpaceAtStart(text_.substr(at_))) at_ += size;
  return at_;
}

void NotationScanner::Rewind(size_t position) {
  if (ok()) at_ = position;
}

bool NotationScanner::Accept(char c) {
  if (AtEnd() || text_[at_] != c) return false;
  ++at_;
  return true;
}

bool NotationScanner::Accept(absl::string_view word) {
  const absl::string_view rest = text_.substr(Position());
  if (!absl::StartsWithIgnoreCase(rest, word)) return false;
  if (rest.size() > word.size() && IsNameCharacter(word.back()) &&
      IsNameCharacter(rest[word.size()]))
    return false;
  at_ += word.size();
  return true;
}

void NotationScanner::Expect(char c) {
  if (!Accept(c)) Expected(std::string{'"', c, '"'});
}

absl::string_view NotationScanner::Name(absl::string_view extra) {
  const size_t start = Position();
  while (at_ < text_.size() &&
         (IsNameCharacter(text_[at_]) || absl::StrContains(extra, text_[at_])))
    ++at_;
  if (at_ - start <= kLongestToken) return text_.substr(start, at_ - start);
  FailAt(start, absl::StrCat("this name is too long; the limit is ", kLongestToken, " characters"));
  return "";
}

int64_t NotationScanner::Count(absl::string_view what, int64_t most) {
  const size_t start = Position();
  int64_t count = 0;
  const auto [end, error] =
      std::from_chars(text_.data() + start, text_.data() + text_.size(), count);
  if (error == std::errc::invalid_argument) {
    Expected(what);
  } else if (text_[start] == '-') {
    FailAt(start, absl::StrCat(what, " cannot be negative"));
  } else if (error != std::errc() || count > most) {
    FailAt(start, absl::StrCat("this number is too large for ", what));
  } else {
    at_ = end - text_.data();
    return count;
  }
  return 0;
}

std::optional<Value> NotationScanner::Real() {
  const size_t start = Position();
  const bool negative = Accept('-');
  if (!negative) Accept('+');
  const char* first = text_.data() + Position();
  const char* last = text_.data() + text_.size();
  double real = 0;
  const auto [end, error] = std::from_chars(first, last, real);
  // "info" and "nancy" are names that only begin as numbers do.
  const bool name = absl::ascii_isalpha(Peek()) && end != last && IsNameCharacter(*end) &&
                    absl::ascii_tolower(*end) != 'j';
  if (error == std::errc::invalid_argument || name || Peek() == '-') {
    Rewind(start);
    return std::nullopt;
  }
  at_ = end - text_.data();
  const bool complex_part = end != last && absl::StrContains("jJ+-", *end);
  if (std::all_of(first, end, absl::ascii_isdigit) && !complex_part) {
    uint64_t size = 0;
    if (std::from_chars(first, end, size).ec != std::errc() ||
        size > uint64_t{INT64_MAX} + negative) {
      FailAt(start, "this integer does not fit in 64 bits");
    }
    return static_cast<int64_t>(negative ? 0 - size : size);
  }
  if (error != std::errc()) FailAt(start, "this number is out of range");
  return negative ? -real : real;
}

bool NotationScanner::AcceptImaginaryUnit() {
  if (at_ == text_.size() || absl::ascii_tolower(text_[at_]) != 'j') return false;
  ++at_;
  return true;
}

std::optional<Value> NotationScanner::Number() {
  std::optional<Value> first = Real();
  if (!first) return first;
  if (AcceptImaginaryUnit()) return std::complex<double>(0, ToDouble(*first));
  if (Peek() != '+' && Peek() != '-') return first;
  const std::optional<Value> second = Real();
  if (second && AcceptImaginaryUnit())
    return std::complex<double>(ToDouble(*first), ToDouble(*second));
  Expected("an imaginary part, as in 2+1j");
  return first;
}

void NotationScanner::TakeCharacter(std::string& out) {
  constexpr absl::string_view kLetters = "\\\"'nrtbf/";
  constexpr absl::string_view kMeanings = "\\\"'\n\r\t\b\f/";
  const char letter = text_[at_] == '\\' && at_ + 1 < text_.size() ? text_[at_ + 1] : ' ';
  if (const size_t index = kLetters.find(letter); index != absl::string_view::npos) {
    out += kMeanings[index];
    at_ += 2;
    return;
  }
  const size_t length = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
  if (length > 0 && at_ + 2 + length <= text_.size()) {
    const char* digits = text_.data() + at_ + 2;
    uint32_t code = 0;
    const bool whole = std::from_chars(digits, digits + length, code, 16).ptr == digits + length;
    if (whole && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF)) {
      AppendCodePoint(code, out);
      at_ += 2 + length;
      return;
    }
  }
  out += text_[at_++];
}

std::string NotationScanner::Quoted() {
  const size_t start = Position();
  const char quote = text_[at_++];
  std::string out;
  while (at_ < text_.size() && text_[at_] != quote) TakeCharacter(out);
  if (!Accept(quote)) FailAt(start, "this string has no closing quote");
  return out;
}

std::string NotationScanner::Message(absl::string_view stop) {
  at_ = text_.size() - absl::StripLeadingAsciiWhitespace(text_.substr(at_)).size();
  const size_t end =
      absl::StripTrailingAsciiWhitespace(text_.substr(0, text_.find(stop, at_))).size();
  std::string out;
  while (at_ < end) TakeCharacter(out);
  // Spaces at the ends are dropped even if they were escaped, since they print unescaped.
  out.erase(out.find_last_not_of(' ') + 1);
  return out.erase(0, out.find_first_not_of(' '));
}

}  // namespace metagate
