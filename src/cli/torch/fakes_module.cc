#include "metagate/cli/torch/fakes_module.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "metagate/core/contains.h"
#include "metagate/core/limits.h"
#include "metagate/core/status.h"
#include "metagate/io/file.h"

namespace metagate::cli {
namespace {

constexpr absl::string_view kBetween = "\n\n\n";
constexpr absl::string_view kSignature = "# Written by `metagate suggest`";

std::string FirstLine(absl::string_view text) {
  return std::string(text.substr(0, text.find('\n')));
}

// Its digest tells whether anyone has changed the rest.
std::string SignatureOf(absl::string_view rest) {
  const auto digest = static_cast<uint32_t>(Fingerprint({.args = {{{}, std::string(rest)}}}));
  return absl::StrCat(kSignature, " (", absl::Hex(digest, absl::kZeroPad8),
                      "), which adds to it until it is edited.\n");
}

}  // namespace

absl::StatusOr<FakesModule> FakesModule::Read(const std::string& path) {
  FakesModule module;
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent) || std::filesystem::is_empty(path, absent))
    return module;
  const std::string text = ReadText(path, kMaxFileBytes).value_or("");
  const absl::string_view rest = absl::string_view(text).substr(text.find('\n') + 1);
  if (!absl::StartsWith(text, SignatureOf(rest))) {
    return BadInput(path,
                    absl::StartsWith(text, kSignature)
                        ? ": it has been edited since suggest wrote it"
                        : ": suggest did not write it",
                    ", so it is not overwritten; name another file");
  }
  module.definitions_ = absl::StrSplit(absl::StripTrailingAsciiWhitespace(rest), kBetween);
  for (const absl::string_view line : absl::StrSplit(module.definitions_.front(), '\n')) {
    if (absl::EndsWith(line, "F401")) module.imports_.emplace_back(line);
  }
  module.definitions_.erase(module.definitions_.begin());
  return module;
}

void FakesModule::Add(const std::string& definition) {
  const auto earlier = std::ranges::find(definitions_, FirstLine(definition), FirstLine);
  (earlier == definitions_.end() ? definitions_.emplace_back() : *earlier) = definition;
}

void FakesModule::AddImports(const WorkerOptions& worker, const std::string& path) {
  // A file has no one name to be imported by, and would register its ops again under another.
  for (const std::string& name : worker.imports) {
    const std::string line = absl::StrCat("import ", name, "  # noqa: F401");
    const auto is_of_name = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; };
    if (std::ranges::all_of(name, is_of_name) && !absl::EndsWith(name, ".py") &&
        name != std::filesystem::path(path).stem() && !Contains(imports_, line))
      imports_.push_back(line);
  }
}

std::string FakesModule::Text() const {
  const std::string functions = absl::StrJoin(definitions_, kBetween);
  std::string text =
      "\"\"\"Registers fakes, over any that exist. Import it after the ops are defined.\"\"\"\n\n";
  for (const char* name : {"functools", "math"}) {
    if (absl::StrContains(functions, absl::StrCat(name, ".")))
      absl::StrAppend(&text, "import ", name, "\n");
  }
  absl::StrAppend(&text, absl::EndsWith(text, "\n\n") ? "" : "\n", "import torch");
  if (!imports_.empty()) absl::StrAppend(&text, "\n\n", absl::StrJoin(imports_, "\n"));
  absl::StrAppend(&text, kBetween, functions, "\n");
  return SignatureOf(text) + text;
}

}  // namespace metagate::cli
