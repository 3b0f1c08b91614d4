// `metagate suggest`: checks the ops, has python/metagate/torch/suggest fit a fake to each kernel's
// answers, and checks those fakes from other examples. One that fails is fitted again, to the
// answers of both runs.

#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/cli/commands.h"
#include "metagate/cli/python.h"
#include "metagate/cli/torch/fakes_module.h"
#include "metagate/core/contains.h"
#include "metagate/core/limits.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/driver/check.h"
#include "metagate/driver/commands.h"
#include "metagate/io/file.h"
#include "metagate/report/block.h"
#include "metagate/report/escape.h"
#include "metagate/samples/vary/bound_call.h"
#include "metagate/sides/worker/protocol.h"

namespace metagate::cli {
namespace {

using nlohmann::json;

constexpr int kMostRounds = 3;

struct Suggestion {
  enum State : uint8_t {
    kUnneeded,
    kOpen,
    kVerified,
    kOpStillFails,  // The fake is right, and the kernel or the schema is not.
    kNone
  };

  Op op;
  State state = kUnneeded;
  std::vector<KernelAnswer> answers;
  absl::flat_hash_set<uint64_t> known;  // Their calls.
  int64_t tried = 0;                    // The valid calls of the last run,
  int64_t unseen = 0;                   // and how many of those no earlier run had.
  std::vector<std::string> definitions;
  std::string summary;
  std::vector<std::string> notes;
  std::vector<Finding> failures;  // Of the last run.
};

// For samples.py.
json AnswerJson(const Op& op, const KernelAnswer& answer) {
  constexpr const char* kStandings[] = {"given", "ordinary", "unusual", "doubtful", "invalid"};
  const vary::BoundCall bound = vary::Bind(op, answer.call);
  List outputs;
  json aliases = json::array();
  for (const auto& [value, alias, formulas] : answer.outcome.outputs) {
    outputs.push_back(value);
    aliases.push_back(alias.has_value());
  }
  const Value* autocast = FindSetting(answer.call, Check::kAutocast);
  const auto* lists = answer.outcome.Find<remark::Lists>();
  Outcome shown = answer.outcome;
  shown.remarks.clear();
  const List values = {bound.values, outputs, autocast != nullptr ? *autocast : Value(),
                       lists != nullptr ? lists->lengths : List()};
  return {{"call", ToString(answer.call)},
          {"outcome", ToString(shown)},
          {"device", answer.device.empty() ? "cpu" : answer.device.str()},
          {"standing", kStandings[answer.standing]},
          {"values", json::parse(EncodeValue(values))},
          {"aliases", aliases}};
}

// The ordinary call that is like the example in all but its sizes, and least like it in those; or
// failing that, one of another dtype.
const KernelAnswer& OtherExample(const Suggestion& suggestion, const KernelAnswer& example) {
  const vary::BoundCall given = vary::Bind(suggestion.op, example.call);
  return *std::ranges::max_element(suggestion.answers, {}, [&](const KernelAnswer& answer) {
    if (&answer == &example) return 0;
    if (answer.standing != KernelAnswer::kOrdinary || answer.call.op != example.call.op ||
        !answer.call.with.empty())
      return -1;
    const vary::BoundCall call = vary::Bind(suggestion.op, answer.call);
    if (TensorSlots(call) != TensorSlots(given) || LargestTensor(call) > 8 * LargestTensor(given))
      return -1;
    int other_sizes = 0;
    bool other_dtypes = false;
    for (const vary::Slot slot : TensorSlots(call)) {
      const Tensor &own = *TensorAt(call, slot), &usual = *TensorAt(given, slot);
      other_dtypes |= own.dtype != usual.dtype;
      if (CategoryOf(own.dtype) != CategoryOf(usual.dtype) || own.rank() != usual.rank() ||
          own.storage != usual.storage || own.offset != 0 ||
          own.strides != DefaultStrides(own.sizes))
        return -1;
      for (int dim = 0; dim < own.rank(); ++dim) {
        if (own.sizes[dim] < std::min<int64_t>(usual.sizes[dim], 2)) return -1;
        other_sizes += own.sizes[dim] != usual.sizes[dim];
      }
    }
    if (other_dtypes || other_sizes == 0) return int{other_dtypes};
    return other_sizes + 2 * static_cast<int>(DistinctSizes(call).size());
  });
}

// The variations of another example of each overload, and the user's examples as they are.
absl::StatusOr<std::vector<Part>> VaryOtherExamples(const Suggestion& suggestion,
                                                    const VariationOptions& options, Probe probe) {
  std::vector<Case> given, others;
  for (const KernelAnswer& answer : suggestion.answers) {
    if (answer.standing != KernelAnswer::kGiven || Contains(given, answer.call)) continue;
    if (std::ranges::count(given, answer.call.op, &Case::op) == 0)
      others.push_back(OtherExample(suggestion, answer).call);
    given.push_back(answer.call);
  }
  METAGATE_ASSIGN_OR_RETURN(std::vector<Part> parts,
                            VaryExamples(suggestion.op, others, options, probe));
  parts.insert(parts.begin(), MakePart("given", Part::kExample, std::move(given)));
  return parts;
}

class Suggester {
 public:
  Suggester(const Options& options, std::string folder)
      : options_(options), folder_(std::move(folder)) {}

