#include "metagate/expectations/file.h"

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/expectations/text.h"
#include "metagate/expectations/toml.h"
#include "metagate/io/file.h"

namespace metagate {
namespace {

constexpr absl::string_view kNotOfSkips[] = {"kind",      "some",    "pins",
                                             "witnesses", "passing", "symptoms"};

class ExpectationReader {
 public:
  ExpectationReader(absl::string_view file, Letters letters) : file_(file), letters_(letters) {}

  absl::StatusOr<std::vector<Expectation>> Read(absl::string_view text) const {
    METAGATE_ASSIGN_OR_RETURN(const toml::table root, ParseToml(text, file_));
    METAGATE_RETURN_IF_ERROR(CheckVersion(root));
    std::vector<std::pair<const toml::table*, bool>> tables;
    for (const auto& [key, node] : root) {
      const std::string name(key.str());
      if (name == "version") continue;
      if (name != "expect" && name != "skip") {
        return Error(node, UnknownName("key", name, {"version", "expect", "skip"}));
      }
      absl::Status misplaced = Error(node, absl::StrCat("start each entry with [[", name, "]]"));
      if (!node.is_array()) return misplaced;
      for (const toml::node& element : *node.as_array()) {
        if (!element.is_table() || element.as_table()->is_inline()) return misplaced;
        tables.emplace_back(element.as_table(), name == "skip");
      }
    }
    std::ranges::sort(tables, {}, [](const auto& t) { return t.first->source().begin.line; });
    std::vector<Expectation> entries;
    for (const auto& [table, skip] : tables) {
      METAGATE_ASSIGN_OR_RETURN(entries.emplace_back(), ReadEntry(*table, skip));
    }
    return entries;
  }

 private:
  std::string Location(const toml::node& node) const {
    return absl::StrCat(file_, ":", node.source().begin.line);
  }

  absl::Status Error(const toml::node& node, absl::string_view cause) const {
    return BadInput(Location(node), ": ", cause);
  }

  // For a parser's "COLUMN: cause" about the text of a string.
  absl::Status ErrorWithin(const toml::node& node, const absl::Status& status) const {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(status.message(), absl::MaxSplits(": ", 1));
    uint32_t column = 0;
    if (!absl::SimpleAtoi(parts.first, &column)) return Error(node, status.message());
    return BadInput(Location(node), ":", node.source().begin.column + column, ": ", parts.second);
  }

  absl::Status CheckVersion(const toml::table& root) const {
    const toml::node* node = root.get("version");
    if (node == nullptr) {
      return root.empty() ? absl::OkStatus()
                          : Error(root, "the file must start with `version = 1`");
    }
    const int64_t version = node->value_exact<int64_t>().value_or(0);
    if (version < 1) return Error(*node, "version must be a whole number, from 1");
    if (version <= kExpectationsVersion) return absl::OkStatus();
    return Error(*node, absl::StrCat("the file has expectations format version ", version,
                                     ", and this metagate reads up to version ",
                                     kExpectationsVersion, "; use a newer metagate"));
  }

  // The elements of a list, or the one value that stands for a list.
  static std::vector<const toml::node*> Items(const toml::node& node) {
    if (!node.is_array()) return {&node};
    std::vector<const toml::node*> items;
    for (const toml::node& item : *node.as_array()) items.push_back(&item);
    return items;
  }

  absl::StatusOr<std::string> Text(const toml::node& node, absl::string_view key) const {
    if (!node.is_string()) return Error(node, absl::StrCat(key, " takes text in quotes"));
    return node.as_string()->get();
  }

