#include "metagate/driver/plan.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/core/limits.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/driver/op_finder.h"
#include "metagate/samples/variations.h"

namespace metagate {
namespace {

constexpr int kOpInfoBudget = 100;

bool OnlyRecordings(const Options& options) {
  const auto recorded = [](const std::vector<std::string>& sides) {
    return !sides.empty() && std::ranges::all_of(sides, [](const std::string& side) {
      return absl::StartsWith(side, "recorded:");
    });
  };
  const bool sides_recorded = options.command == "run"
                                  ? recorded(options.operands)
                                  : recorded(options.meta) && recorded(options.real);
  return sides_recorded && (!options.cases.empty() || options.command == "explain");
}

// What a file names that only the subject can vouch for.
struct NamesInFile {
  absl::flat_hash_set<Symbol> callees;
  absl::flat_hash_set<Dtype> dtypes;
  bool all_recorded = true;  // And small, so that no case need be read again.
  uint64_t digest = 0;
};

absl::StatusOr<std::shared_ptr<CaseFile>> LoadAndCollect(const std::vector<std::string>& paths,
                                                         Letters letters, NamesInFile& names) {
  return CaseFile::Load(
      paths,
      [&](const Case& call, bool recorded) {
        names.all_recorded &= recorded && CheckUfuncLimits(call).ok();
        names.digest = names.digest * 31 + Fingerprint(call);
        names.callees.insert(call.op);
        ForEachDtype(call, [&](Dtype dtype) {
          if (!IsStandard(dtype)) names.dtypes.insert(dtype);
        });
        return absl::OkStatus();
      },
      letters);
}

absl::Status CheckNames(const CaseFile& file, const NamesInFile& names, OpFinder& finder) {
  const bool known =
      std::ranges::all_of(names.dtypes,
                          [&](Dtype dtype) { return finder.CheckDtype(dtype).ok(); }) &&
      std::ranges::all_of(names.callees, [&](Symbol op) { return finder.CheckCallee(op).ok(); });
  if (known && names.all_recorded) return absl::OkStatus();
  return file.Validate(
      [&](const Case& call, bool recorded) { return finder.CheckCase(call, recorded); });
}

void MarkExplicit(PlannedRun& planned) {
  planned.run.policy.no_valid_sample = std::nullopt;
  planned.run.policy.shrink = false;
  planned.run.policy.covers_default = false;
}

// Whether the ufunc suites can call it: its default overload needs two tensors and nothing else.
bool TakesTwoTensors(const Op& op) {
  const Schema* schema = FindSchema(op, {.op = op.name});
  if (schema == nullptr || schema->parameters.size() < 2) return false;
  const auto second = schema->parameters.begin() + 2;
  return std::all_of(schema->parameters.begin(), second,
                     [](const Parameter& p) {
                       return p.type == Parameter::kTensor && !p.list && !p.keyword_only;
                     }) &&
         std::all_of(second, schema->parameters.end(),
                     [](const Parameter& p) { return p.default_value.has_value(); });
}

// From "OP: CONDITION", or a condition alone for every op.
// One of the configuration may be for an op that this run leaves out.
absl::StatusOr<Domain> ReadDomain(const std::string& text, const std::vector<Op>& ops,
                                  Letters letters, bool configured) {
  size_t colon = text.find(':');
  while (colon != std::string::npos && text[colon + 1] == ':') colon = text.find(':', colon + 2);
  const absl::string_view name =
      absl::StripAsciiWhitespace(absl::string_view(text).substr(0, colon));
  const bool named = colon != std::string::npos && !absl::StrContains(name, ' ');
  const auto error = [&](absl::string_view cause) {
    return BadInput("--domain ", Excerpt(text), ": ", cause);
  };
  const absl::StatusOr<Condition> when = Condition::Parse(text.substr(named ? colon + 1 : 0));
  if (!when.ok()) return error(absl::StrCat("column ", when.status().message()));
  Domain domain{named ? OpPattern(name, letters) : "*", *when};
  if (!configured && std::ranges::none_of(ops, [&](const Op& op) {
        return GlobMatches(domain.ops, op.name.view());
      }))
    return error("it names none of the selected ops");
  return domain;
}

class Planner {
 public:
  Planner(const Options& options, Subject& subject, OpFinder& finder, PlannedRun& planned)
      : options_(options), subject_(subject), finder_(finder), planned_(planned) {
    if (planned.file != nullptr)
      in_file_.insert(planned.file->ops().begin(), planned.file->ops().end());
  }