  absl::Status Run() {
    METAGATE_ASSIGN_OR_RETURN(const Result first, Gate(options_, /*from_other_examples=*/false));
    for (auto& [name, each] : suggestions_) {
      const auto lacks_calls = [](const Finding& f) {
        return f.kind == Kind::kMissing || f.kind == Kind::kUnchecked;
      };
      if (each.tried > 0 && HasFaultOfFake(each)) each.state = Suggestion::kOpen;
      if (each.tried == 0 && std::ranges::any_of(each.failures, lacks_calls))
        GiveUp(each, "no call of it ran");
    }
    if (const std::vector<std::string> why = WhyUnchecked(first);
        !why.empty() && std::ranges::none_of(suggestions_, IsWanted))
      return Unavailable("could not check: " + absl::StrJoin(why, "; "));
    for (int round = 0; round < kMostRounds && !Open().empty(); ++round) {
      METAGATE_RETURN_IF_ERROR(Fit());
      if (!Open().empty()) METAGATE_RETURN_IF_ERROR(Verify());
    }
    for (Suggestion* each : Open()) GiveUp(*each, "every fake that fitted failed on other calls");
    return absl::OkStatus();
  }

  const std::map<std::string, Suggestion>& suggestions() const { return suggestions_; }

 private:
  static bool IsWanted(const std::pair<const std::string, Suggestion>& row) {
    return row.second.state != Suggestion::kUnneeded;
  }
  static bool HasFaultOfFake(const Suggestion& each) {
    return std::ranges::any_of(each.failures, [](const Finding& f) { return !f.fix.empty(); });
  }
  static void GiveUp(Suggestion& each, std::string why) {
    each.state = Suggestion::kNone;
    each.summary = std::move(why);
  }

  std::vector<Suggestion*> Open() {
    std::vector<Suggestion*> open;
    for (auto& [name, each] : suggestions_) {
      if (each.state == Suggestion::kOpen) open.push_back(&each);
    }
    return open;
  }

