#include "metagate/io/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace metagate {
namespace {

class Converter {
 public:
  Converter(const char* from, const char* to) : state_(iconv_open(to, from)) {}
  Converter(const Converter&) = delete;
  ~Converter() { iconv_close(state_); }

  // Takes the valid start off `bytes` and appends it, converted, to `out` unless that is null.
  // Returns 0 or iconv's errno, which is EBADF if the C library lacks one of the encodings.
  int Consume(absl::string_view& bytes, std::string* out) {
    char* in = const_cast<char*>(bytes.data());
    size_t left = bytes.size();
    int error = E2BIG;
    for (std::array<char, 1 << 16> buffer; error == E2BIG;) {
      char* end = buffer.data();
      size_t room = buffer.size();
      error = iconv(state_, &in, &left, &end, &room) == static_cast<size_t>(-1) ? errno : 0;
      if (out != nullptr) out->append(buffer.data(), end);
    }
    bytes = absl::string_view(in, left);
    return error;
  }

 private:
  iconv_t state_;
};

// Without a BOM, wide text is known by the zeros beside its first character, which is ASCII in all
// our formats.
std::string EncodingOf(absl::string_view start) {
  const auto zero = [&](size_t i) { return i < start.size() && start[i] == '\0'; };
  if (zero(0) && zero(1)) return "UTF-32BE";
  if (zero(0) || absl::StartsWith(start, "\xfe\xff")) return "UTF-16BE";
  if (!zero(1) && !absl::StartsWith(start, "\xff\xfe")) return "UTF-8";
  return zero(2) && zero(3) ? "UTF-32LE" : "UTF-16LE";
}

}  // namespace

std::optional<std::string> TextDecoder::Decode(absl::string_view bytes) {
  if (encoding_.empty()) encoding_ = EncodingOf(bytes);
  std::string converted;
  if (encoding_ != "UTF-8") {
    Converter converter(encoding_.c_str(), "UTF-8");
    absl::string_view rest = unfinished_.append(bytes.data(), bytes.size());
    int error = 0;
    while ((error = converter.Consume(rest, &converted)) == EILSEQ) {
      converted += "\uFFFD";
      rest.remove_prefix(encoding_.starts_with("UTF-16") ? 2 : 4);
    }
    if (error == EBADF) return std::nullopt;
    unfinished_ = std::string(rest);
    bytes = converted;
  }
  if (std::exchange(after_carriage_return_, absl::EndsWith(bytes, "\r"))) {
    absl::ConsumePrefix(&bytes, "\n");
  }
  return absl::StrReplaceAll(bytes, {{"\r\n", "\n"}, {"\r", "\n"}});
}

size_t ValidUtf8Prefix(absl::string_view text) {
  if (std::ranges::all_of(text, absl::ascii_isascii)) return text.size();
  thread_local Converter converter("UTF-8", "UTF-32LE");  // To UTF-8, iconv lets U+110000 pass.
  absl::string_view rest = text;
  return converter.Consume(rest, nullptr) == EBADF ? text.size() : text.size() - rest.size();
}

std::string RepairUtf8(absl::string_view text) {
  thread_local Converter latin1("ISO-8859-1", "UTF-8");
  std::string repaired;
  while (true) {
    const size_t valid = ValidUtf8Prefix(text);
    repaired.append(text.data(), valid);
    if (valid == text.size()) return repaired;
    absl::string_view stray = text.substr(valid, 1);
    latin1.Consume(stray, &repaired);
    text.remove_prefix(valid + 1);
  }
}

}  // namespace metagate