  absl::Status SelectOps() {
    std::vector<Op> named;
    for (const std::string& name : options_.opinfo ? std::vector<std::string>() : options_.ops) {
      METAGATE_ASSIGN_OR_RETURN(std::vector<Op> ops,
                                finder_.Match(OpPattern(name, features_.letters)));
      if (!options_.cases.empty()) ops = OpsOfFileMatching(OpPattern(name, features_.letters));
      if (ops.empty()) {
        return Unavailable("the selection is empty: --op ", Excerpt(name), " matches no op",
                           options_.cases.empty() ? "" : " of the cases");
      }
      named.insert(named.end(), ops.begin(), ops.end());
    }
    // --op chooses among a file's ops. Where it names none of the examples' ops, it adds to them.
    const bool chooses =
        std::ranges::any_of(named,
                            [&](const Op& op) { return in_file_.contains(op.name.view()); }) ||
        (!options_.ops.empty() &&
         (!options_.cases.empty() || Contains(options_.configured, "examples")));
    if (planned_.file != nullptr && !chooses) Add(OpsOfFileMatching("*"));
    Add(named);
    all_ufuncs_ = options_.ops.empty() && (planned_.file == nullptr || !options_.suites.empty());
    if (!all_ufuncs_) return absl::OkStatus();
    Add(finder_.ufuncs());
    for (const std::string& pattern : subject_.DefaultOps()) {
      METAGATE_ASSIGN_OR_RETURN(const std::vector<Op> ops, finder_.Match(pattern));
      Add(ops);
    }
    return absl::OkStatus();
  }

  // Names the other ops of the users' libraries that the selected ones belong to.
  void NoteUnselected() {
    std::set<std::string> libraries;
    for (const Op& op : planned_.run.plan.ops) {
      const absl::string_view name = op.name.view();
      if (op.IsCustom() && HasNamespace(name))
        libraries.insert(absl::StrCat(name.substr(0, name.find("::")), "::*"));
    }
    for (const std::string& library :
         options_.cases.empty() ? libraries : std::set<std::string>()) {
      for (const std::string& name : subject_.NamesOfOps(library)) {
        if (!added_.contains(Symbol(name)))
          planned_.run.plan.known.selection.unselected.push_back(name);
      }
    }
  }

