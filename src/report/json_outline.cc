#include "metagate/report/json_outline.h"

#include <algorithm>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "metagate/report/escape.h"

namespace metagate::report {
namespace {

// An array or object that is open, and the member that the scan has come to.
struct OpenContainer {
  bool is_array = false;
  int64_t index = -1;
  absl::string_view key;
  bool expects_key = true;
};
using OpenContainers = std::vector<OpenContainer>;

size_t TokenEnd(absl::string_view json, size_t start) {
  if (json[start] != '"')
    return std::min(json.find_first_of(",:[]{}\" \t\r\n", start), json.size());
  size_t at = start + 1;
  while (at < json.size() && json[at] != '"') at += json[at] == '\\' ? 2 : 1;
  return std::min(at + 1, json.size());
}

// The offset of the first value for which `stop` holds, given the containers around it.
std::optional<size_t> ScanValues(absl::string_view json,
                                 absl::FunctionRef<bool(const OpenContainers&)> stop) {
  OpenContainers open;
  for (size_t at = 0; at < json.size();) {
    const char c = json[at];
    if (absl::StrContains(",:]} \t\r\n", c)) {
      if ((c == ']' || c == '}') && !open.empty()) open.pop_back();
      ++at;
      continue;
    }
    const bool opens = c == '[' || c == '{';
    const size_t end = opens ? at + 1 : TokenEnd(json, at);
    if (c == '"' && !open.empty() && !open.back().is_array && open.back().expects_key) {
      open.back().key = json.substr(at + 1, end - at - 2);
      open.back().expects_key = false;
    } else {
      if (!open.empty()) {
        ++open.back().index;
        open.back().expects_key = true;
      }
      if (stop(open)) return at;
      if (opens) open.push_back({.is_array = c == '['});
    }
    at = end;
  }
  return std::nullopt;
}

}  // namespace

std::optional<size_t> FindExcess(absl::string_view json, size_t depth, int64_t values) {
  return ScanValues(
      json, [&](const OpenContainers& open) { return open.size() > depth || --values < 0; });
}

size_t FindValue(absl::string_view json, absl::string_view path) {
  const auto is_at_path = [&](const OpenContainers& open) {
    absl::string_view rest = path;
    for (const OpenContainer& c : open) {
      const std::string step = c.is_array ? absl::StrCat("[", c.index, "]")
                                          : absl::StrCat(".", c.key.substr(0, path.size()));
      if (!absl::StartsWith(rest, step)) return false;
      rest.remove_prefix(step.size());
    }
    return rest.empty();
  };
  return ScanValues(json, is_at_path).value_or(0);
}

std::string LineAndColumn(absl::string_view text, size_t offset) {
  const absl::string_view before = text.substr(0, offset);
  const size_t line_start = before.rfind('\n') + 1;  // npos + 1 is 0.
  return absl::StrCat(std::ranges::count(before, '\n') + 1, ":",
                      Width(before.substr(line_start)) + 1);
}

}  // namespace metagate::report
