#include "metagate/driver/options.h"

#include <sched.h>

#include <algorithm>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/io/file.h"

namespace metagate {
namespace {

// The cores that this process may use: its affinity, and a container's quota.
int AvailableCores() {
  cpu_set_t set;
  int64_t cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0)
    cores = std::min(cores, (quota + period - 1) / period);
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

// Splits "a, b" and "a" "b" alike. The name of a recording may hold commas, and keeps its letter
// case.
absl::Status SplitNames(absl::string_view flag, std::vector<std::string>& values, bool lower) {
  std::vector<std::string> names;
  for (const std::string& value : values) {
    if (absl::StartsWith(value, "recorded:") && std::ifstream(value.substr(value.find(':') + 1))) {
      names.push_back(value);
      continue;
    }
    const size_t before = names.size();
    for (absl::string_view name : absl::StrSplit(value, ',', absl::SkipWhitespace())) {
      name = absl::StripAsciiWhitespace(name);
      const bool exact = !lower || absl::StartsWith(name, "recorded:");
      names.push_back(exact ? std::string(name) : absl::AsciiStrToLower(name));
    }
    if (names.size() == before) return BadInput(flag, " names nothing");
  }
  values.clear();
  for (std::string& name : names) {
    if (!Contains(values, name)) values.push_back(std::move(name));
  }
  return absl::OkStatus();
}

template <typename Integer>
absl::Status ReadInteger(absl::string_view flag, const std::string& text, Integer least,
                         Integer most, Integer& value) {
  if (text.empty() || (absl::SimpleAtoi(text, &value) && value >= least && value <= most))
    return absl::OkStatus();
  return BadInput(flag, " takes a whole number from ", least, " to ", most, ", not ",
                  Excerpt(text));
}

absl::Status ReadSeconds(absl::string_view flag, const std::string& text, double& seconds) {
  if (text.empty() || (absl::SimpleAtod(text, &seconds) && seconds > 0 && seconds <= 1e6))
    return absl::OkStatus();
  return BadInput(flag, " takes seconds, above 0 and up to 1000000, not ", Excerpt(text));
}

bool ReadIntegerPair(const std::string& text, char separator, int& first, int& second) {
  const std::pair<std::string, std::string> halves =
      absl::StrSplit(text, absl::MaxSplits(separator, 1));
  return absl::SimpleAtoi(halves.first, &first) && absl::SimpleAtoi(halves.second, &second);
}

absl::Status ReadNumbers(const RawFlags& raw, Options& options) {
  options.jobs = AvailableCores();
  METAGATE_RETURN_IF_ERROR(ReadInteger("--jobs", raw.jobs, 1, 1024, options.jobs));
  METAGATE_RETURN_IF_ERROR(ReadInteger("--budget", raw.budget, 0, 1'000'000, options.budget));
  METAGATE_RETURN_IF_ERROR(
      ReadInteger<uint64_t>("--seed", raw.seed, 0, UINT64_MAX, options.suite_options.seed));
  METAGATE_RETURN_IF_ERROR(ReadInteger<int64_t>("--random-cases", raw.random_cases, 1, 100'000'000,
                                                options.suite_options.random_cases));
  METAGATE_RETURN_IF_ERROR(ReadSeconds("--timeout", raw.timeout, options.worker.timeout_seconds));
  METAGATE_RETURN_IF_ERROR(ReadSeconds("--time-limit", raw.time_limit, options.time_limit));
  options.timeout_given = !raw.timeout.empty();
  if (!raw.shard.empty() && !(ReadIntegerPair(raw.shard, '/', options.shard, options.shards) &&
                              options.shard >= 1 && options.shard <= options.shards)) {
    return BadInput("--shard takes I/N with I from 1 to N, not ", Excerpt(raw.shard));
  }
  if (!raw.worker_fds.empty()) {
    auto& [read, write] = options.worker.connection.emplace();
    if (!ReadIntegerPair(raw.worker_fds, ',', read, write))
      return BadInput("--worker-fds takes two descriptors, R,W");
    options.jobs = 1;
  }
  return absl::OkStatus();
}

absl::Status ReadChecks(std::vector<std::string> names, Options& options) {
  METAGATE_RETURN_IF_ERROR(SplitNames("--checks", names, /*lower=*/true));
  for (absl::string_view name : names) {
    const bool off = absl::ConsumePrefix(&name, "no-");
    CheckSet checks = name == "none" ? 0 : kAllChecks;
    if (name != "all" && name != "none") {
      METAGATE_ASSIGN_OR_RETURN(const Check check, ParseCheck(name));
      checks = Bit(check);
    }
    if (off) options.checks_off |= checks;
    if (!off) options.checks = options.checks.value_or(0) | checks;
  }
  return absl::OkStatus();
}

absl::Status ReadNames(RawFlags& raw, Options& options) {
  METAGATE_RETURN_IF_ERROR(SplitNames("--op", options.ops, /*lower=*/false));
  METAGATE_RETURN_IF_ERROR(SplitNames("--size", options.sizes, /*lower=*/false));
  METAGATE_RETURN_IF_ERROR(SplitNames("--metric", options.metrics, /*lower=*/false));
  METAGATE_RETURN_IF_ERROR(SplitNames("--suite", options.suites, /*lower=*/true));
  METAGATE_RETURN_IF_ERROR(SplitNames("--meta", options.meta, /*lower=*/true));
  METAGATE_RETURN_IF_ERROR(SplitNames("--real", options.real, /*lower=*/true));
  METAGATE_RETURN_IF_ERROR(SplitNames("--fail-on", raw.fail_on, /*lower=*/true));
  METAGATE_RETURN_IF_ERROR(ReadChecks(raw.checks, options));
  for (const std::string& name : raw.fail_on) {
    if (name == "all") {
      options.fail_on = kAllKinds;
      continue;
    }
    METAGATE_ASSIGN_OR_RETURN(const Kind kind, ParseKind(name));
    options.fail_on |= Bit(kind);
  }
  if (!raw.strides.empty()) options.exact_strides = absl::EqualsIgnoreCase(raw.strides, "exact");
  if (!options.exact_strides && !raw.strides.empty() &&
      !absl::EqualsIgnoreCase(raw.strides, "significant")) {
    return BadInput(UnknownName("--strides mode", raw.strides, {"exact", "significant"}));
  }
  return absl::OkStatus();
}

std::vector<std::string> InputFilesOf(const Options& options) {
  std::vector<std::string> files;
  for (const auto* paths : {&options.examples, &options.expect, &options.worker.loads})
    files.insert(files.end(), paths->begin(), paths->end());
  // It adds to the fakes that it has written, and replaces no other file.
  if (options.command != "suggest")
    files.insert(files.end(), options.worker.imports.begin(), options.worker.imports.end());
  if (!options.configuration.empty()) files.push_back(options.configuration);
  if (!options.model.empty()) files.push_back(options.model);
  // Recording a file's cases anew, into that file, keeps them.
  if (options.command != "run")
    files.insert(files.end(), options.cases.begin(), options.cases.end());
  for (const auto* sides : {&options.meta, &options.real, &options.operands}) {
    for (absl::string_view side : *sides) {
      if (absl::ConsumePrefix(&side, "recorded:")) files.emplace_back(side);
    }
  }
  return files;
}

}  // namespace

std::string ChecksText(const Options& options) {
  std::vector<std::string> names;
  for (const Check check : kChecks) {
    const bool off = Has(options.checks_off, check);
    if (options.checks ? Has(*options.checks, check) && !off : off)
      names.push_back(absl::StrCat(off ? "no-" : "", Name(check)));
  }
  if (options.checks && (names.empty() || names.size() == kCheckCount))
    return names.empty() ? "none" : "all";
  return absl::StrJoin(names, ",");
}

absl::Status CompleteOptions(RawFlags raw, Options& options) {
  METAGATE_RETURN_IF_ERROR(ReadNumbers(raw, options));
  METAGATE_RETURN_IF_ERROR(ReadNames(raw, options));
  if (options.update && options.expect.size() != 1)
    return BadInput("--update needs exactly one --expect FILE");
  if (!options.update && !options.reason.empty()) return BadInput("--reason is for --update");
  return absl::OkStatus();
}

absl::Status CheckNoInputIsOverwritten(const Options& options) {
  const Outputs& reports = options.outputs;
  for (const std::string& input : InputFilesOf(options)) {
    for (const std::string* output :
         {&reports.json, &reports.junit, &reports.markdown, &reports.html, &reports.csv,
          &options.profile, &options.output}) {
      if (WouldReplace(*output, input)) {
        return BadInput(*output, ": this output would overwrite an input; give it another name");
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace metagate
