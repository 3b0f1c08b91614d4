#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "metagate/cli/commands.h"
#include "metagate/cli/python.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/driver/commands.h"
#include "metagate/dry/gpus.h"

namespace metagate::cli {
namespace {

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
                       !options.worker.loads.empty() || options.command == "convert" ||
                       options.command == "suggest";
  return std::string(implied ? kMainWorker : "native");
}

absl::Status ReadOperands(Options& options) {
  std::vector<std::string>& operands = options.operands;
  const std::string& command = options.command;
  if (command == "merge" || command == "capture") {
    return operands.empty() ? BadInput(command == "merge" ? "merge needs the shards' JSON reports"
                                                          : "capture needs a command, after --")
                            : absl::OkStatus();
  }
  if (command == "init") {
    options.subject = std::string(kMainWorker);
    const bool has_code = !options.worker.imports.empty() || !options.worker.loads.empty();
    return has_code ? absl::OkStatus() : BadInput("init needs --import or --load");
  }
  options.subject = ImpliedSubject(options);
  const std::string first = operands.empty() ? "" : absl::AsciiStrToLower(operands[0]);
  const bool builtin = first == "native" || FindBuiltinSubject(first) != nullptr;
  if (command != "run" && command != "convert" &&
      (operands.size() > OperandsOf(command) || builtin)) {
    if (!builtin && options.worker.command.empty()) {
      std::vector<std::string> known = {"native"};
      for (const BuiltinSubject& subject : kBuiltinSubjects) known.emplace_back(subject.name);
      return BadInput(UnknownName("subject", operands[0], known));
    }
    options.subject = first;
    operands.erase(operands.begin());
  }
  return CheckOperandCount(options);
}

bool IsDrySide(absl::string_view side) {
  return absl::EqualsIgnoreCase(side, kDrySide) ||
         absl::EqualsIgnoreCase(side, absl::StrCat(kMainWorker, ":", kDrySide));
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
  return BadInput("--capability takes one of ", absl::StrJoin(known, ", "), ", not ",
                  Excerpt(options.capability));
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
  if (!subject.takes_models) return {EnginePath(), options.capability_in_use};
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
    return BadInput(
        "--cases means exactly those cases, so it cannot go with --suite, --examples or --opinfo");
  }
  if (options.opinfo &&
      (options.subject != kMainWorker || !options.suites.empty() || !options.examples.empty())) {
    return BadInput("--opinfo is for the subject ", kMainWorker,
                    ", and cannot go with --suite or --examples");
  }
  if (!options.worker.command.empty() && (options.worker.connection || !options.python.empty()))
    return BadInput("--worker cannot go with --python or --worker-fds");
  const BuiltinSubject* builtin = FindBuiltinSubject(options.subject);
  if (!options.model.empty() &&
      (builtin == nullptr || !builtin->takes_models || !options.worker.command.empty()))
    return BadInput("--model is not for this subject, nor for a worker of your own");
  if (options.model.empty() && (options.vary || !options.sizes.empty()))
    return BadInput("--size and --vary are for --model");
  if (!options.model.empty() && !options.examples.empty())
    return BadInput("--model cannot go with --examples");
  if (options.command == "capture" && options.output.empty())
    return BadInput("capture needs -o FILE");
  if ((options.command == "capture" || options.command == "init") &&
      !std::ranges::all_of(options.real, IsDrySide)) {
    return BadInput(options.command, " takes only --real ", kDrySide, "; else the program chooses");
  }
  if (options.command == "suggest") {
    if (options.subject != kMainWorker || options.opinfo || !options.cases.empty())
      return BadInput("suggest is for custom ops of ", kMainWorker, ", with --examples or none");
    if (options.ops.empty() && options.examples.empty())
      return BadInput("suggest needs --op or --examples");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ChooseSubject(Options& options) {
  METAGATE_RETURN_IF_ERROR(SuiteSampler(options.suites).status());
  METAGATE_RETURN_IF_ERROR(ReadOperands(options));
  METAGATE_RETURN_IF_ERROR(ReadCapability(options));
  options.capability_in_use =
      options.capability.empty() ? dry::kDefaultCapability : options.capability;
  // The native subject's sides may be held against those of the first.
  const BuiltinSubject* builtin = FindBuiltinSubject(options.subject);
  if (builtin == nullptr) builtin = &kBuiltinSubjects[0];
  UseBuiltinWorker(*builtin, options.python, WorkerArguments(*builtin, options), options.worker);
  options.collect_opinfo = CollectOpInfo;
  ChooseFirstWorker(options);
  // The modules that a configuration names may lie beside it.
  if (const size_t end = options.configuration.rfind('/'); end != std::string::npos) {
    const char* usual = std::getenv("PYTHONPATH");
    const std::string path = std::filesystem::absolute(options.configuration.substr(0, end));
    setenv("PYTHONPATH", (usual != nullptr ? absl::StrCat(usual, ":", path) : path).c_str(), 1);
  }
  return CheckCombinations(options);
}

}  // namespace metagate::cli
