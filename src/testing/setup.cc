#include "metagate/testing/setup.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/expectations/file.h"
#include "metagate/samples/suites.h"
#include "metagate/testing/cuda_watch.h"
#include "metagate/testing/function_side.h"

namespace metagate::binding {
namespace {

// Whether the suite has a case that one of the op's functions takes.
bool SuiteApplies(const std::string& suite, const LibraryOp& op) {
  const auto no_probe = [](absl::Span<const Case>) { return std::vector<Outcome>(); };
  const std::vector<Part> parts = SuiteSampler({suite}).value()(EngineOp(op), no_probe).value();
  bool found = false;
  const std::vector<Function> functions = AllFunctions(op);
  const auto look = [&](const Case& call, absl::Span<const Symbol> /*traits*/) {
    found = found || std::ranges::any_of(functions, [&](const auto& f) { return Takes(f, call); });
  };
  return std::ranges::any_of(parts,
                             [&](const Part& part) { return part.emit(look).ok() && found; });
}

absl::Status RequireKnown(absl::string_view what, const std::string& name,
                          const std::vector<std::string>& known, absl::string_view location) {
  if (Contains(known, name)) return absl::OkStatus();
  return ErrorAt(location, UnknownName(what, name, known));
}

// A condition has no brackets, so the dtypes are added to each of its alternatives.
absl::StatusOr<Condition> NarrowToDtypes(const Condition& when, const std::vector<Dtype>& dtypes) {
  if (dtypes.empty()) return when;
  const std::string clause = absl::StrCat(
      "an operand is ", absl::StrJoin(dtypes, " or ", [](std::string* out, Dtype dtype) {
        absl::StrAppend(out, Name(dtype));
      }));
  std::vector<std::string> alternatives = absl::StrSplit(when.ToString(), "; or ");
  for (std::string& alternative : alternatives) {
    absl::StrAppend(&alternative, alternative.empty() ? "" : ", ", clause);
  }
  return Condition::Parse(absl::StrJoin(alternatives, "; or "));
}

// The entry that says the same in an expectations file, but for its ops, sides and suite.
absl::StatusOr<Expectation> ToExpectation(const Decoration& decoration, bool skip, CallSite site) {
  if (absl::StripAsciiWhitespace(decoration.reason).empty()) {
    return BadInput("a decoration needs a reason");
  }
  if (skip && (decoration.kind || decoration.some)) {
    return BadInput("skipped cases do not run, so a skip takes no kind or some");
  }
  const absl::StatusOr<Condition> when = Condition::Parse(decoration.when);
  if (!when.ok()) {
    return BadInput("in when, column ", when.status().message());
  }
  METAGATE_ASSIGN_OR_RETURN(Condition narrowed, NarrowToDtypes(*when, decoration.dtypes));
  return Expectation{.skip = skip,
                     .kind = decoration.kind,
                     .when = std::move(narrowed),
                     .some = !skip && (decoration.some || when->ToString().empty()),
                     .reason = decoration.reason,
                     .link = decoration.link,
                     .location = site.ToString()};
}

absl::Status AddDecorations(const Library& library, const LibraryOp& op,
                            const std::vector<std::string>& sides,
                            std::vector<ScopedEntry>& entries) {
  for (const auto& [decoration, skip, site] : op.decorations) {
    absl::StatusOr<Expectation> entry = ToExpectation(decoration, skip, site);
    if (!entry.ok()) return ErrorAt(site.ToString(), entry.status().message());
    entry->ops = {op.name};
    if (!decoration.side.empty()) {
      METAGATE_RETURN_IF_ERROR(RequireKnown(
          "side", std::string(absl::StripSuffix(decoration.side, "-dry")), sides, entry->location));
      entry->real = {FullSideName(library, decoration.side)};
    }
    if (!decoration.suite.empty()) {
      METAGATE_RETURN_IF_ERROR(
          RequireKnown("suite", decoration.suite, SuitesOf(op), entry->location));
    }
    entries.push_back({*std::move(entry), decoration.suite});
  }
  return absl::OkStatus();
}

bool NamesAnOp(const Library& library, const Expectation& entry) {
  return std::ranges::any_of(library.ops,
                             [&](const LibraryOp& op) { return NamesOp(entry, op.name); });
}

// Whether no other subject that shares the file can have a use for the entry.
bool IsOnlyFor(const Library& library, const Expectation& entry) {
  const std::string prefix = FullSideName(library, "");
  const auto ours = [&](const std::string& side) { return absl::StartsWith(side, prefix); };
  return std::ranges::all_of(entry.meta, ours) && std::ranges::all_of(entry.real, ours) &&
         !(entry.meta.empty() && entry.real.empty()) && NamesVersion(entry, library.version);
}

}  // namespace

absl::Status ErrorAt(absl::string_view location, absl::string_view cause) {
  return BadInput(location, ": ", cause);
}

Op EngineOp(const LibraryOp& op) {
  Op engine = {.name = Symbol(op.name), .ufunc = op.ufunc};
  if (!op.ufunc) {
    engine.schemas = DeriveSchemas(op);
    return engine;
  }
  for (const Function& function : AllFunctions(op)) {
    engine.ufunc->inplace |= function.form.inplace;
    engine.ufunc->out |= Contains(function.form.keywords, "out");
    engine.ufunc->alpha |= Contains(function.form.keywords, "alpha");
    engine.ufunc->rounding_modes |= Contains(function.form.keywords, "rounding_mode");
  }
  return engine;
}

Letters LettersOf(const LibraryOp& op) {
  return std::ranges::any_of(op.name, absl::ascii_isupper) ? Letters::kKept : Letters::kFolded;
}

std::vector<std::string> SuitesOf(const LibraryOp& op) {
  std::vector<std::string> suites;
  for (const SuiteInfo& suite : Suites()) {
    if (suite.name == "default" || suite.name == "all" || suite.name == "overlap" ||
        suite.name == "other-dtypes")
      continue;
    // A ufunc always has one test, which fails if no function takes two operands.
    if (op.ufunc && (suite.name == "mixed-dtype" || SuiteApplies(suite.name, op))) {
      suites.push_back(suite.name);
    }
  }
  if (!op.ufunc && op.mixed) suites.emplace_back("mixed-dtype");
  if (!op.ufunc || !op.examples.empty()) suites.emplace_back(kExamplesSuite);
  return suites;
}

std::vector<std::string> RealSideNames(const Library& library) {
  return Mapped(library.sides, &RealSide::name);
}

std::string NameHere(const RealSide& side) {
  return IsOfCuda(side) && HasDryRuntime() ? side.name + "-dry" : side.name;
}

bool IsOfCuda(const RealSide& side) {
  return (side.device.empty() ? side.name : side.device) == CudaDevice().view();
}

std::string FullSideName(const Library& library, absl::string_view side) {
  return absl::StrCat(library.name, ":", side);
}

absl::StatusOr<std::vector<Case>> ParseExamples(const LibraryOp& op) {
  std::vector<Case> cases;
  for (const std::string& text : op.examples) {
    absl::StatusOr<Case> call = ParseCase(text, LettersOf(op));
    if (!call.ok()) {
      return ErrorAt(op.site.ToString(), absl::StrCat("in the example ", Excerpt(text), ", column ",
                                                      call.status().message()));
    }
    if (PlainName(call->op.view()) != op.name) {
      return ErrorAt(op.site.ToString(),
                     absl::StrCat("the example ", Excerpt(text), " is not a call of ", op.name));
    }
    cases.push_back(*std::move(call));
  }
  if (cases.empty()) {
    return ErrorAt(op.site.ToString(),
                   absl::StrCat(op.name, " has no valid call to start from; add ", ".Example(\"",
                                op.name, "(...)\")"));
  }
  return cases;
}

absl::StatusOr<std::vector<ScopedEntry>> CollectDecorations(const Library& library) {
  const std::vector<std::string> sides = RealSideNames(library);
  std::vector<ScopedEntry> entries;
  std::set<std::string> names;
  for (const LibraryOp& op : library.ops) {
    if (op.mixed && !op.ufunc && op.examples.empty())
      return ErrorAt(op.site.ToString(), "MixedDtypes needs an example");
    if (!names.insert(op.name).second) {
      return ErrorAt(op.site.ToString(), absl::StrCat(op.name, " is registered twice"));
    }
    for (const auto& [side, functions] : op.kernels) {
      METAGATE_RETURN_IF_ERROR(RequireKnown("side", side, sides, op.site.ToString()));
    }
    if (const absl::Status named = CheckParameterNames(op); !named.ok()) {
      return ErrorAt(op.site.ToString(), named.message());
    }
    METAGATE_RETURN_IF_ERROR(AddDecorations(library, op, sides, entries));
  }
  return entries;
}

absl::StatusOr<std::vector<Expectation>> LoadOwnEntries(const Library& library,
                                                        const std::string& path) {
  if (path.empty()) return std::vector<Expectation>();
  const bool kept = Contains(Mapped(library.ops, &LettersOf), Letters::kKept);
  METAGATE_ASSIGN_OR_RETURN(std::vector<Expectation> file,
                            LoadExpectations(path, kept ? Letters::kKept : Letters::kFolded));
  std::vector<std::string> sides = RealSideNames(library);
  for (const RealSide& side : library.sides) {
    if (IsOfCuda(side)) sides.push_back(side.name + "-dry");
  }
  sides.emplace_back("meta");
  // This build may lack a side that another has.
  const auto may_be_left_out = [&](const std::string& side) {
    return ClosestName(side, sides) == nullptr;
  };
  const std::string meta = FullSideName(library, "meta");
  for (const Expectation& entry : file) {
    if (IsOnlyFor(library, entry) && !entry.meta.empty() && !Contains(entry.meta, meta)) {
      return ErrorAt(entry.location, absl::StrCat("the only meta side is ", meta));
    }
    METAGATE_RETURN_IF_ERROR(CheckSideNames(entry, library.name, sides, may_be_left_out));
  }
  std::erase_if(file, [&](const Expectation& entry) {
    return !NamesAnOp(library, entry) && !IsOnlyFor(library, entry);
  });
  return file;
}

absl::StatusOr<std::vector<ScopedEntry>> CollectEntries(const Library& library) {
  METAGATE_ASSIGN_OR_RETURN(std::vector<ScopedEntry> entries, CollectDecorations(library));
  METAGATE_ASSIGN_OR_RETURN(std::vector<Expectation> file,
                            LoadOwnEntries(library, library.expectations));
  for (Expectation& entry : file) {
    if (!NamesAnOp(library, entry)) {
      return ErrorAt(entry.location, "the entry is stale: there is no such op");
    }
    entries.push_back({std::move(entry)});
  }
  return entries;
}

}  // namespace metagate::binding