  // Adds to each selected op's answers, and replaces its failures.
  absl::StatusOr<Result> Gate(const Options& options, bool from_other_examples) {
    PreparedCheck check(options);
    METAGATE_RETURN_IF_ERROR(check.Prepare());
    if (from_other_examples) {
      check.run().plan.sampler = [&](const Op& op, Probe probe) {
        return VaryOtherExamples(suggestions_.at(op.name.str()), check.run().plan.variations,
                                 probe);
      };
    }
    for (const Op& op : check.run().plan.ops) {
      Suggestion& each = suggestions_[op.name.str()];
      if (!from_other_examples) each.op = op;
      each.tried = each.unseen = 0;
      each.failures.clear();
    }
    // The ops that a backward calls are checked too, and were not asked for.
    const auto selected = [&](const std::string& name) {
      const bool is = std::ranges::count(check.run().plan.ops, Symbol(name), &Op::name) > 0;
      return is ? &suggestions_.at(name) : nullptr;
    };
    check.run().instruments.answers = [&](const Op& op, std::vector<KernelAnswer> answers) {
      Suggestion* each = selected(op.name.str());
      if (each == nullptr) return;
      absl::flat_hash_set<uint64_t> calls;
      for (KernelAnswer& answer : answers) {
        const uint64_t call = Fingerprint(answer.call);
        if (answer.standing != KernelAnswer::kInvalid && calls.insert(call).second)
          each->unseen += each->known.insert(call).second;
        each->answers.push_back(std::move(answer));
      }
      each->tried = std::ssize(calls);
    };
    METAGATE_ASSIGN_OR_RETURN(Result result, check.Run());
    for (const Finding& finding : result.findings) {
      if (selected(finding.op) && (finding.status == FindingStatus::kFail || !finding.fix.empty()))
        selected(finding.op)->failures.push_back(finding);
    }
    return result;
  }

  absl::Status Fit() {
    json overloads = json::array();
    for (const Suggestion* each : Open()) {
      for (const Schema& schema : each->op.schemas) {
        json answers = json::array();
        bool any_valid = false;
        for (const KernelAnswer& answer : each->answers) {
          if (FindSchema(each->op, answer.call) != &schema) continue;
          answers.push_back(AnswerJson(each->op, answer));
          any_valid |= answer.standing != KernelAnswer::kInvalid;
        }
        if (!any_valid || schema.declaration.empty()) continue;
        overloads.push_back({{"name", schema.name.str()},
                             {"declaration", schema.declaration},
                             {"answers", std::move(answers)}});
      }
    }
    const json request = {{"overloads", overloads}, {"exact_strides", options_.exact_strides}};
    const std::string asked = folder_ + "/answers.json", answered = folder_ + "/fakes.json";
    METAGATE_RETURN_IF_ERROR(
        WriteAtomically(asked, request.dump(-1, ' ', false, json::error_handler_t::replace)));
    METAGATE_ASSIGN_OR_RETURN(
        const int code,
        RunPythonModule(options_.python, "metagate.torch.suggest", {asked, answered}));
    if (code != 0) return Unavailable("no fake could be fitted");
    METAGATE_ASSIGN_OR_RETURN(const std::string text, ReadText(answered, kMaxFileBytes));
    const json fakes = json::parse(text);
    for (Suggestion* each : Open()) TakeFakes(fakes, *each);
    return absl::OkStatus();
  }

  // By overload, `fakes` has "notes", and either "definitions" or a "problem".
  static void TakeFakes(const json& fakes, Suggestion& each) {
    const std::vector<std::string> earlier = std::exchange(each.definitions, {});
    each.notes.clear();
    for (const Schema& schema : each.op.schemas) {
      const json fake = fakes.value(schema.name.str(), json::object());
      if (fake.contains("problem")) {
        each.notes = fake["notes"];
        each.failures.clear();
        return GiveUp(each, fake["problem"]);
      }
      for (const json& note : fake.value("notes", json::array())) each.notes.push_back(note);
      for (const json& text : fake.value("definitions", json::array()))
        each.definitions.push_back(text);
    }
    if (each.definitions == earlier) GiveUp(each, "the fake that fits every answer still fails");
  }

  absl::Status Verify() {
    Options options = options_;
    options.ops.clear();
    options.shard = options.shards = 1;
    // These may name ops that are done.
    options.configured.insert(options.configured.end(), {"domain", "examples"});
    FakesModule module;
    for (const Suggestion* each : Open()) {
      options.ops.push_back(each->op.name.str());
      for (const std::string& definition : each->definitions) module.Add(definition);
    }
    options.worker.imports.push_back(folder_ + "/suggested_fakes.py");
    METAGATE_RETURN_IF_ERROR(WriteAtomically(options.worker.imports.back(), module.Text()));
    METAGATE_RETURN_IF_ERROR(Gate(options, /*from_other_examples=*/true).status());
    for (Suggestion* each : Open()) {
      if (HasFaultOfFake(*each)) continue;
      each->state = each->failures.empty() ? Suggestion::kVerified : Suggestion::kOpStillFails;
      each->summary = absl::StrCat("right on ", Counted(each->tried, "call"), ", ",
                                   WithCommas(each->unseen), " of them new to it");
      const auto is_unchecked = [](const Finding& f) { return f.kind == Kind::kUnchecked; };
      if (each->unseen == 0 || std::ranges::any_of(each->failures, is_unchecked))
        GiveUp(*each, "there were too few other calls to verify one on");
    }
    return absl::OkStatus();
  }

