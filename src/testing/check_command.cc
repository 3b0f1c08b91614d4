#include "metagate/testing/check_command.h"

#include <getopt.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/expectations/file.h"
#include "metagate/io/file.h"
#include "metagate/report/dump.h"
#include "metagate/report/outputs.h"
#include "metagate/testing/library_gate.h"
#include "metagate/testing/setup.h"

namespace metagate::binding {
namespace {

constexpr char kCheckUsage[] = R"( check [OPTION...]

Checks every op in one run. Without `check`, this is a GoogleTest program.

  --op A,B*  --suite S,...  --real S,...   only these ops, suites and sides
  --expect FILE                            another expectations file than the library's
  --update --reason TEXT                   bring that file up to date
  --json F  --junit F  --markdown F  --html F  --csv F   reports; - is standard output
  --dump DIR                               each finding's cases and outcomes
  --verbose  --color auto|always|never  --help

exit: 0 green, 1 red, 2 bad usage or input, 3 could not check
)";

struct CheckFlags {
  std::vector<std::string> ops;
  std::vector<std::string> suites;
  std::vector<std::string> real;
  std::string expect;
  bool update = false;
  std::string reason;
  std::string dump;
  Outputs outputs;
  bool help = false;
};

// argv[0] is the word "check".
absl::StatusOr<CheckFlags> ParseCheckFlags(int argc, char** argv) {
  CheckFlags flags;
  struct Flag {
    const char* name;
    bool* given = nullptr;
    std::string* text = nullptr;
    std::vector<std::string>* list = nullptr;
  };
  const Flag known[] = {{.name = "op", .list = &flags.ops},
                        {.name = "suite", .list = &flags.suites},
                        {.name = "real", .list = &flags.real},
                        {.name = "expect", .text = &flags.expect},
                        {.name = "update", .given = &flags.update},
                        {.name = "reason", .text = &flags.reason},
                        {.name = "json", .text = &flags.outputs.json},
                        {.name = "junit", .text = &flags.outputs.junit},
                        {.name = "markdown", .text = &flags.outputs.markdown},
                        {.name = "html", .text = &flags.outputs.html},
                        {.name = "csv", .text = &flags.outputs.csv},
                        {.name = "dump", .text = &flags.dump},
                        {.name = "verbose", .given = &flags.outputs.verbose},
                        {.name = "color", .text = &flags.outputs.color},
                        {.name = "help", .given = &flags.help}};
  std::vector<option> table;
  for (const Flag& flag : known) {
    const int number = static_cast<int>(table.size());
    table.push_back({flag.name, flag.given ? no_argument : required_argument, nullptr, number});
  }
  table.push_back({});

  optind = 0;
  for (int word = 1; word < argc; word = optind) {
    const int found = getopt_long(argc, argv, "+:", table.data(), nullptr);
    if (found == ':') return absl::InvalidArgumentError(absl::StrCat(argv[word], " needs a value"));
    if (found < 0 || found == '?') {
      return absl::InvalidArgumentError(
          absl::StrCat("unknown argument ", Excerpt(argv[word]), "; see check --help"));
    }
    const Flag& flag = known[found];
    if (flag.given != nullptr) *flag.given = true;
    if (flag.text != nullptr) *flag.text = optarg;
    if (flag.list == nullptr) continue;
    for (const absl::string_view item : absl::StrSplit(optarg, ',')) flag.list->emplace_back(item);
  }
  return flags;
}

// Refuses a name or glob that matches none of `known`. With none given, all are chosen.
absl::StatusOr<std::vector<std::string>> Choose(absl::string_view what,
                                                const std::vector<std::string>& patterns,
                                                std::vector<std::string> known) {
  std::set<std::string> chosen;
  for (const std::string& pattern : patterns) {
    const auto matches = [&](const std::string& name) { return GlobMatches(pattern, name); };
    if (std::ranges::none_of(known, matches))
      return absl::InvalidArgumentError(UnknownName(what, pattern, known));
    std::ranges::copy_if(known, std::inserter(chosen, chosen.end()), matches);
  }
  if (!patterns.empty()) std::erase_if(known, [&](const auto& n) { return !chosen.contains(n); });
  return known;
}

class LibraryCheck {
 public:
  LibraryCheck(const Library& library, const CheckFlags& flags, std::string program)
      : library_(library), flags_(flags), program_(std::move(program)) {}