  absl::StatusOr<std::vector<std::string>> Names(const toml::node& node,
                                                 absl::string_view key) const {
    std::vector<std::string> names;
    for (const toml::node* item : Items(node)) {
      METAGATE_ASSIGN_OR_RETURN(std::string name, Text(*item, key));
      absl::string_view bare = absl::StripAsciiWhitespace(name);
      const std::string sign = absl::ConsumePrefix(&bare, "!") ? "!" : "";
      name = sign + (key == "ops"                          ? UsualOpName(bare, letters_)
                     : absl::StartsWith(bare, "recorded:") ? std::string(bare)
                                                           : absl::AsciiStrToLower(bare));
      if (name.empty()) return Error(*item, absl::StrCat(key, " has an empty name"));
      names.push_back(std::move(name));
    }
    if (names.empty()) return Error(node, absl::StrCat(key, " is empty"));
    return names;
  }

  absl::Status ReadOps(const toml::node& node, std::vector<std::string>& ops) const {
    METAGATE_ASSIGN_OR_RETURN(ops, Names(node, "ops"));
    for (const absl::string_view op : ops) {
      if (IsGlob(op) || PlainName(op) == op) continue;
      return Error(node,
                   absl::StrCat("write ", Excerpt(op), " as ", Excerpt(PlainName(op)),
                                R"(; `when` can say "the call is in-place" or name the overload)"));
    }
    if (std::ranges::all_of(ops, [](const std::string& op) { return op[0] == '!'; })) {
      return Error(node, "ops leaves ops out but names none");
    }
    return absl::OkStatus();
  }

  absl::Status ReadSides(const toml::node& node, absl::string_view key,
                         std::vector<std::string>& sides) const {
    METAGATE_ASSIGN_OR_RETURN(sides, Names(node, key));
    if (Contains(sides, "*")) {
      std::erase_if(sides, [](const std::string& side) { return side[0] != '!'; });
    }
    std::ranges::stable_partition(sides, [](const std::string& side) { return side[0] != '!'; });
    return absl::OkStatus();
  }

  absl::Status ReadCases(const toml::node& node, absl::string_view key,
                         std::vector<Case>& cases) const {
    for (const toml::node* item : Items(node)) {
      METAGATE_ASSIGN_OR_RETURN(const std::string text, Text(*item, key));
      absl::StatusOr<Case> call = ParseCase(text, letters_);
      if (!call.ok()) return ErrorWithin(*item, call.status());
      cases.push_back(*std::move(call));
    }
    return cases.empty() ? Error(node, absl::StrCat(key, " is empty")) : absl::OkStatus();
  }

