#include "metagate/cli/options.h"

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
#include "metagate/cli/python.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/dry/gpus.h"

namespace metagate::cli {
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

absl::Status Usage(absl::string_view message) { return absl::InvalidArgumentError(message); }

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
    if (names.size() == before) return Usage(absl::StrCat(flag, " names nothing"));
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
  return Usage(absl::StrCat(flag, " takes a whole number from ", least, " to ", most, ", not ",
                            Excerpt(text)));
}

absl::Status ReadSeconds(absl::string_view flag, const std::string& text, double& seconds) {
  if (text.empty() || (absl::SimpleAtod(text, &seconds) && seconds > 0 && seconds <= 1e6))
    return absl::OkStatus();
  return Usage(
      absl::StrCat(flag, " takes seconds, above 0 and up to 1000000, not ", Excerpt(text)));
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
    return Usage(absl::StrCat("--shard takes I/N with I from 1 to N, not ", Excerpt(raw.shard)));
  }
  if (!raw.worker_fds.empty()) {
    auto& [read, write] = options.worker.connection.emplace();
    if (!ReadIntegerPair(raw.worker_fds, ',', read, write))
      return Usage("--worker-fds takes two descriptors, R,W");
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
  METAGATE_RETURN_IF_ERROR(SuiteSampler(options.suites).status());
  for (const std::string& name : raw.fail_on) {
    if (name == "all") {
      options.fail_on = kAllKinds;
      continue;
    }
    METAGATE_ASSIGN_OR_RETURN(const Kind kind, ParseKind(name));
    options.fail_on |= Bit(kind);
  }
  options.exact_strides = absl::EqualsIgnoreCase(raw.strides, "exact");
  if (!options.exact_strides && !raw.strides.empty() &&
      !absl::EqualsIgnoreCase(raw.strides, "significant")) {
    return Usage(UnknownName("--strides mode", raw.strides, {"exact", "significant"}));
  }
  return absl::OkStatus();
}

// Without a subject, options that only a worker has, or a meta side of one, name it.
std::string ImpliedSubject(const Options& options) {
  if (!options.worker.command.empty()) return "";
  for (const BuiltinSubject& subject : kBuiltinSubjects) {
    const auto is_its = [&](const std::string& side) {
      return absl::StartsWith(side, absl::StrCat(subject.name, ":"));
    };
    if (std::ranges::any_of(options.command == "run" ? options.operands : options.meta, is_its) ||
        (subject.takes_models && !options.model.empty()))
      return std::string(subject.name);
  }
  const bool implied = options.opinfo || !options.worker.imports.empty() ||
                       !options.worker.loads.empty() || options.command == "convert";
  return std::string(implied ? kTorchSubject : "native");
}

absl::Status ReadOperands(Options& options) {
  std::vector<std::string>& operands = options.operands;
  const std::string& command = options.command;
  if (command == "merge" || command == "capture") {
    return operands.empty() ? Usage(command == "merge" ? "merge needs the shards' JSON reports"
                                                       : "capture needs a command, after --")
                            : absl::OkStatus();
  }
  const size_t needed = command == "check" || command == "list" ? 0 : 1;
  options.subject = ImpliedSubject(options);
  const std::string first = operands.empty() ? "" : absl::AsciiStrToLower(operands[0]);
  const bool builtin = first == "native" || FindBuiltinSubject(first) != nullptr;
  if (command != "run" && command != "convert" && (operands.size() > needed || builtin)) {
    if (!builtin && options.worker.command.empty()) {
      std::vector<std::string> known = {"native"};
      for (const BuiltinSubject& subject : kBuiltinSubjects) known.emplace_back(subject.name);
      return Usage(UnknownName("subject", operands[0], known));
    }
    options.subject = first;
    operands.erase(operands.begin());
  }
  if (operands.size() > needed)
    return Usage(absl::StrCat("unexpected argument ", Excerpt(operands[needed])));
  if (operands.size() < needed)
    return Usage(absl::StrCat(command, " needs an argument; see metagate ", command, " --help"));
  return absl::OkStatus();
}

bool IsDrySide(absl::string_view side) {
  return absl::EqualsIgnoreCase(side, kDrySide) ||
         absl::EqualsIgnoreCase(side, absl::StrCat(kTorchSubject, ":", kDrySide));
}

