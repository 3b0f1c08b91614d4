// `metagate init`: finds a library's ops and a call of each, and writes its configuration.

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "metagate/cli/commands.h"
#include "metagate/cli/python.h"
#include "metagate/core/contains.h"
#include "metagate/core/limits.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/driver/check.h"
#include "metagate/driver/commands.h"
#include "metagate/driver/configuration.h"
#include "metagate/expectations/toml.h"
#include "metagate/io/dump_layout.h"
#include "metagate/io/file.h"
#include "metagate/report/block.h"
#include "metagate/samples/vary/search.h"

namespace metagate::cli {
namespace {

constexpr char kExamplesFile[] = "metagate-examples.txt";
constexpr char kKnownFile[] = "metagate-known.toml";

// The project's file with our table at its end, and its own bytes as they are.
absl::StatusOr<std::string> ConfiguredProject(const Options& options) {
  std::string table = "[tool.metagate]\n";
  const auto add = [&](const char* key, const std::vector<std::string>& values) {
    if (values.empty() || values[0].empty()) return;
    absl::StrAppend(&table, key, " = [", absl::StrJoin(Mapped(values, &TomlString), ", "), "]\n");
  };
  add("import", options.worker.imports);
  add("load", options.worker.loads);
  add("op", options.ops);
  add("examples", {kExamplesFile});
  add("expect", {kKnownFile});
  add("capability", {options.capability});

  std::ostringstream bytes;
  if (std::filesystem::exists(kProjectFile)) {
    METAGATE_RETURN_IF_ERROR(ReadText(kProjectFile, kMaxProjectFileBytes).status());
    bytes << std::ifstream(kProjectFile, std::ios::binary).rdbuf();
  }
  std::string text = bytes.str();
  METAGATE_ASSIGN_OR_RETURN(const Configuration earlier, ParseConfiguration(text, kProjectFile));
  if (!earlier.file.empty()) {
    return BadInput(kProjectFile, " has [tool.metagate] already, and init overwrites nothing");
  }
  if (!text.empty()) table.insert(0, absl::EndsWith(text, "\n") ? "\n" : "\n\n");
  text += absl::StrContains(text, "\r\n") ? absl::StrReplaceAll(table, {{"\n", "\r\n"}}) : table;
  METAGATE_RETURN_IF_ERROR(ParseConfiguration(text, kProjectFile).status());
  return text;
}

// A glob for each namespace in which the user's code registers ops.
absl::StatusOr<std::vector<std::string>> FindNamespaces(const Options& options,
                                                        const std::string& scratch) {
  const std::string path = scratch + "/namespaces";
  std::vector<std::string> args = {path, EnginePath(), options.capability_in_use};
  for (const std::string& library : options.worker.loads) args.push_back("--load=" + library);
  for (const std::string& name : options.worker.imports) args.push_back("--import=" + name);
  METAGATE_ASSIGN_OR_RETURN(const int code,
                            RunPythonModule(options.python, "metagate.torch.namespaces", args));
  if (code != 0) return BadInput("init wrote nothing");
  METAGATE_ASSIGN_OR_RETURN(const std::string text, ReadText(path, kMaxFileBytes));
  if (text.empty()) return Unavailable("that code registers no op; init wrote nothing");
  return absl::StrSplit(text, '\n');
}

struct FoundExamples {
  std::string lines;  // For the ops that were not captured.
  int64_t ops = 0;
  int64_t captured = 0;
  std::vector<std::string> uncalled;
};

absl::StatusOr<FoundExamples> SearchExamples(Options options) {
  options.budget = 0;
  options.checks = 0;
  options.operands.clear();
  PreparedCheck check(options);
  METAGATE_RETURN_IF_ERROR(check.Prepare());
  std::map<Symbol, std::vector<std::string>> calls;
  for (const Op& op : check.run().plan.ops) calls[op.name];
  check.run().policy.shrink = false;
  check.run().instruments.answers = [&](const Op& op, const std::vector<KernelAnswer>& answers) {
    for (const KernelAnswer& answer : answers) {
      if (answer.standing == KernelAnswer::kGiven &&
          !Contains(calls.at(op.name), ToString(answer.call)))
        calls.at(op.name).push_back(ToString(answer.call));
    }
  };
  METAGATE_RETURN_IF_ERROR(check.Run().status());

  FoundExamples found{.ops = std::ssize(calls)};
  std::string to_complete;
  for (const Op& op : check.run().plan.ops) {
    if (Contains(check.ops_of_examples(), op.name.view())) {
      ++found.captured;
    } else if (!calls[op.name].empty()) {
      absl::StrAppend(&found.lines, absl::StrJoin(calls[op.name], "\n"), "\n");
    } else {
      found.uncalled.push_back(op.name.str());
      absl::StrAppend(&to_complete, "# ", ToString(ToCase(vary::GuessCall(op.schemas.front()))),
                      "\n");
    }
  }
  if (!found.lines.empty())
    found.lines.insert(0,
                       "# Found by search. A call as your programs make it is a better example.\n");
  if (!to_complete.empty()) {
    absl::StrAppend(&found.lines,
                    "# No valid call of these was found. Correct each, and remove its #.\n",
                    to_complete);
  }
  return found;
}

}  // namespace

absl::StatusOr<int> RunInit(const Options& given) {
  Options options = given;
  const std::string values = absl::StrCat(kExamplesFile, kValuesSuffix);
  METAGATE_RETURN_IF_ERROR(ConfiguredProject(options).status());
  for (const std::string& path : {std::string(kExamplesFile), values, std::string(kKnownFile)}) {
    if (exists(std::filesystem::symlink_status(path)))
      return BadInput(path + " exists already, and init overwrites nothing");
  }
  METAGATE_RETURN_IF_ERROR(CheckWritable(kProjectFile));
  METAGATE_ASSIGN_OR_RETURN(const std::unique_ptr<ScratchDir> scratch, ScratchDir::Make());
  if (options.ops.empty()) {
    METAGATE_ASSIGN_OR_RETURN(options.ops, FindNamespaces(options, scratch->path()));
  }

  std::string examples;
  std::string text;
  const std::string captured = absl::StrCat(scratch->path(), "/", kExamplesFile);
  if (!options.operands.empty()) {
    Options capture = options;
    capture.output = captured;
    METAGATE_ASSIGN_OR_RETURN(const int code, RunCapture(capture));
    if (code != 0) text = "command   failed or called no op, so calls may be missing\n";
  }
  if (std::filesystem::exists(captured)) {
    METAGATE_ASSIGN_OR_RETURN(examples, ReadText(captured, kMaxFileBytes));
    options.examples = {captured};
  }
  METAGATE_ASSIGN_OR_RETURN(const FoundExamples found, SearchExamples(options));

  METAGATE_ASSIGN_OR_RETURN(const std::string project, ConfiguredProject(options));
  std::error_code error;
  if (const std::string from = absl::StrCat(captured, kValuesSuffix); std::filesystem::exists(from))
    std::filesystem::copy(from, values, error);
  if (error) return Unavailable(values, ": ", error.message());
  METAGATE_RETURN_IF_ERROR(WriteAtomically(kExamplesFile, examples + found.lines));
  METAGATE_RETURN_IF_ERROR(WriteAtomically(
      kKnownFile,
      "# Known failures: `metagate check --update --reason TEXT` adds them.\nversion = 1\n"));
  METAGATE_RETURN_IF_ERROR(WriteAtomically(kProjectFile, project));

  absl::StrAppend(&text, "ops       ", found.ops, " in ", report::SomeOf(options.ops, 8), "\n");
  absl::StrAppend(&text, "examples  ", found.captured, " captured, ",
                  found.ops - found.captured - std::ssize(found.uncalled), " found by search\n");
  if (!found.uncalled.empty()) {
    absl::StrAppend(&text, "to do     complete the line of ", report::SomeOf(found.uncalled, 5),
                    " in ", kExamplesFile, "\n");
  }
  absl::StrAppend(&text, "wrote     ", kExamplesFile, ", ", kKnownFile, ", [tool.metagate] in ",
                  kProjectFile, "\n",
                  "next      metagate check; or in a test file, test_ops = metagate.op_tests()\n");
  METAGATE_RETURN_IF_ERROR(Print(text));
  return 0;
}

}  // namespace metagate::cli