  absl::Status ChooseSampler(bool mixed_devices) {
    if (!options_.cases.empty()) {
      MarkExplicit(planned_);
      planned_.run.plan.sampler = [file = planned_.file](const Op& op, Probe /*probe*/) {
        return std::vector{Part{"cases", Part::kListed, [file, name = op.name](CaseSink sink) {
                                  return file->Emit(name.view(), sink);
                                }}};
      };
      return absl::OkStatus();
    }
    const std::vector<std::string> suites =
        options_.suites.empty() ? std::vector<std::string>{"default"} : options_.suites;
    SuiteOptions suite_options = options_.suite_options;
    suite_options.mixed_devices = mixed_devices && features_.devices;
    suite_options.strides = features_.strides;
    suite_options.other_dtypes = Variations().other_dtypes;
    METAGATE_ASSIGN_OR_RETURN(Sampler from_suites, SuiteSampler(suites, suite_options));

    absl::flat_hash_set<Symbol> with_suites;
    for (Op& op : planned_.run.plan.ops) {
      const bool has_examples = in_file_.contains(op.name.view());
      if (!options_.suites.empty() && !has_examples && !op.IsNode() && TakesTwoTensors(op))
        op.ufunc.emplace();
      if (op.ufunc && (!has_examples || !options_.suites.empty())) with_suites.insert(op.name);
    }
    const bool own_cases = !subject_.DefaultOps().empty();
    if (!with_suites.empty() || (own_cases && planned_.file == nullptr))
      planned_.run.plan.known.selection.suites = suites;
    if (planned_.file != nullptr)
      planned_.run.plan.known.selection.suites.emplace_back(options_.opinfo ? "opinfo"
                                                                            : "examples");
    planned_.run.policy.covers_default = CoversDefault(suites);
    // OpInfo's samples may be valid only for values that a case does not keep.
    if (options_.opinfo) planned_.run.policy.no_valid_sample = FindingStatus::kWarn;
    planned_.run.policy.would_select = WouldSelect();
    planned_.run.policy.named.emplace();
    for (const std::string& name : options_.ops)
      planned_.run.policy.named->push_back(OpPattern(name, features_.letters));
    planned_.run.plan.variations = Variations();
    planned_.run.plan.sampler =
        [file = planned_.file, in_file = in_file_, with_suites, from_suites,
         variations = Variations(), tags = OpInfoTags(), domains = planned_.run.plan.domains,
         own_cases, suites,
         &subject = subject_](const Op& op, Probe probe) -> absl::StatusOr<std::vector<Part>> {
      std::vector<Part> parts;
      if (with_suites.contains(op.name)) {
        METAGATE_ASSIGN_OR_RETURN(parts, from_suites(op, probe));
        if (!in_file.contains(op.name.view())) return parts;
      }
      std::vector<Case> examples;
      if (in_file.contains(op.name.view())) {
        METAGATE_RETURN_IF_ERROR(
            file->Emit(op.name.view(), [&](const Case& call, absl::Span<const Symbol> /*traits*/) {
              examples.push_back(call);
            }));
      } else if (own_cases) {
        METAGATE_ASSIGN_OR_RETURN(OwnCases own, subject.CasesOf(op));
        if (own.exact) return std::vector{MakePart("cases", Part::kListed, std::move(own.cases))};
        examples = std::move(own.cases);
        if (op.IsNode()) {
          METAGATE_ASSIGN_OR_RETURN(parts, MixedDtypesOfNode(op, examples, suites, probe));
          if (!CoversDefault(suites)) return parts;
        }
      }
      for (const Domain& domain : domains) {
        const auto inside = [&](const Case& call) { return domain.when.Holds(op, call); };
        if (!examples.empty() && GlobMatches(domain.ops, op.name.view()) &&
            std::ranges::none_of(examples, inside)) {
          return BadInput("no example of ", op.name.view(), " is inside its domain, ",
                          Excerpt(domain.when.ToString()));
        }
      }
      METAGATE_ASSIGN_OR_RETURN(std::vector<Part> varied,
                                VaryExamples(op, examples, variations, probe));
      const auto tag = tags.find(op.name.str());
      for (Part& part : varied) {
        if (tag != tags.end())
          absl::StrAppend(&part.name, "-", absl::Hex(tag->second, absl::kZeroPad8));
        parts.push_back(std::move(part));
      }
      return parts;
    };
    return absl::OkStatus();
  }

 private:
  std::vector<Op> OpsOfFileMatching(const std::string& pattern) {
    std::vector<Op> ops;
    for (const std::string& name : planned_.file->ops()) {
      if (GlobMatches(pattern, name))
        ops.push_back(finder_.Match(name)->at(0));  // CheckNames has found them all.
    }
    return ops;
  }

  void Add(const std::vector<Op>& ops) {
    for (const Op& op : ops) {
      if (added_.insert(op.name).second) planned_.run.plan.ops.push_back(op);
    }
  }

  VariationOptions Variations() const {
    VariationOptions variations{.budget = BudgetOf(options_), .strides = features_.strides};
    // The rest are placeholders, such as `int3` and `bits8`, that no kernel is written for.
    for (const std::string& name : subject_.OtherDtypes()) {
      if (absl::StartsWith(name, "float8") || name == "uint16" || name == "uint32" ||
          name == "uint64")
        variations.other_dtypes.push_back(OtherDtype(name));
    }
    return variations;
  }

  // An op's OpInfo examples depend on which of the entries that reach it are selected. Its parts
  // are named after those, so that a slice of the sweep does not judge the pins of the whole.
  std::map<std::string, uint32_t> OpInfoTags() const {
    std::map<std::string, uint32_t> tags;
    if (planned_.opinfo == nullptr) return tags;
    for (const SourceResult& source : planned_.opinfo->sources) {
      for (const std::string& op : source.ops)
        tags[op] += static_cast<uint32_t>(Fingerprint({.op = Symbol(source.name)}));
    }
    return tags;
  }

  std::function<bool(absl::string_view)> WouldSelect() const {
    if (options_.opinfo) return nullptr;
    return [all_ufuncs = all_ufuncs_, globs = options_.ops, ops = in_file_,
            &subject = subject_](absl::string_view pattern) {
      if (std::ranges::any_of(globs,
                              [&](const std::string& glob) { return GlobMatches(glob, pattern); }))
        return true;
      const auto is_default = [&](const std::string& glob) { return GlobMatches(glob, pattern); };
      if (!HasNamespace(pattern) || std::ranges::any_of(subject.DefaultOps(), is_default))
        return all_ufuncs && subject.FindOps(pattern).value_or(std::vector<Op>(1)).empty();
      // An op that has left a library whose examples are all being checked.
      const absl::string_view library = pattern.substr(0, pattern.find("::") + 2);
      const bool checked = globs.empty() && std::ranges::any_of(ops, [&](const std::string& op) {
                             return absl::StartsWith(op, library);
                           });
      return checked && subject.FindOps(pattern).value_or(std::vector<Op>(1)).empty();
    };
  }