absl::Status ReadCapability(Options& options) {
  if (options.capability.empty()) return absl::OkStatus();
  const std::string given = absl::AsciiStrToLower(absl::StripAsciiWhitespace(options.capability));
  std::vector<absl::string_view> known;
  for (const dry::Gpu& gpu : dry::kGpus) {
    known.emplace_back(gpu.capability);
    if (given != gpu.capability &&
        absl::StripPrefix(given, "sm_") != absl::StrCat(gpu.major, gpu.minor))
      continue;
    options.capability = gpu.capability;
    return absl::OkStatus();
  }
  return Usage(absl::StrCat("--capability takes one of ", absl::StrJoin(known, ", "), ", not ",
                            Excerpt(options.capability)));
}

// A run whose only real side is the dry one saves starting a worker without it.
void ChooseFirstWorker(Options& options) {
  const std::vector<std::string>& real = options.command == "run" ? options.operands : options.real;
  WorkerOptions& worker = options.worker;
  const auto may_be_of_gpu = [](const std::string& side) {
    return IsDrySide(side) || absl::StartsWith(side, "recorded:");
  };
  worker.falls_back = real.empty() || options.fall_back || options.command == "run" ||
                      std::ranges::any_of(real, may_be_of_gpu);
  if (real.size() == 1 && IsDrySide(real[0]) && worker.command.empty() && !worker.connection)
    worker.side = std::string(kDrySide);
}

std::vector<std::string> WorkerArguments(const BuiltinSubject& subject, const Options& options) {
  if (!subject.takes_models) return {EnginePath(), CapabilityOf(options)};
  if (options.model.empty()) return {};
  std::vector<std::string> args = {"--model=" + options.model,
                                   absl::StrCat("--timeout=", options.worker.timeout_seconds)};
  for (const std::string& size : options.sizes) args.push_back("--size=" + size);
  if (options.vary) args.emplace_back("--vary");
  return args;
}

absl::Status CheckCombinations(const Options& options) {
  if (!options.cases.empty() &&
      (!options.suites.empty() || !options.examples.empty() || options.opinfo)) {
    return Usage(
        "--cases means exactly those cases, so it cannot go with --suite, --examples or --opinfo");
  }
  if (options.opinfo &&
      (options.subject != kTorchSubject || !options.suites.empty() || !options.examples.empty())) {
    return Usage(absl::StrCat("--opinfo is for the subject ", kTorchSubject,
                              ", and cannot go with --suite or --examples"));
  }
  if (!options.worker.command.empty() && (options.worker.connection || !options.python.empty()))
    return Usage("--worker cannot go with --python or --worker-fds");
  const BuiltinSubject* builtin = FindBuiltinSubject(options.subject);
  if (!options.model.empty() &&
      (builtin == nullptr || !builtin->takes_models || !options.worker.command.empty()))
    return Usage("--model is not for this subject, nor for a worker of your own");
  if (options.model.empty() && (options.vary || !options.sizes.empty()))
    return Usage("--size and --vary are for --model");
  if (!options.model.empty() && !options.examples.empty())
    return Usage("--model cannot go with --examples");
  if (options.update && options.expect.size() != 1)
    return Usage("--update needs exactly one --expect FILE");
  if (options.update && options.time_limit > 0)
    return Usage("--update cannot go with --time-limit, since it must see every case");
  if (!options.update && !options.reason.empty()) return Usage("--reason is for --update");
  if (options.command == "capture" && options.output.empty()) return Usage("capture needs -o FILE");
  if (options.command == "capture" && !std::ranges::all_of(options.real, IsDrySide))
    return Usage(
        absl::StrCat("capture takes only --real ", kDrySide, "; else the program chooses"));
  return absl::OkStatus();
}

}  // namespace

std::string CapabilityOf(const Options& options) {
  return options.capability.empty() ? dry::kDefaultCapability : options.capability;
}

std::string ChecksText(const Options& options) {
  std::vector<std::string> names;
  for (int i = 0; i < kCheckCount; ++i) {
    const auto check = static_cast<Check>(i);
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
  METAGATE_RETURN_IF_ERROR(ReadOperands(options));
  METAGATE_RETURN_IF_ERROR(ReadCapability(options));
  // The native subject's sides may be held against those of the first.
  const BuiltinSubject* builtin = FindBuiltinSubject(options.subject);
  if (builtin == nullptr) builtin = &kBuiltinSubjects[0];
  UseBuiltinWorker(*builtin, options.python, WorkerArguments(*builtin, options), options.worker);
  ChooseFirstWorker(options);
  return CheckCombinations(options);
}

}  // namespace metagate::cli