  const Options& options_;
  const std::string folder_;
  std::map<std::string, Suggestion> suggestions_;
};

std::string SuggestionText(const Suggestion& each) {
  constexpr const char* kHeadings[] = {"", "", "VERIFIED", "WRITTEN", "NO FAKE"};
  std::string text;
  report::AppendColumns(
      kHeadings[each.state], 10,
      report::Printable(absl::StrCat(
          each.op.name.view(), ": ", each.summary,
          each.state == Suggestion::kOpStillFails ? "; but the op has other faults" : "")),
      /*wrap=*/false, text);
  for (const std::string& note : each.notes)
    report::AppendColumns("", 10, report::Printable(note), /*wrap=*/false, text);
  std::vector<Finding> failures = each.failures;
  for (Finding& finding : failures) finding.rerun = finding.fix = finding.source = "";
  for (const report::Block& block : report::FoldFindings(failures))
    text += report::BlockText(block, report::Detail::kBrief);
  return text;
}

}  // namespace

absl::StatusOr<int> RunSuggest(const Options& given) {
  Options options = given;
  const std::string path = options.output.empty() ? "-" : options.output;
  METAGATE_RETURN_IF_ERROR(CheckWritable(path));
  METAGATE_RETURN_IF_ERROR(FakesModule::Read(path).status());
  const auto is_output = [&](const std::string& name) {
    return path != "-" && (WouldReplace(path, name) || WouldReplace(path, name + ".py"));
  };
  const bool is_imported = std::ranges::any_of(options.worker.imports, is_output);
  if (!std::filesystem::exists(path)) std::erase_if(options.worker.imports, is_output);
  METAGATE_ASSIGN_OR_RETURN(const std::unique_ptr<ScratchDir> scratch, ScratchDir::Make());
  Suggester suggester(options, scratch->path());
  METAGATE_RETURN_IF_ERROR(suggester.Run());

  METAGATE_ASSIGN_OR_RETURN(FakesModule module, FakesModule::Read(path));
  module.AddImports(options.worker, path);
  std::string text;
  int counts[Suggestion::kNone + 1] = {};
  for (const auto& [name, each] : suggester.suggestions()) {
    ++counts[each.state];
    if (each.state != Suggestion::kUnneeded) text += SuggestionText(each);
    if (each.state != Suggestion::kVerified && each.state != Suggestion::kOpStillFails) continue;
    for (const std::string& definition : each.definitions) module.Add(definition);
  }
  const int written = counts[Suggestion::kVerified] + counts[Suggestion::kOpStillFails];
  if (written > 0) METAGATE_RETURN_IF_ERROR(WriteAtomically(path, module.Text()));
  absl::StrAppend(&text, text.empty() ? "" : "\n");
  if (!options.configuration.empty())
    absl::StrAppend(&text, "options   from ", report::Printable(options.configuration), "\n");
  absl::StrAppend(&text, "fakes     ", written, " written, ", counts[Suggestion::kNone],
                  " not found, ", counts[Suggestion::kUnneeded], " not needed\n");
  if (written > 0 && path != "-" && !is_imported) {
    absl::StrAppend(&text, "next      import ", report::Printable(path),
                    " from your library, or move its fakes there\n");
  }
  METAGATE_RETURN_IF_ERROR(PrintBeside({.json = path}, text));
  return counts[Suggestion::kNone] + counts[Suggestion::kOpStillFails] > 0 ? 1 : 0;
}

}  // namespace metagate::cli