  const Options& options_;
  Subject& subject_;
  const Features features_ = subject_.features();
  OpFinder& finder_;
  PlannedRun& planned_;
  absl::flat_hash_set<std::string> in_file_;
  absl::flat_hash_set<Symbol> added_;
  bool all_ufuncs_ = false;
};

}  // namespace

int BudgetOf(const Options& options) {
  if (options.budget >= 0) return options.budget;
  return options.opinfo ? kOpInfoBudget : VariationOptions().budget;
}

absl::StatusOr<PlannedRun> MakePlan(const Options& options, Subjects& subjects,
                                    absl::FunctionRef<absl::StatusOr<bool>()> mixed_devices) {
  PlannedRun planned;
  std::vector<std::string> paths = options.cases.empty() ? options.examples : options.cases;
  if (options.opinfo) {
    METAGATE_ASSIGN_OR_RETURN(planned.opinfo, options.collect_opinfo(options));
    planned.run.plan.known.sources = planned.opinfo->sources;
    paths = {planned.opinfo->examples_file};
  }
  NamesInFile names;
  if (!paths.empty()) {
    METAGATE_ASSIGN_OR_RETURN(const Letters letters, subjects.MainLetters());
    METAGATE_ASSIGN_OR_RETURN(planned.file, LoadAndCollect(paths, letters, names));
    subjects.AddValueDirs(planned.file->ValueDirs());
    names.all_recorded |= options.opinfo;  // The dispatcher took those calls.
    if (!options.opinfo) planned.file_digest = names.digest;
    if (planned.file->ops().empty() && !options.opinfo && !Contains(options.configured, "examples"))
      planned.run.plan.known.incomplete.push_back(
          absl::StrCat("the selection is empty: ", paths[0], " has no cases"));
  }
  METAGATE_ASSIGN_OR_RETURN(Subject * subject, subjects.MainSubject());
  OpFinder finder(*subject, OnlyRecordings(options));
  if (planned.file != nullptr) METAGATE_RETURN_IF_ERROR(CheckNames(*planned.file, names, finder));
  Planner planner(options, *subject, finder, planned);
  METAGATE_RETURN_IF_ERROR(planner.SelectOps());
  planner.NoteUnselected();
  for (Op& op : planned.run.plan.ops) {
    const auto is_called = [&](const Schema& schema) {
      return names.callees.contains(schema.name);
    };
    if (options.no_other_overloads && std::ranges::any_of(op.schemas, is_called))
      std::erase_if(op.schemas, std::not_fn(is_called));
  }
  for (const std::string& text : options.domains) {
    METAGATE_ASSIGN_OR_RETURN(planned.run.plan.domains.emplace_back(),
                              ReadDomain(text, planned.run.plan.ops, subject->features().letters,
                                         Contains(options.configured, "domain")));
  }
  planned.run.plan.checked_apart = options.checked_apart;
  planned.run.plan.full_timeout = options.timeout_given;
  METAGATE_ASSIGN_OR_RETURN(const bool mixed, mixed_devices());
  METAGATE_RETURN_IF_ERROR(options.own_cases && options.cases.empty()
                               ? options.own_cases(options, mixed, planned.run)
                               : planner.ChooseSampler(mixed));
  return planned;
}

absl::StatusOr<PlannedRun> PlanOneCase(const Options& options, Subjects& subjects,
                                       const Case& call) {
  METAGATE_ASSIGN_OR_RETURN(Subject * subject, subjects.MainSubject());
  OpFinder finder(*subject, OnlyRecordings(options));
  METAGATE_RETURN_IF_ERROR(finder.CheckCase(call));
  PlannedRun planned;
  MarkExplicit(planned);
  METAGATE_ASSIGN_OR_RETURN(planned.run.plan.ops,
                            finder.Match(std::string(PlainName(call.op.view()))));
  planned.run.plan.sampler = [call](const Op& /*op*/, Probe /*probe*/) {
    return std::vector{MakePart("cases", Part::kListed, {call})};
  };
  return planned;
}

}  // namespace metagate
