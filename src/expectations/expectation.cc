#include "metagate/expectations/expectation.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "metagate/core/contains.h"
#include "metagate/core/side.h"
#include "metagate/core/text.h"

namespace metagate {
namespace {

// Sides that a shared file may name though this machine or this subject lacks them.
constexpr absl::string_view kWellKnownSides[] = {
    "meta", "fake", "fake-symbolic", "cpu", "cuda", "cuda-dry", "cuda-emulated", "xpu",
    "mps",  "xla",  "hpu",           "ipu", "npu",  "mlu",      "mtia",          "musa"};

// Takes the numbers from the front of "2.14.1+cpu".
std::vector<int> ConsumeRelease(absl::string_view& text) {
  std::vector<int> numbers;
  for (absl::string_view rest = text; numbers.empty() || absl::ConsumePrefix(&rest, ".");) {
    const size_t digits = std::min(rest.find_first_not_of("0123456789"), rest.size());
    int number = 0;
    if (!absl::SimpleAtoi(rest.substr(0, digits), &number)) break;
    numbers.push_back(number);
    text = rest = rest.substr(digits);
  }
  return numbers;
}

// Whether the release is in the range; nothing if the range is malformed. A bound is compared on
// the numbers that it has, so "==2.14" and "<=2.14" both take in 2.14.1.
std::optional<bool> ReleaseIsInRange(const std::vector<int>& release, absl::string_view range) {
  bool inside = true;
  for (absl::string_view bound : absl::StrSplit(range, ',')) {
    bound = absl::StripAsciiWhitespace(bound);
    const absl::string_view sign = bound.substr(0, bound.find_first_not_of("<>=!"));
    bound = absl::StripLeadingAsciiWhitespace(bound.substr(sign.size()));
    const std::vector<int> limit = ConsumeRelease(bound);
    if (limit.empty() || !(bound.empty() || bound == ".*")) return std::nullopt;
    std::vector<int> own = release;
    own.resize(limit.size());
    if (sign.empty() || sign == "==" || sign == "!=") {
      inside = inside && (own == limit) == (sign != "!=");
    } else if (sign == "<" || sign == ">=") {
      inside = inside && (own < limit) == (sign == "<");
    } else if (sign == ">" || sign == "<=") {
      inside = inside && (own > limit) == (sign == ">");
    } else {
      return std::nullopt;
    }
  }
  return inside;
}

constexpr absl::string_view kDry = "-dry";

bool SameRecording(absl::string_view name, absl::string_view side, const std::string& folder) {
  if (!absl::StartsWith(name, "recorded:") || !absl::StartsWith(side, "recorded:")) return false;
  const std::string canonical = CanonicalSide(side);
  return CanonicalSide(name) == canonical || CanonicalSide(name, folder) == canonical;
}

}  // namespace

bool NamesOp(const Expectation& entry, absl::string_view op) {
  bool named = false;
  for (absl::string_view pattern : entry.ops) {
    const bool left_out = absl::ConsumePrefix(&pattern, "!");
    if (!GlobMatches(pattern, op)) continue;
    if (left_out) return false;
    named = true;
  }
  return named;
}

bool NamesSide(const std::vector<std::string>& sides, absl::string_view side,
               const std::string& folder) {
  const absl::string_view bare = side.substr(side.find(':') + 1);
  const auto is_it = [](absl::string_view name, absl::string_view side) {
    return absl::StripSuffix(name, kDry) == absl::StripSuffix(side, kDry);
  };
  bool any = true;
  bool named = false;
  for (absl::string_view name : sides) {
    const bool left_out = absl::ConsumePrefix(&name, "!");
    const bool same = is_it(name, side) || is_it(name, bare) || SameRecording(name, side, folder);
    if (left_out && same) return false;
    any = any && left_out;
    named = named || same;
  }
  return any || named;
}

bool IsForDryRunAlone(const Expectation& entry) {
  return !entry.real.empty() && std::ranges::all_of(entry.real, [](const std::string& name) {
    return name[0] != '!' && absl::EndsWith(name, kDry);
  });
}

bool NamesSides(const Expectation& entry, absl::string_view meta, absl::string_view real) {
  // What a dry run cannot check, or is kept from, is no excuse on a GPU.
  if ((entry.skip || entry.kind == Kind::kUnchecked) && IsForDryRunAlone(entry) &&
      !absl::EndsWith(real, kDry))
    return false;
  return NamesSide(entry.meta, meta, entry.folder) && NamesSide(entry.real, real, entry.folder);
}

bool NamesVersion(const Expectation& entry, absl::string_view version) {
  if (entry.versions.empty()) return true;
  const std::vector<int> release = ConsumeRelease(version);
  return !release.empty() && ReleaseIsInRange(release, entry.versions).value_or(false);
}

absl::Status CheckVersionRange(absl::string_view range) {
  if (range.empty() || ReleaseIsInRange({}, range).has_value()) return absl::OkStatus();
  return BadInput(Excerpt(range), R"( is not a range of versions, such as ">=2.10, <2.15")");
}

absl::Status CheckSideNames(const Expectation& entry, const std::string& subject,
                            absl::Span<const std::string> known,
                            absl::FunctionRef<bool(const std::string& side)> exists) {
  const std::vector<std::string> prefixes = {subject, "recorded"};
  for (const std::vector<std::string>* sides : {&entry.meta, &entry.real}) {
    for (absl::string_view name : *sides) {
      name = absl::StripPrefix(name, "!");
      std::string problem;
      const absl::string_view prefix = name.substr(0, name.find(':'));
      const bool prefixed = prefix != name && !Contains(known, prefix);  // "cuda:1"
      if (prefixed && prefix != subject) {
        const std::string* closest = ClosestName(prefix, prefixes);
        if (closest != nullptr && *closest != prefix)
          problem = UnknownName("subject", prefix, prefixes);
      } else {
        if (prefixed) name.remove_prefix(prefix.size() + 1);
        const std::string bare(name.substr(0, name.find_first_of(":@")));
        if (!Contains(known, bare) && !Contains(kWellKnownSides, bare) &&
            (prefixed || ClosestName(bare, known)) && !exists(bare))
          problem = UnknownName("side", bare, known);
      }
      if (!problem.empty()) return BadInput(entry.location + ": " + problem);
    }
  }
  return absl::OkStatus();
}

bool Covers(const Expectation& entry, const Op& op, const Case& call) {
  return (entry.cases.empty() || Contains(entry.cases, call)) && !Contains(entry.passing, call) &&
         entry.when.Holds(op, call);
}

}  // namespace metagate