  absl::StatusOr<int> Run() {
    METAGATE_RETURN_IF_ERROR(CheckFiles());
    METAGATE_RETURN_IF_ERROR(ChooseOpsAndSuites());
    METAGATE_RETURN_IF_ERROR(ReadDecorations());
    const LibraryGate gate(library_, ops_);
    METAGATE_RETURN_IF_ERROR(OpenSides(gate));
    std::cerr << gate.Caveat();
    if (flags_.update) METAGATE_RETURN_IF_ERROR(Update(gate));

    METAGATE_ASSIGN_OR_RETURN(RunOptions options, Options(gate));
    std::unique_ptr<FindingObserver> dumper;
    if (!flags_.dump.empty()) {
      METAGATE_ASSIGN_OR_RETURN(dumper, MakeDumper(flags_.dump, nullptr, {}, NamesOf(ops_)));
    }
    options.observer = dumper.get();
    METAGATE_ASSIGN_OR_RETURN(Result result, gate.Run(options, suites_));
    result.sides.insert(result.sides.end(), not_run_.begin(), not_run_.end());
    result.incomplete.insert(result.incomplete.end(), incomplete_.begin(), incomplete_.end());
    return Publish(result, flags_.outputs);
  }

 private:
  static std::vector<std::string> NamesOf(const std::vector<const LibraryOp*>& ops) {
    std::vector<std::string> names;
    names.reserve(ops.size());
    for (const LibraryOp* op : ops) names.push_back(op->name);
    return names;
  }

  absl::Status CheckFiles() const {
    const std::string& file = library_.expectations;
    const Outputs& to = flags_.outputs;
    for (const std::string& report : {to.json, to.junit, to.markdown, to.html, to.csv}) {
      if (!report.empty() && !file.empty() && WouldReplace(report, file))
        return ErrorAt(report, "a report would replace the expectations file");
    }
    METAGATE_RETURN_IF_ERROR(CheckOutputs(to));
    if (!flags_.update) return absl::OkStatus();
    if (!file.empty()) return CheckWritable(file);
    return absl::InvalidArgumentError("--update needs Library::expectations, or --expect FILE");
  }

  absl::Status ChooseOpsAndSuites() {
    for (const LibraryOp& op : library_.ops) ops_.push_back(&op);
    METAGATE_ASSIGN_OR_RETURN(const auto names, Choose("op", flags_.ops, NamesOf(ops_)));
    std::erase_if(ops_, [&](const LibraryOp* op) { return !Contains(names, op->name); });
    for (const LibraryOp* op : ops_) {
      for (const std::string& suite : SuitesOf(*op)) {
        if (!Contains(suites_, suite)) suites_.push_back(suite);
      }
    }
    METAGATE_ASSIGN_OR_RETURN(suites_, Choose("suite", flags_.suites, suites_));
    std::erase_if(ops_, [&](const LibraryOp* op) { return SuitesToRun(*op).empty(); });
    return absl::OkStatus();
  }

  std::vector<std::string> SuitesToRun(const LibraryOp& op) const {
    std::vector<std::string> suites = SuitesOf(op);
    std::erase_if(suites, [&](const std::string& suite) { return !Contains(suites_, suite); });
    return suites;
  }

  // The engine cannot limit an entry to some of the suites that it runs together.
  absl::Status ReadDecorations() {
    METAGATE_ASSIGN_OR_RETURN(const std::vector<ScopedEntry> all, CollectDecorations(library_));
    for (const LibraryOp* op : ops_) {
      const std::vector<std::string> suites = SuitesToRun(*op);
      for (const auto& [entry, suite] : all) {
        if (!NamesOp(entry, op->name) || (!suite.empty() && !Contains(suites, suite))) continue;
        if (!suite.empty() && suites.size() > 1) {
          return ErrorAt(entry.location,
                         "the decoration is for one suite, which must then run alone; "
                         "give --suite, or narrow it by .when in place of .suite");
        }
        decorations_.push_back(entry);
        if (!suite.empty()) decorations_.back().suites = {kAnyRun};
      }
    }
    return absl::OkStatus();
  }

