#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <sstream>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/core/version.h"
#include "metagate/driver/commands.h"
#include "metagate/driver/configuration.h"
#include "metagate/driver/options.h"

namespace metagate {
namespace {

constexpr char kSummary[] =
    "Checks that meta functions predict the shapes, dtypes and strides that kernels really return.";
constexpr char kExitCodes[] =
    "Exit codes: 0 green, 1 the gate is red, 2 bad usage or input, 3 could not check.";

// These are for workers, for a compiler, or for what a test program says in its code.
constexpr absl::string_view kNotOfTestPrograms[] = {"--examples",   "--no-other-overloads",
                                                    "--opinfo",     "--vary",
                                                    "-j,--jobs",    "--worker",
                                                    "--python",     "--model",
                                                    "--size",       "--import",
                                                    "--load",       "--values",
                                                    "--worker-fds", "--config",
                                                    "--fall-back",  "--checks",
                                                    "--impact"};

constexpr char kReportGroup[] = "What to report";
constexpr absl::string_view kTypesOfPaths[] = {"FILE", "DIR", "LIB.so"};
// A gate that always updates would never be red.
constexpr absl::string_view kNeverConfigured[] = {"update",     "reason",       "config",
                                                  "help",       "worker-fds",   "unconfigured",
                                                  "stands-for", "checked-apart"};

// Each example is a command's arguments.
std::string Footer(std::initializer_list<const char*> examples) {
  return absl::StrCat("Examples:\n  metagate ", absl::StrJoin(examples, "\n  metagate "), "\n\n",
                      kExitCodes);
}

class FlagSet {
 public:
  FlagSet(CLI::App& app, const char* name, const char* summary, Options& options, RawFlags& raw)
      : command_(*app.add_subcommand(name, summary)), options_(options), raw_(raw) {
    command_.allow_extras();
  }

  FlagSet& Examples(std::initializer_list<const char*> examples) {
    if (options_.test_program.empty()) command_.footer(Footer(examples));
    return *this;
  }

  FlagSet& Operands(const char* name, const std::string& help) {
    command_.add_option(name, options_.operands, help)->type_name("");
    return *this;
  }

  FlagSet& Selection() {
    group_ = "What to check";
    Many("--op", options_.ops, "A,B*", "Ops, by name or glob");
    Many("--suite", options_.suites, "S,...",
         "For binary ufuncs: mixed-dtype, inplace, out, layout, scalars, overlap, random, "
         "other-dtypes, default "
         "or all");
    Many("--cases", options_.cases, "FILE",
         "Calls to check as they are, one a line; a recording or a dump will do");
    Many("--examples", options_.examples, "FILE",
         "Valid calls to vary, one a line, such as mylib::op(f32[4,6], 2)");
    Switch("--no-other-overloads", options_.no_other_overloads,
           "Leave out the overloads that no example calls");
    Switch("--opinfo", options_.opinfo, "Take the examples from PyTorch's OpInfo database");
    Switch("--vary", options_.vary, "Also take the nodes of --model as examples");
    One("--budget", raw_.budget, "N", "The most variations of one op (default: 1500)");
    Many("--domain", options_.domains, "'OP: CONDITION'",
         "Vary an op only within a condition, such as 'x is floating'");
    One("--seed", raw_.seed, "N", "The seed of the random suite (default: 0)");
    One("--random-cases", raw_.random_cases, "N",
        "The random suite's cases for each op (default: 1000)");
    One("--shard", raw_.shard, "I/N", "Only the I-th of N shares of the ops, from 1");
    One("-j,--jobs", raw_.jobs, "N", "Ops checked at once (default: all cores)");
    return *this;
  }

  FlagSet& Workers() {
    group_ = "How to run it";
    One("--worker", options_.worker.command, "COMMAND",
        "Check another framework, through the worker that this starts");
    UsersCode();
    One("--model", options_.model, "FILE", "Run this ONNX model, and check each of its nodes");
    Many("--size", options_.sizes, "NAME=N,...", "Sizes for the model's symbolic inputs");
    Many("--values", options_.worker.value_dirs, "DIR",
         "A folder of stored values, for tensors marked ~HASH");
    One("--timeout", raw_.timeout, "SECONDS", "The most that one call may take (default: 30)");
    Capability();
    One("--worker-fds", raw_.worker_fds, "R,W", "Talk to the worker that started this program");
    One("--config", raw_.config, "FILE|none",
        "Where [tool.metagate] is (default: the nearest pyproject.toml)");
    command_.add_option("--unconfigured", options_.unconfigured)->delimiter(',')->group("");
    command_.add_option("--stands-for", options_.stands_for)->group("");
    command_.add_option("--checked-apart", options_.checked_apart)->group("");
    return *this;
  }

