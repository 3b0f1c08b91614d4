#include "metagate/expectations/text.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"
#include "metagate/expectations/toml.h"

namespace metagate {
namespace {

constexpr size_t kTomlColumns = 100;

// The position after the string that starts at `at`.
size_t SkipTomlString(absl::string_view text, size_t at) {
  const char quote = text[at];
  const std::string triple(3, quote);
  const bool multiline = text.substr(at, 3) == triple;
  for (at += multiline ? 3 : 1; at < text.size(); ++at) {
    if (quote == '"' && text[at] == '\\') {
      ++at;
    } else if (multiline && text.substr(at, 3) == triple) {
      // Up to two more quotes belong to the string.
      return std::min({text.find_first_not_of(quote, at), at + 5, text.size()});
    } else if (!multiline && text[at] == quote) {
      return at + 1;
    } else if (!multiline && text[at] == '\n') {
      return at;
    }
  }
  return text.size();
}

TomlStatement FirstTomlStatement(absl::string_view text) {
  TomlStatement statement;
  size_t equals = absl::string_view::npos;
  size_t content_end = 0;
  int depth = 0;
  int dots = 0;
  size_t at = 0;
  while (at < text.size() && (text[at] != '\n' || depth > 0)) {
    const char c = text[at];
    if (c == '#') {
      statement.comments.push_back(text.substr(at, text.find('\n', at) - at));
      at += statement.comments.back().size();
      continue;
    }
    if (c == '[' && content_end == 0) statement.header = true;
    if (c == '=' && depth == 0) equals = std::min(equals, at);
    depth += (c == '[' || c == '{' ? 1 : 0) - (c == ']' || c == '}' ? 1 : 0);
    dots = c == ',' || c == '=' ? 0 : dots + (c == '.' ? 1 : 0);
    statement.nesting = std::max(statement.nesting, depth + dots);
    at = c == '"' || c == '\'' ? SkipTomlString(text, at) : at + 1;
    if (!absl::ascii_isspace(c)) content_end = at;
  }
  statement.text = text.substr(0, at + 1);
  if (equals != absl::string_view::npos) {
    statement.key = absl::StripAsciiWhitespace(text.substr(0, equals));
    if (statement.key.size() > 2 && absl::StrContains("\"'", statement.key[0])) {
      statement.key = statement.key.substr(1, statement.key.size() - 2);
    }
    statement.value = absl::StripAsciiWhitespace(text.substr(equals + 1, content_end - equals - 1));
  }
  return statement;
}

std::string TomlStrings(const std::vector<std::string>& items, size_t column,
                        absl::string_view indent = "") {
  const std::vector<std::string> quoted = Mapped(items, &TomlString);
  std::string joined = absl::StrJoin(quoted, ", ");
  if (items.size() < 2) return joined;
  if (column + joined.size() + 2 <= kTomlColumns) return absl::StrCat("[", joined, "]");
  std::string text = "[";
  column = kTomlColumns;
  for (const std::string& item : quoted) {
    if (column + item.size() + 2 > kTomlColumns) {
      absl::StrAppend(&text, "\n ", indent);
      column = indent.size() + 1;
    }
    absl::StrAppend(&text, " ", item, ",");
    column += item.size() + 2;
  }
  return absl::StrCat(text, "\n", indent, "]");
}

// Without `ops`, for all of the entry's.
std::string TomlPins(const Pins& pins, const std::vector<std::string>& ops) {
  std::vector<std::string> fields;
  for (const auto& [part, pin] : pins) {
    const bool bare = !part.empty() && std::ranges::all_of(part, [](char c) {
      return absl::ascii_isalnum(c) || c == '-' || c == '_';
    });
    fields.push_back(
        absl::StrFormat("%s = \"%d %08x\"", bare ? part : TomlString(part), pin.count, pin.digest));
  }
  if (!ops.empty()) {
    fields.push_back("ops = " + TomlStrings(ops, absl::StrJoin(fields, ", ").size() + 15, "  "));
  }
  return fields.empty() ? "{}" : absl::StrCat("{ ", absl::StrJoin(fields, ", "), " }");
}

std::string TomlPinsOf(const Expectation& entry) {
  std::vector<std::pair<Pins, std::vector<std::string>>> groups;
  for (const auto& [op, pins] : entry.pins) {
    auto group = std::ranges::find(groups, pins, [](const auto& g) { return g.first; });
    (group == groups.end() ? groups.emplace_back(pins, 0) : *group).second.push_back(op);
  }
  if (groups.empty()) return "";
  if (std::ranges::is_permutation(groups[0].second, entry.ops))
    return TomlPins(groups[0].first, {});
  std::string text = "[\n";
  for (const auto& [pins, ops] : groups) absl::StrAppend(&text, "  ", TomlPins(pins, ops), ",\n");
  return text + "]";
}

// The value of a key as it is written; empty if the key is left out.
std::string TomlValueOf(const Expectation& entry, absl::string_view key) {
  const auto text = [](absl::string_view value) { return value.empty() ? "" : TomlString(value); };
  const auto list = [&](const std::vector<std::string>& items) {
    return TomlStrings(items, key.size() + 3);
  };
  if (key == "meta" || key == "real") {
    std::vector<std::string> sides = key == "meta" ? entry.meta : entry.real;
    if (sides.empty() ? !entry.skip : sides[0][0] == '!') sides.insert(sides.begin(), "*");
    return list(sides);
  }
  const auto cases = [&](const std::vector<Case>& calls) {
    return list(Mapped(calls, [](const Case& call) { return ToString(call); }));
  };
  if (key == "cases") return cases(entry.cases);
  if (key == "witnesses") return cases(entry.witnesses);
  if (key == "passing") return cases(entry.passing);
  if (key == "symptoms") return list(entry.symptoms);
  if (key == "ops") return list(entry.ops);
  if (key == "kind") return text(entry.kind ? Name(*entry.kind) : "");
  if (key == "when") return text(entry.when.ToString());
  if (key == "some") return entry.some ? "true" : "";
  if (key == "suites") return list(entry.suites);
  if (key == "versions") return text(entry.versions);
  if (key == "reason") return text(entry.reason);
  return key == "link" ? text(entry.link) : TomlPinsOf(entry);
}

}  // namespace

std::vector<TomlStatement> SplitToml(absl::string_view text) {
  std::vector<TomlStatement> statements;
  for (int line = 1; !text.empty();) {
    TomlStatement& statement = statements.emplace_back(FirstTomlStatement(text));
    statement.line = line;
    line += static_cast<int>(std::ranges::count(statement.text, '\n'));
    text.remove_prefix(statement.text.size());
  }
  return statements;
}

std::string WithTomlValue(const TomlStatement& statement, absl::string_view value) {
  if (value.empty()) return CommentsOf({statement});
  const size_t begin = statement.value.data() - statement.text.data();
  const absl::string_view after = statement.text.substr(begin + statement.value.size());
  std::string text;
  for (const absl::string_view comment : statement.comments) {
    if (comment.data() < after.data()) absl::StrAppend(&text, comment, "\n");
  }
  return absl::StrCat(text, statement.text.substr(0, begin), value, after);
}

std::string PrintExpectation(const Expectation& entry) {
  std::string text = entry.skip ? "[[skip]]\n" : "[[expect]]\n";
  for (const absl::string_view key : kExpectationKeys) {
    const std::string value = TomlValueOf(entry, key);
    if (!value.empty()) absl::StrAppend(&text, key, " = ", value, "\n");
  }
  return text;
}

std::string EditExpectation(absl::Span<const TomlStatement> statements, const Expectation& before,
                            const Expectation& after) {
  std::vector<std::string> lines;
  for (const TomlStatement& statement : statements) lines.emplace_back(statement.text);
  size_t previous = 0;  // A new key goes after the one that is written before it.
  for (const absl::string_view key : kExpectationKeys) {
    const std::string value = TomlValueOf(after, key);
    const bool changed = value != TomlValueOf(before, key) ||
                         (key == "pins" && before.ops != after.ops && !after.pins.empty());
    const auto* const found = std::ranges::find(statements, key, &TomlStatement::key);
    if (found != statements.end()) {
      previous = found - statements.begin();
      if (changed) lines[previous] = WithTomlValue(*found, value);
    } else if (changed) {
      absl::StrAppend(&lines[previous], key, " = ", value, "\n");
    }
  }
  return absl::StrJoin(lines, "");
}

std::string CommentsOf(absl::Span<const TomlStatement> statements) {
  std::string text;
  for (const TomlStatement& statement : statements) {
    for (const absl::string_view comment : statement.comments)
      absl::StrAppend(&text, comment, "\n");
  }
  return text;
}

}  // namespace metagate