  absl::Status OpenSides(const LibraryGate& gate) {
    METAGATE_ASSIGN_OR_RETURN(const auto names,
                              Choose("side", flags_.real, RealSideNames(library_)));
    meta_ = gate.MetaSide();
    for (const RealSide& side : library_.sides) {
      if (!Contains(names, side.name)) continue;
      const absl::Status status = gate.Probe(side);
      if (status.ok()) {
        real_.push_back(gate.KernelSide(side));
        continue;
      }
      const std::string name = FullSideName(library_, side.name);
      not_run_.push_back(
          {.name = name, .status = SideResult::kNotRun, .reason = std::string(status.message())});
      if (side.required || !flags_.real.empty())
        incomplete_.push_back(absl::StrCat(name, " cannot run: ", status.message()));
    }
    return absl::OkStatus();
  }

  // Reads the expectations file as it is now.
  absl::StatusOr<RunOptions> Options(const LibraryGate& gate) const {
    std::vector<Side*> real;
    real.reserve(real_.size());
    for (const auto& side : real_) real.push_back(side.get());
    METAGATE_ASSIGN_OR_RETURN(RunOptions options, gate.Options(suites_, *meta_, std::move(real)));
    if (!flags_.update || access(library_.expectations.c_str(), F_OK) == 0) {
      METAGATE_ASSIGN_OR_RETURN(options.expectations, LoadOwnEntries(library_));
    }
    options.expectations.insert(options.expectations.end(), decorations_.begin(),
                                decorations_.end());
    options.covers_default = flags_.suites.empty();
    if (flags_.ops.empty() && flags_.suites.empty())
      options.would_select = [](absl::string_view /*pattern*/) { return true; };
    options.rerun = [this](const Finding& finding) {
      std::string line = absl::StrCat(ShellQuote(program_), " check --op ", ShellQuote(finding.op));
      for (const std::string& suite : flags_.suites)
        absl::StrAppend(&line, " --suite ", ShellQuote(suite));
      if (!flags_.expect.empty()) absl::StrAppend(&line, " --expect ", ShellQuote(flags_.expect));
      return line;
    };
    return options;
  }

  // A decoration that is out of date is the user's to edit, and stays red.
  absl::Status Update(const LibraryGate& gate) const {
    METAGATE_ASSIGN_OR_RETURN(RunOptions options, Options(gate));
    std::vector<ExpectationEdit> edits;
    options.edits = &edits;
    METAGATE_RETURN_IF_ERROR(gate.Run(options, suites_).status());
    const auto in_code = [this](const Expectation& entry) {
      return std::ranges::count(decorations_, entry.location, &Expectation::location) > 0;
    };
    for (ExpectationEdit& edit : edits) {
      std::erase_if(edit.retire, in_code);
      std::erase_if(edit.add, in_code);
    }
    METAGATE_ASSIGN_OR_RETURN(const std::vector<std::string> changes,
                              UpdateExpectations(library_.expectations, edits, flags_.reason));
    for (const std::string& change : changes) std::cerr << change << "\n";
    for (const ExpectationEdit& edit : edits) {
      for (const std::string& note : edit.notes) std::cerr << note << "\n";
    }
    std::cerr << library_.expectations << ": " << Counted(std::ssize(changes), "change") << "\n\n";
    return absl::OkStatus();
  }

  const Library& library_;
  const CheckFlags& flags_;
  const std::string program_;
  std::vector<const LibraryOp*> ops_;
  std::vector<std::string> suites_;
  std::vector<Expectation> decorations_;
  std::unique_ptr<Side> meta_;
  std::vector<std::unique_ptr<Side>> real_;
  std::vector<SideResult> not_run_;
  std::vector<std::string> incomplete_;
};

absl::StatusOr<int> CheckLibrary(Library library, int argc, char** argv) {
  METAGATE_ASSIGN_OR_RETURN(const CheckFlags flags, ParseCheckFlags(argc - 1, argv + 1));
  if (flags.help) {
    std::cout << "usage: " << argv[0] << kCheckUsage;
    return 0;
  }
  if (!flags.expect.empty()) library.expectations = flags.expect;
  return LibraryCheck(library, flags, argv[0]).Run();
}

}  // namespace

int RunCheckCommand(Library library, int argc, char** argv) {
  const absl::StatusOr<int> code = CheckLibrary(std::move(library), argc, argv);
  if (code.ok()) return *code;
  std::cerr << argv[0] << ": " << code.status().message() << "\n";
  return absl::IsInvalidArgument(code.status()) ? 2 : 3;
}

}  // namespace metagate::binding