  FlagSet& Judging() {
    group_ = "How to judge it";
    Many("--meta", options_.meta, "S,...",
         "What predicts, such as meta or fake; `list` shows these sides");
    Many("--real", options_.real, "S,...",
         "What executes, such as cpu, cuda or cuda-dry; a side that is named must run");
    Switch("--fall-back", options_.fall_back,
           "Run an op that those cannot on cuda, or on cuda-dry with no GPU");
    std::string checks;
    for (const CheckRow& row : kCheckRows) absl::StrAppend(&checks, row.name, ", ");
    Many("--checks", raw_.checks, "NAME,...",
         (checks + "all, none or no-NAME (default: all for a custom op)").c_str());
    One("--strides", raw_.strides, "exact", "Also compare strides that address no element");
    Many("--fail-on", raw_.fail_on, "KIND,...|all", "Make these warnings fail");
    Many("--expect", options_.expect, "FILE",
         "A TOML file of known failures, which keep the gate green");
    return *this;
  }

  FlagSet& Updating() {
    Switch("--update", options_.update, "Rewrite that file to expect what fails now");
    One("--reason", options_.reason, "TEXT", "The reason for the entries that --update adds");
    return TimeLimit();
  }

  FlagSet& TimeLimit() {
    One("--time-limit", raw_.time_limit, "SECONDS",
        "Share this time among the ops, and say what it cut");
    return *this;
  }

  FlagSet& Reports() {
    group_ = kReportGroup;
    One("--json", options_.outputs.json, "FILE", "The whole result; - for standard output");
    One("--junit", options_.outputs.junit, "FILE", "JUnit XML, for a CI server");
    One("--markdown", options_.outputs.markdown, "FILE", "Markdown, for a CI job's summary");
    One("--html", options_.outputs.html, "FILE", "One page that works offline");
    One("--csv", options_.outputs.csv, "FILE", "A table with a row for each op");
    Switch("-v,--verbose", options_.outputs.verbose,
           "Show warnings, expected failures and reach in full");
    One("--color", options_.outputs.color, "WHEN", "auto, always or never");
    return *this;
  }

  FlagSet& Instruments() {
    Switch("--impact", options_.impact, "Compile each failure's example, and say what it breaks");
    One("--dump", options_.dump, "DIR", "Save each finding's cases, with a script that shows it");
    One("--profile", options_.profile, "FILE", "A trace that Perfetto opens");
    Many("--metric", options_.metrics, "NAME[=LABEL],...",
         "Columns of the table of ops: time, bytes, elements, dtype-pairs");
    Many("--label", options_.labels, "SIDE=LABEL", "A side's name in that table");
    return *this;
  }

  FlagSet& Output(const char* help) {
    group_ = "Options";
    One("-o,--output", options_.output, "FILE", help);
    return *this;
  }

  void NewProject() {
    group_ = "Options";
    UsersCode();
    Many("--op", options_.ops, "A,B*", "The ops (default: the namespaces that those register)");
    One("-j,--jobs", raw_.jobs, "N", "Ops tried at once (default: all cores)");
    DryGpu();
  }

  void CapturedOps() {
    Many("--op", options_.ops, "A,B*", "The ops to record (default: every custom op)");
    DryGpu();
  }