  absl::Status ReadPins(const toml::node& node, Expectation& entry) const {
    constexpr absl::string_view kForm =
        R"(write pins as { SUITE = "COUNT DIGEST", ops = [...] }, or leave them to --update)";
    for (const toml::node* item : Items(node)) {
      if (!item->is_table() || !item->as_table()->is_inline()) return Error(*item, kForm);
      std::vector<std::string> ops = entry.ops;
      Pins pins;
      for (const auto& [key, value] : *item->as_table()) {
        if (key == "ops") {
          METAGATE_RETURN_IF_ERROR(ReadOps(value, ops));
          continue;
        }
        const std::pair<std::string, std::string> parts =
            absl::StrSplit(value.value_or(std::string()), absl::MaxSplits(' ', 1));
        Pin& pin = pins[std::string(key.str())];
        if (!absl::SimpleAtoi(parts.first, &pin.count) || pin.count < 0 ||
            !absl::SimpleHexAtoi(parts.second, &pin.digest)) {
          return Error(value, kForm);
        }
      }
      for (const std::string& op : ops) {
        if (IsGlob(op)) return Error(*item, "pins must name their ops, not by a glob");
        // An op that was taken out of `ops` by hand leaves its pins behind.
        if (NamesOp(entry, op) && !entry.pins.emplace(op, pins).second) {
          return Error(*item, absl::StrCat(Excerpt(op), " is pinned twice"));
        }
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadField(absl::string_view key, const toml::node& node, Expectation& entry) const {
    if (key == "ops") return ReadOps(node, entry.ops);
    if (key == "meta") return ReadSides(node, key, entry.meta);
    if (key == "real") return ReadSides(node, key, entry.real);
    if (key == "cases") return ReadCases(node, key, entry.cases);
    if (key == "witnesses") return ReadCases(node, key, entry.witnesses);
    if (key == "passing") return ReadCases(node, key, entry.passing);
    if (key == "symptoms") {
      for (const toml::node* item : Items(node)) {
        METAGATE_ASSIGN_OR_RETURN(entry.symptoms.emplace_back(), Text(*item, key));
        absl::RemoveExtraAsciiWhitespace(&entry.symptoms.back());
      }
      return absl::OkStatus();
    }
    if (key == "pins") return ReadPins(node, entry);
    if (key == "suites") {
      METAGATE_ASSIGN_OR_RETURN(entry.suites, Names(node, key));
      return absl::OkStatus();
    }
    if (key == "some") {
      entry.some = node.value_or(false);
      return node.is_boolean() ? absl::OkStatus() : Error(node, "some takes true or false");
    }
    METAGATE_ASSIGN_OR_RETURN(const std::string text, Text(node, key));
    if (key == "kind") {
      const absl::StatusOr<Kind> kind = ParseKind(absl::StripAsciiWhitespace(text));
      if (!kind.ok()) return Error(node, kind.status().message());
      entry.kind = *kind;
    } else if (key == "when") {
      const absl::StatusOr<Condition> when = Condition::Parse(text);
      if (!when.ok()) return ErrorWithin(node, when.status());
      entry.when = *when;
    } else if (key == "versions") {
      entry.versions = std::string(absl::StripAsciiWhitespace(text));
      const absl::Status status = CheckVersionRange(entry.versions);
      if (!status.ok()) return Error(node, status.message());
    } else if (key == "link") {
      entry.link = text;
    } else {
      entry.reason = text;
      if (absl::StripAsciiWhitespace(text).empty()) return Error(node, "the reason is blank");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Expectation> ReadEntry(const toml::table& table, bool skip) const {
    const std::vector<std::string> keys(std::begin(kExpectationKeys), std::end(kExpectationKeys));
    for (const auto& [key, node] : table) {
      const std::string name(key.str());
      if (!Contains(keys, name)) {
        return Error(node, UnknownName("key", name, keys));
      }
      if (skip && Contains(kNotOfSkips, name)) {
        return Error(node, absl::StrCat("a skip takes no ", name, ", since its cases do not run"));
      }
    }
    Expectation entry{.skip = skip,
                      .location = Location(table),
                      .folder = std::filesystem::path(std::string(file_)).parent_path()};
    for (const std::string& key : keys) {
      if (const toml::node* node = table.get(key)) {
        METAGATE_RETURN_IF_ERROR(ReadField(key, *node, entry));
      } else if (key == "ops" || key == "reason" ||
                 (!skip && (key == "meta" || key == "real" ||
                            (key == "kind" && !table["some"].value_or(false))))) {
        return Error(table, absl::StrCat("the entry has no ", key, ", which is required"));
      }
    }
    if (entry.witnesses.empty()) return entry;
    if (!entry.kind) return Error(table, "an entry with witnesses needs a kind");
    for (const Case& witness : entry.witnesses) {
      if (entry.ops.size() == 1 && entry.ops[0] == PlainName(witness.op.view())) continue;
      return Error(*table.get("witnesses"),
                   absl::StrCat("an entry with witnesses is for their op alone; write ops = ",
                                Excerpt(PlainName(witness.op.view()))));
    }
    return entry;
  }

  absl::string_view file_;
  Letters letters_;
};

}  // namespace

absl::StatusOr<std::vector<Expectation>> ParseExpectations(absl::string_view text,
                                                           absl::string_view name,
                                                           Letters letters) {
  return ExpectationReader(name, letters).Read(text);
}

absl::StatusOr<std::vector<Expectation>> LoadExpectations(const std::string& path,
                                                          Letters letters) {
  METAGATE_ASSIGN_OR_RETURN(const std::string text, ReadText(path, kMaxExpectationsBytes));
  return ParseExpectations(text, path, letters);
}

}  // namespace metagate
