#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "metagate/check/check.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"
#include "metagate/core/text.h"
#include "metagate/driver/plan.h"
#include "metagate/io/dump_layout.h"

namespace metagate {
namespace {

bool IsDefaultSide(const Subject& subject, const std::string& name, bool predicts) {
  const std::vector<SideName> sides = subject.Sides();
  return std::ranges::any_of(sides, [&](const SideName& side) {
    // Naming a GPU makes the line fail where there is none, instead of passing on the CPU.
    return side.by_default && side.predicts == predicts &&
           (predicts || side.device == CpuDevice()) &&
           name == absl::StrCat(subject.name(), ":", side.name);
  });
}

// Those of the folders that hold the example's stored values.
std::vector<std::string> NeededValueDirs(const std::string& example,
                                         const std::vector<std::string>& dirs) {
  std::vector<std::string> needed;
  const absl::StatusOr<Case> call = ParseCase(example);
  if (!call.ok()) return needed;
  ForEachTensor(*call, [&](const Tensor& tensor) {
    const auto dir = std::ranges::find_if(dirs, [&](const std::string& folder) {
      return !FindValues(tensor.values, {folder}).empty();
    });
    if (dir != dirs.end() && !Contains(needed, *dir)) needed.push_back(*dir);
  });
  return needed;
}

using Flags = std::vector<std::pair<std::string, std::string>>;

// Those that decide whether the finding shows.
Flags JudgingFlags(const Finding& finding, const Options& options, const Subject& subject) {
  Flags flags;
  if (!IsDefaultSide(subject, finding.meta, /*predicts=*/true))
    flags.emplace_back("meta", finding.meta);
  if (!IsDefaultSide(subject, finding.real, /*predicts=*/false))
    flags.emplace_back("real", finding.real);
  if (options.checks || options.checks_off != 0) flags.emplace_back("checks", ChecksText(options));
  if (!options.capability.empty()) flags.emplace_back("capability", options.capability);
  if (options.exact_strides) flags.emplace_back("strides", "exact");
  const bool warns = finding.kind == Kind::kNoKernel || finding.kind == Kind::kDeviceDependent ||
                     ChecksThatFind(finding.kind) != 0;
  if (warns && Has(options.fail_on, finding.kind))
    flags.emplace_back("fail-on", Name(finding.kind));
  if (finding.kind == Kind::kCrash && options.timeout_given)
    flags.emplace_back("timeout", absl::StrCat(options.worker.timeout_seconds));
  return flags;
}

// No shell command can reach an op that lives in the caller's process.
std::string PythonCall(const Finding& finding, const Flags& flags) {
  const auto quoted = [](const std::string& text) {
    return "'" + absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"'", "\\'"}, {"\n", "\\n"}}) + "'";
  };
  std::string call = "metagate.check(" + quoted(finding.op);
  for (const std::string& earlier : finding.after) absl::StrAppend(&call, ", ", quoted(earlier));
  absl::StrAppend(&call, ", ", quoted(finding.example), ", vary=False");
  for (const auto& [flag, value] : flags) {
    absl::StrAppend(&call, ", ", absl::StrReplaceAll(flag, {{"-", "_"}}), "=",
                    flag == "timeout" ? value : quoted(value));
  }
  return call + ")";
}

}  // namespace

std::string RerunLine(const Finding& finding, const Options& options, const WorkerOptions& worker,
                      const Subject& subject, const OpInfoExamples* opinfo) {
  if (!options.test_program.empty()) {
    const bool alone = !finding.example.empty() && finding.after.empty();
    std::string line =
        absl::StrCat(ShellQuote(options.test_program), alone ? " explain " : " check --op ",
                     ShellQuote(alone ? finding.example : finding.op));
    for (const std::string& side : options.real)
      absl::StrAppend(&line, " --real ", ShellQuote(side));
    return line;
  }
  if (finding.example.empty()) return "";
  const std::vector<std::string> value_dirs = NeededValueDirs(finding.example, worker.value_dirs);
  Flags flags = JudgingFlags(finding, options, subject);
  if (options.FromPython()) {
    if (!value_dirs.empty()) flags.emplace_back("values", value_dirs[0]);
    return PythonCall(finding, flags);
  }
  std::string line =
      absl::StrCat("metagate explain ", subject.name(), " ", ShellQuote(finding.example));
  if (!finding.after.empty()) {
    line = "printf '%s\\n'";
    for (const std::string& earlier : finding.after)
      absl::StrAppend(&line, " ", ShellQuote(earlier));
    absl::StrAppend(&line, " ", ShellQuote(finding.example), " | metagate check ", subject.name(),
                    " --cases -");
  }
  const auto add = [&](absl::string_view flag, absl::string_view value) {
    absl::StrAppend(&line, " ", flag, " ", ShellQuote(value));
  };

  if (opinfo != nullptr && !value_dirs.empty()) {
    // OpInfo's values go when the run ends, so the line collects them again.
    std::string entries;
    for (const SourceResult& source : opinfo->sources) {
      if (Contains(source.ops, finding.op))
        absl::StrAppend(&entries, entries.empty() ? "" : ",", source.name);
    }
    line = absl::StrCat("metagate check ", subject.name(), " --opinfo");
    add("--op", entries);
  } else {
    for (const std::string& dir : value_dirs) add("--values", dir);
  }
  for (const auto& [flag, value] : flags) add("--" + flag, value);
  if (!options.model.empty()) add("--model", options.model);
  for (const std::string& size : options.sizes) add("--size", size);
  if (!worker.command.empty()) add("--worker", worker.command);
  if (!options.python.empty()) add("--python", options.python);
  for (const std::string& import : worker.imports) add("--import", import);
  for (const std::string& library : worker.loads) add("--load", library);
  return line;
}

std::string SuggestLine(const Finding& finding, const Options& options) {
  std::string line = "metagate suggest --op " + ShellQuote(finding.op);
  // The Python package's files are gone when its check ends.
  if (options.FromPython()) return options.configuration.empty() ? line + " --import MODULE" : line;
  const auto add = [&](const char* key, const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      if (!value.empty() && !Contains(options.configured, key))
        absl::StrAppend(&line, " --", key, " ", ShellQuote(value));
    }
  };
  add("import", options.worker.imports);
  add("load", options.worker.loads);
  add("examples", options.examples);
  add("values", options.worker.value_dirs);
  add("domain", options.domains);
  add("real", options.real);
  add("capability", {options.capability});
  add("python", {options.python});
  return line;
}

}  // namespace metagate