 private:
  void UsersCode() {
    One("--python", options_.python, "PATH", "The interpreter that has PyTorch or ONNX");
    Many("--import", options_.worker.imports, "MODULE_OR_FILE", "Python that registers your ops");
    Many("--load", options_.worker.loads, "LIB.so", "A library that registers your ops");
  }
  void DryGpu() {
    Many("--real", options_.real, "cuda-dry", "Give the program a GPU that runs no kernel");
    Capability();
  }
  bool Lacks(absl::string_view name) const {
    return !options_.test_program.empty() && Contains(kNotOfTestPrograms, name);
  }
  void Capability() {
    One("--capability", options_.capability, "M.N",
        "The compute capability of cuda-dry's GPU (default: 9.0)");
  }
  void One(const char* name, std::string& value, const char* type, const char* help) {
    if (Lacks(name)) return;
    const auto set = [&value, name](const std::string& text) {
      if (text.empty()) throw CLI::ValidationError(name, "its value is empty");
      value = text;
    };
    command_.add_option_function<std::string>(name, set, help)
        ->type_name(type)
        ->group(group_)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }
  void Many(const char* name, std::vector<std::string>& values, const char* type,
            const char* help) {
    if (Lacks(name)) return;
    command_.add_option(name, values, help)
        ->type_name(type)
        ->group(group_)
        ->expected(1)
        ->allow_extra_args(false)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
  void Switch(const char* name, bool& value, const char* help) {
    if (!Lacks(name)) command_.add_flag(name, value, help)->group(group_);
  }

  CLI::App& command_;
  Options& options_;
  RawFlags& raw_;
  std::string group_;
};

void DefineCommands(CLI::App& app, Options& options, RawFlags& raw) {
  const auto command = [&](const char* name, const char* summary) {
    return FlagSet(app, name, summary, options, raw);
  };
  const std::string subjects = "The library to check: native (the default), torch, onnx";
  command("check", "Compare predictions with real runs, and exit 1 if they differ")
      .Examples({"check --import my_ops.py --op 'mylib::*'",
                 "check --import my_ops.py --examples calls.txt --expect known.toml --update",
                 "check torch --op ldexp --html report.html", "check onnx --model model.onnx"})
      .Operands("subject", subjects)
      .Selection()
      .Judging()
      .Updating()
      .Workers()
      .Reports()
      .Instruments();
  command("run", "Record one side's answers, to replay them elsewhere")
      .Examples({"run torch:cuda --op add -o add.txt.gz"})
      .Operands("side", "Such as native:cpu, torch:fake or native:meta@cuda")
      .Output("Write here, atomically, not to standard output")
      .Selection()
      .Workers();
  command("explain", "Show every side's answer to one call")
      .Examples({"explain torch 'ldexp(bool[], f16[])'"})
      .Operands("case", "[SUBJECT] 'CASE'")
      .Judging()
      .Workers()
      .Reports()
      .Instruments();
  command("table", "Show an op's dtype for each pair of input dtypes")
      .Examples({"table torch pow"})
      .Operands("op", "[SUBJECT] OP")
      .Judging()
      .Workers();
  command("list", "List ops, sides and suites, and what can run here")
      .Examples({"list torch --import my_ops.py"})
      .Operands("subject", subjects)
      .Selection()
      .Workers();
  command("merge", "Join the JSON reports of shards into one verdict")
      .Examples({"merge shard-*.json --html report.html"})
      .Operands("files", "The shards' JSON reports")
      .Reports();
  if (!options.test_program.empty()) return;
  command("suggest", "Write a fake for each op whose fake is missing or wrong")
      .Examples({"suggest --import my_ops.py --examples calls.txt -o fakes.py"})
      .Operands("subject", "torch, which is implied")
      .Output("Write a module that registers the fakes, and do not print them")
      .Selection()
      .Judging()
      .TimeLimit()
      .Workers();
  command("init", "Set a library up: write its configuration and examples")
      .Examples({"init --import mylib", "init --import mylib -- pytest tests/"})
      .Operands("command", "-- COMMAND..., whose calls become the examples")
      .NewProject();
  command("capture", "Save a program's calls of custom ops as examples")
      .Examples({"capture -o calls.txt -- python train.py"})
      .Operands("command", "-- COMMAND...")
      .Output("The examples file to write")
      .CapturedOps();
  command("convert", "Turn opcheck's failures_dict.json into expected failures")
      .Examples({"convert failures_dict.json --import mylib --expect known.toml"})
      .Operands("file", "failures_dict.json")
      .Selection()
      .Judging()
      .Workers();
  app.add_subcommand("text", "Prints a file as it is read, for the Python package")
      ->group("")
      ->add_option("files", options.operands);
  command("config", "Prints the configuration as it is read, for the Python package").Workers();
  app.get_subcommand("config")->group("");
}

absl::Status RejectExtras(CLI::App& app) {
  std::vector<std::string> known;
  if (const std::vector<std::string> extras = app.remaining();
      !extras.empty() || app.get_subcommands().empty()) {
    for (const CLI::App* command : app.get_subcommands(nullptr))
      if (!command->get_group().empty()) known.push_back(command->get_name());
    return BadInput(extras.empty() ? "a command is needed; see metagate --help"
                                   : UnknownName("command", extras[0], known));
  }
  CLI::App& command = *app.get_subcommands()[0];
  std::vector<std::string> extras = command.remaining();
  std::erase(extras, "--");
  if (extras.empty()) return absl::OkStatus();
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  return BadInput(UnknownName(absl::StrCat("option of ", command.get_name()),
                              extras[0].substr(0, extras[0].find('=')), known));
}

// Holds the key to its flag of `check`, and makes its paths start from the working folder.
absl::Status ResolveKey(const CLI::App& check, const std::string& file, const std::string& name,
                        Configuration::Key& key) {
  const auto error = [&](absl::string_view cause) { return BadInput(key.location, ": ", cause); };
  std::vector<std::string> known;
  for (const CLI::Option* option : check.get_options())
    known.insert(known.end(), option->get_lnames().begin(), option->get_lnames().end());
  if (!Contains(known, name)) return error(UnknownName("key of [tool.metagate]", name, known));
  if (Contains(kNeverConfigured, name))
    return error(absl::StrCat("--", name, " is only for the command line"));
  const CLI::Option& option = *check.get_option("--" + name);
  if (const bool is_switch = option.get_expected_min() == 0; is_switch != key.is_boolean)
    return error(absl::StrCat(name, is_switch ? " takes" : " does not take", " true or false"));
  if (key.values.size() > 1 && option.get_multi_option_policy() != CLI::MultiOptionPolicy::TakeAll)
    return error(absl::StrCat(name, " takes one value, not a list"));
  const std::string type = option.get_type_name();
  for (std::string& value : key.values) {
    const std::string word = absl::StrCat("--", name, "=", value);
    const char* const words[] = {"metagate", "check", "--config=none", word.c_str()};
    if (const auto alone = ParseFlags(std::size(words), words); value.empty() || !alone.ok())
      return error(value.empty() ? name + " is empty" : alone.status().message());
    absl::string_view path = value;
    const bool recorded = absl::ConsumePrefix(&path, "recorded:");
    const bool may_be_name = type == "MODULE_OR_FILE" || type == "PATH";
    if (may_be_name ? absl::StrContains(path, '/') || absl::EndsWith(path, ".py")
                    : recorded || (Contains(kTypesOfPaths, type) && path != "-")) {
      value = (recorded ? "recorded:" : "") +
              (std::filesystem::path(file).parent_path() / std::string(path)).string();
    }
  }
  return absl::OkStatus();
}

// Whether the command line asks about something else than the project's own ops.
bool LeavesTheProject(const Options& options, const Configuration& configuration) {
  const auto is_named = [&](const char* subject) {
    return !options.operands.empty() &&
           absl::EqualsIgnoreCase(options.operands[0].substr(0, options.operands[0].find(':')),
                                  subject);
  };
  return (configuration.keys.contains("import") || configuration.keys.contains("load")) &&
         (is_named("native") || is_named("onnx") || options.opinfo || !options.model.empty() ||
          !options.worker.command.empty());
}

// Gives the flags that the command has, and was not given, their values from the configuration.
absl::Status Configure(CLI::App& app, const std::string& file, Options& options) {
  CLI::App& command = *app.get_subcommands()[0];
  if (command.get_option_no_throw("--config") == nullptr) return absl::OkStatus();
  METAGATE_ASSIGN_OR_RETURN(Configuration configuration, LoadConfiguration(file));
  if (file.empty() && LeavesTheProject(options, configuration)) return absl::OkStatus();
  if (options.command == "config" && !configuration.file.empty())
    configuration.file = std::filesystem::absolute(configuration.file).lexically_normal();
  options.configuration = configuration.file;
  const bool has_cases = !options.cases.empty();
  const bool has_other_source = !options.examples.empty() || !options.suites.empty();
  for (auto& [name, key] : configuration.keys) {
    METAGATE_RETURN_IF_ERROR(
        ResolveKey(*app.get_subcommand("check"), configuration.file, name, key));
    options.project[name] = key.values;
    CLI::Option* option = command.get_option_no_throw("--" + name);
    if (option == nullptr || option->count() > 0 || key.values.empty() ||
        Contains(options.unconfigured, name) ||
        (options.command != "check" && option->get_group() == kReportGroup) ||
        (has_cases && (name == "examples" || name == "suite" || name == "op")) ||
        (has_other_source && name == "cases"))
      continue;
    option->add_result(key.values)->run_callback();
    options.configured.push_back(name);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Options> ParseFlags(int argc, const char* const* argv, Options options) {
  RawFlags raw;
  const bool is_test = !options.test_program.empty();
  CLI::App app(kSummary, is_test ? options.test_program : "metagate");
  app.footer(is_test ? kExitCodes
                     : Footer({"check --import my_ops.py --op 'mylib::*'", "check --help"}))
      ->allow_extras()
      ->require_subcommand(0, 1);
  app.get_formatter()->column_width(32);
  app.set_version_flag("--version", absl::StrCat("metagate ", Version()));
  DefineCommands(app, options, raw);
  // What follows "--" is not the parser's to read.
  const char* const* dashes = std::find(argv, argv + argc, absl::string_view("--"));
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text, text);
    METAGATE_RETURN_IF_ERROR(Print(text.str()));
    return Options();
  } catch (const CLI::ParseError& error) {
    return BadInput(error.what());
  }
  if (dashes != argv + argc)
    options.operands.insert(options.operands.end(), dashes + 1, argv + argc);
  METAGATE_RETURN_IF_ERROR(RejectExtras(app));
  options.command = app.get_subcommands()[0]->get_name();
  METAGATE_RETURN_IF_ERROR(Configure(app, raw.config, options));
  METAGATE_RETURN_IF_ERROR(CompleteOptions(raw, options));
  return options;
}

}  // namespace metagate
