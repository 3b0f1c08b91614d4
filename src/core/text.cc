#include "metagate/core/text.h"

#include <fnmatch.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace metagate {
namespace {

constexpr size_t kExcerptBytes = 60;

// Edits that turn one text into the other, letter case aside. Swapping two neighbours is one edit.
size_t EditDistance(absl::string_view a, absl::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return absl::ascii_tolower(a[i - 1]) == absl::ascii_tolower(b[j - 1]);
  };
  std::vector<size_t> before(b.size() + 1);
  std::vector<size_t> above(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    before.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j))
        row[j] = std::min(row[j], before[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

bool GlobMatches(absl::string_view pattern, absl::string_view text) {
  return fnmatch(std::string(pattern).c_str(), std::string(text).c_str(), FNM_NOESCAPE) == 0;
}

bool IsGlob(absl::string_view pattern) {
  return pattern.find_first_of("*?[") != absl::string_view::npos;
}

std::string Excerpt(absl::string_view text) {
  size_t length = std::min(text.size(), kExcerptBytes);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  return absl::StrCat("\"", absl::Utf8SafeCHexEscape(text.substr(0, length)),
                      length < text.size() ? "..." : "", "\"");
}

const std::string* ClosestName(absl::string_view name, absl::Span<const std::string> known) {
  constexpr size_t kLongestName = 200;
  name = name.substr(0, kLongestName);
  const std::string* best = nullptr;
  size_t best_distance = std::max<size_t>(2, name.size() / 3 + 1);
  for (const std::string& candidate : known) {
    size_t distance = EditDistance(name, candidate);
    // A name that lacks its prefix or its ending, as "zeta" or "mixed" do, is close too.
    if (name.size() > 3 && (absl::StartsWith(candidate, name) || absl::EndsWith(candidate, name))) {
      distance = std::min<size_t>(distance, 1);
    }
    if (distance < best_distance) {
      best = &candidate;
      best_distance = distance;
    }
  }
  return best;
}

std::string UnknownName(absl::string_view what, absl::string_view name,
                        absl::Span<const std::string> known) {
  constexpr size_t kLongestList = 16;
  std::string message = absl::StrCat("unknown ", what, " ", Excerpt(name));
  if (const std::string* best = ClosestName(name, known)) {
    absl::StrAppend(&message, "; did you mean \"", *best, "\"?");
  } else if (!known.empty() && known.size() <= kLongestList) {
    absl::StrAppend(&message, "; choose from ", absl::StrJoin(known, ", "));
  }
  return message;
}

std::string ShellQuote(absl::string_view word) {
  const bool plain = !word.empty() && std::ranges::all_of(word, [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-+./:,@=", c);
  });
  if (plain) return std::string(word);
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", R"('\'')"}}), "'");
}

std::string WithCommas(int64_t number) {
  std::string text = absl::StrCat(number);
  const int first_digit = number < 0 ? 1 : 0;
  for (int at = static_cast<int>(text.size()) - 3; at > first_digit; at -= 3)
    text.insert(at, 1, ',');
  return text;
}

std::string Counted(int64_t count, absl::string_view noun) {
  return absl::StrCat(WithCommas(count), " ", noun, count == 1 ? "" : "s");
}

}  // namespace metagate
