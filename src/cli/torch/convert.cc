#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/cli/check.h"
#include "metagate/cli/commands.h"
#include "metagate/cli/console.h"
#include "metagate/cli/expect.h"
#include "metagate/cli/op_finder.h"
#include "metagate/cli/torch/convert_dict.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/expectations/file.h"

namespace metagate::cli {
namespace {

// What becomes of an entry of the dict.
struct Conversion {
  enum Fate : uint8_t { kOpen, kConverted, kPassing, kNoCounterpart };

  OptestEntry entry;
  std::string op;  // The plain name.
  Fate fate = kOpen;
  std::string why;
};

// Whether the test is opcheck's of fake tensors: "TestOps.test_faketensor__test_scale".
bool TestsFakeTensors(absl::string_view test) {
  return absl::StartsWith(test.substr(test.find('.') + 1), "test_faketensor__");
}

// Leaves open the entries that a check can decide.
absl::StatusOr<std::vector<Conversion>> ChooseEntries(std::vector<OptestEntry> entries,
                                                      const Options& options, Subject& subject) {
  std::vector<Conversion> conversions;
  for (OptestEntry& entry : entries) {
    const std::string op(PlainName(entry.op));
    const auto selects = [&](const std::string& name) {
      return GlobMatches(OpPattern(name, Letters::kFolded), op);
    };
    if (entry.status == "xsuccess" ||
        (!options.ops.empty() && std::ranges::none_of(options.ops, selects))) {
      continue;
    }
    std::string why;
    if (!TestsFakeTensors(entry.test)) {
      why = "not a test of fake tensors";
    } else if (!HasNamespace(op) || IsGlob(op)) {
      why = "not the name of an op";
    } else {
      METAGATE_ASSIGN_OR_RETURN(const std::vector<Op> found, subject.FindOps(op));
      if (found.empty()) why = "unknown op; --import or --load what registers it";
    }
    conversions.push_back(
        {std::move(entry), op, why.empty() ? Conversion::kOpen : Conversion::kNoCounterpart, why});
  }
  return conversions;
}

void DecideEntry(const Result& result, Conversion& conversion) {
  const auto op = std::ranges::find(result.ops, conversion.op, &OpResult::op);
  // A finding with no example is about the lack of one.
  const bool fails = std::ranges::any_of(result.findings, [&](const Finding& finding) {
    return finding.op == conversion.op && !finding.example.empty() &&
           (finding.status == FindingStatus::kFail || finding.status == FindingStatus::kXfail);
  });
  const bool unsampled = std::ranges::any_of(result.findings, [&](const Finding& finding) {
    return finding.op == conversion.op &&
           (finding.kind == Kind::kMissing ||
            (finding.kind == Kind::kUnchecked && IsRed(finding.status)));
  });
  if (fails) {
    conversion.fate = Conversion::kConverted;
  } else if (op == result.ops.end() || unsampled || op->counts.accepted == 0) {
    conversion.fate = Conversion::kNoCounterpart;
    conversion.why = "no valid example; give one with --examples";
  } else {
    conversion.fate = Conversion::kPassing;
    conversion.why = absl::StrCat("none of ", Counted(op->counts.compared, "case"), " fails");
  }
}

// The comments of an op's converted entries; failing those, --reason or the tests' names.
std::string ReasonFor(const std::string& op, const std::vector<Conversion>& conversions,
                      const std::string& fallback) {
  std::vector<std::string> comments;
  std::vector<std::string> tests;
  for (const auto& [entry, own, fate, why] : conversions) {
    if (own != op || fate != Conversion::kConverted) continue;
    tests.push_back(entry.test);
    if (!entry.comment.empty() && !Contains(comments, entry.comment)) {
      comments.push_back(entry.comment);
    }
  }
  if (tests.empty()) return "";
  if (!comments.empty()) return absl::StrJoin(comments, "; ");
  if (!fallback.empty()) return fallback;
  return absl::StrCat("opcheck expected this of ", absl::StrJoin(tests, ", "));
}

std::string ListConversions(const std::vector<Conversion>& conversions) {
  std::string text;
  for (const auto& [fate, title] : {std::pair(Conversion::kConverted, "converted"),
                                    std::pair(Conversion::kPassing, "no longer failing"),
                                    std::pair(Conversion::kNoCounterpart, "no counterpart")}) {
    absl::StrAppend(&text, title, ": ", std::ranges::count(conversions, fate, &Conversion::fate),
                    "\n");
    for (const Conversion& conversion : conversions) {
      if (conversion.fate != fate) continue;
      absl::StrAppend(&text, "  ", conversion.entry.op, "  ", conversion.entry.test,
                      conversion.why.empty() ? "" : absl::StrCat("  (", conversion.why, ")"), "\n");
    }
  }
  return text;
}

// Checks the open entries' ops, decides those entries, and expects the ones that fail. Returns a
// line for each change.
absl::StatusOr<std::vector<std::string>> ConvertEntries(Options options,
                                                        std::vector<Conversion>& conversions) {
  std::set<std::string> ops;
  for (const Conversion& conversion : conversions) {
    if (conversion.fate == Conversion::kOpen) ops.insert(conversion.op);
  }
  std::vector<ExpectationEdit> edits;
  if (ops.empty()) return UpdateExpectations(options.expect[0], edits, "");
  const std::string fallback = std::exchange(options.reason, "from the failures dict");
  options.ops.assign(ops.begin(), ops.end());
  options.update = true;
  Check check(options);
  METAGATE_RETURN_IF_ERROR(check.Prepare());
  if (!check.chosen().incomplete.empty()) {
    return absl::UnavailableError(check.chosen().incomplete[0]);
  }
  std::erase_if(check.run().ops, [&](const Op& op) { return !ops.contains(op.name.str()); });
  METAGATE_ASSIGN_OR_RETURN(const Result result, check.Run(&edits));
  for (Conversion& conversion : conversions) {
    if (conversion.fate == Conversion::kOpen) DecideEntry(result, conversion);
  }
  std::vector<ExpectationEdit> kept;
  for (ExpectationEdit& edit : edits) {
    const std::string reason = ReasonFor(edit.op, conversions, fallback);
    if (reason.empty()) continue;
    for (Expectation& entry : edit.add) {
      if (entry.reason.empty()) entry.reason = reason;
    }
    kept.push_back(std::move(edit));
  }
  return ApplyEdits(options.expect[0], check.subjects(), kept, "");
}

}  // namespace

absl::StatusOr<int> RunConvert(const Options& options) {
  if (options.expect.size() != 1) {
    return absl::InvalidArgumentError("convert needs one --expect FILE, to write");
  }
  if (options.shards > 1) return absl::InvalidArgumentError("convert takes no --shard");
  METAGATE_ASSIGN_OR_RETURN(std::vector<OptestEntry> entries,
                            ReadFailuresDict(options.operands[0]));
  std::vector<Conversion> conversions;
  {
    Subjects subjects(options);
    METAGATE_ASSIGN_OR_RETURN(Subject * subject, subjects.MainSubject());
    METAGATE_ASSIGN_OR_RETURN(conversions, ChooseEntries(std::move(entries), options, *subject));
  }
  METAGATE_ASSIGN_OR_RETURN(const std::vector<std::string> changes,
                            ConvertEntries(options, conversions));
  std::string text;
  for (const std::string& change : changes) absl::StrAppend(&text, change, "\n");
  METAGATE_RETURN_IF_ERROR(
      Print(absl::StrCat(text, options.expect[0], ": ", Counted(std::ssize(changes), "change"),
                         "\n\n", ListConversions(conversions))));
  return 0;
}

}  // namespace metagate::cli
