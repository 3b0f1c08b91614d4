#ifndef METAGATE_DRIVER_OPTIONS_H_
#define METAGATE_DRIVER_OPTIONS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/gate/runner.h"
#include "metagate/io/scratch_dir.h"
#include "metagate/report/outputs.h"
#include "metagate/result/kind.h"
#include "metagate/samples/suites.h"
#include "metagate/sides/worker/subject.h"

namespace metagate {

struct OpInfoExamples {
  std::string examples_file;  // Its values are beside it, in FILE.values/.
  std::vector<SourceResult> sources;
  std::unique_ptr<ScratchDir> folder;  // Holds the files, which go with it.
};

// The command line, checked and with its lists split. docs/cli.md describes each option.
struct Options {
  std::string command;
  std::string subject;                // Empty if only a worker's greeting can tell.
  std::vector<std::string> operands;  // The side, case, op or files that the command is about.

  std::vector<std::string> ops;
  std::vector<std::string> suites;  // Empty if none was named.
  SuiteOptions suite_options;
  std::vector<std::string> cases;
  std::vector<std::string> examples;
  bool no_other_overloads = false;
  bool opinfo = false;
  std::string model;
  std::vector<std::string> sizes;  // NAME=N, for the model's inputs.
  bool vary = false;
  int budget = -1;  // Negative if none was given.

  std::vector<std::string> meta;
  std::vector<std::string> real;
  bool fall_back = false;
  std::string capability;  // Of a dry run's GPU. Empty if none was given.
  std::string python;
  WorkerOptions worker;

  bool exact_strides = false;
  KindSet fail_on = 0;
  std::optional<CheckSet> checks;  // As in RunOptions.
  CheckSet checks_off = 0;
  std::vector<std::string> expect;
  bool update = false;
  std::string reason;

  Outputs outputs;
  std::string output;  // Of `run`, `capture` and `suggest`.
  std::string dump;
  std::string profile;
  std::vector<std::string> metrics;  // NAME or NAME=LABEL.
  std::vector<std::string> labels;   // SIDE=LABEL.

  std::vector<std::string> domains;  // OP: CONDITION.
  bool impact = false;
  double time_limit = 0;
  bool timeout_given = false;

  int jobs = 1;
  int shard = 1;
  int shards = 1;

  std::string configuration;  // The file whose [tool.metagate] was read, if any.
  std::map<std::string, std::vector<std::string>> project;  // All of its keys and values.
  std::vector<std::string> configured;                      // The keys that were taken from there.
  std::vector<std::string> unconfigured;   // Those that the Python package reads there itself.
  std::vector<std::string> stands_for;     // FILE=PLACE, for its decorations' scratch files.
  std::vector<std::string> checked_apart;  // The ops that its other tests check.

  bool FromPython() const { return !unconfigured.empty(); }

  // What the front end adds to the flags.
  std::string test_program;        // How to start it, if it is a C++ library's own.
  Subject* own_subject = nullptr;  // The one that is compiled in.
  std::string capability_in_use;
  absl::StatusOr<std::unique_ptr<OpInfoExamples>> (*collect_opinfo)(const Options&) = nullptr;
  // Gives the selected ops their cases, in place of the suites. The flag is SuiteOptions's.
  std::function<absl::Status(const Options&, bool mixed_devices, RunOptions&)> own_cases;
  // Completes a run that is ready, with expectations among other things.
  std::function<absl::Status(const Options&, RunOptions&)> own_policy;
};

// The options whose text is checked after parsing, so that every error reads alike.
struct RawFlags {
  std::vector<std::string> fail_on;
  std::vector<std::string> checks;
  std::string strides;
  std::string shard;
  std::string worker_fds;
  std::string seed;
  std::string random_cases;
  std::string budget;
  std::string jobs;
  std::string timeout;
  std::string time_limit;
  std::string config;
};

// Reads the raw flags into `options`, splits its lists, and refuses options that do not go
// together.
absl::Status CompleteOptions(RawFlags raw, Options& options);

// What --checks would have to be; empty for the default.
std::string ChecksText(const Options& options);

// Sets the flags in `options`, and for those that are not given the project's configuration. After
// --help or --version, which it prints, the command is empty. A test program has fewer commands and
// flags.
absl::StatusOr<Options> ParseFlags(int argc, const char* const* argv, Options options = {});

// Refuses a command line on which one file is both read and replaced by an output.
absl::Status CheckNoInputIsOverwritten(const Options& options);

}  // namespace metagate

#endif  // METAGATE_DRIVER_OPTIONS_H_
