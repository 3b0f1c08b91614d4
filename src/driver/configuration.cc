#include "metagate/driver/configuration.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "metagate/core/status.h"
#include "metagate/expectations/toml.h"
#include "metagate/io/file.h"

namespace metagate {
namespace {

// False if the node is no single value.
bool AddWord(const toml::node& node, Configuration::Key& key) {
  if (node.is_string()) key.values.push_back(node.as_string()->get());
  if (node.is_integer()) key.values.push_back(absl::StrCat(node.as_integer()->get()));
  if (node.is_floating_point()) key.values.push_back(absl::StrCat(node.as_floating_point()->get()));
  if (node.is_boolean()) key.values.emplace_back(node.as_boolean()->get() ? "true" : "false");
  key.is_boolean |= node.is_boolean();
  return node.is_string() || node.is_number() || node.is_boolean();
}

absl::StatusOr<Configuration> ReadConfiguration(const std::string& file) {
  METAGATE_ASSIGN_OR_RETURN(const std::string text, ReadText(file, kMaxProjectFileBytes));
  // Another tool's file is not ours to find fault with.
  return absl::StrContains(text, "metagate") ? ParseConfiguration(text, file) : Configuration();
}

}  // namespace

absl::StatusOr<Configuration> ParseConfiguration(absl::string_view text, const std::string& file) {
  METAGATE_ASSIGN_OR_RETURN(const toml::table root, ParseToml(text, file));
  const auto location = [&](const toml::node& node) {
    return absl::StrCat(file, ":", node.source().begin.line);
  };
  const toml::node* table = root["tool"]["metagate"].node();
  if (table == nullptr) return Configuration();
  if (!table->is_table()) return BadInput(location(*table) + ": tool.metagate must be a table");
  Configuration configuration{file};
  for (const auto& [spelling, node] : *table->as_table()) {
    const std::string name =
        absl::StrReplaceAll(absl::AsciiStrToLower(std::string(spelling.str())), {{"_", "-"}});
    const auto [key, is_new] = configuration.keys.insert({name, {.location = location(node)}});
    const auto add = [&](const toml::node& each) { return AddWord(each, key->second); };
    if (!is_new) return BadInput(location(node) + ": this key is given twice");
    if (node.is_array() ? !std::all_of(node.as_array()->begin(), node.as_array()->end(), add)
                        : !add(node)) {
      return BadInput(location(node),
                      ": a value must be a string, a number, true, false or a list of those");
    }
  }
  return configuration;
}

absl::StatusOr<Configuration> LoadConfiguration(const std::string& file) {
  if (file == "none") return Configuration();
  if (!file.empty()) {
    METAGATE_ASSIGN_OR_RETURN(Configuration named, ReadConfiguration(file));
    if (named.file.empty()) return BadInput(file + ": it has no [tool.metagate]");
    return named;
  }
  std::error_code ignored;
  for (std::filesystem::path folder;; folder /= "..") {
    if (is_regular_file(folder / kProjectFile, ignored)) {
      METAGATE_ASSIGN_OR_RETURN(Configuration nearest, ReadConfiguration(folder / kProjectFile));
      if (!nearest.file.empty()) return nearest;
    }
    if (exists(folder / ".git", ignored) || equivalent(folder / ".", folder / "..", ignored) ||
        ignored)
      return Configuration();
  }
}

}  // namespace metagate
