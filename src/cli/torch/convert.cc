#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/cli/commands.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/driver/check.h"
#include "metagate/driver/commands.h"
#include "metagate/driver/expect.h"
#include "metagate/driver/op_finder.h"
#include "metagate/expectations/file.h"
#include "metagate/io/file.h"
#include "metagate/io/json_file.h"

namespace metagate::cli {
namespace {

constexpr int kFailuresDictVersion = 1;
constexpr int64_t kMaxFailuresDictBytes = int64_t{16} << 20;

// An entry of the failures_dict.json of torch.testing._internal.optests.
struct OptestEntry {
  std::string op;      // "mylib::scale", perhaps with an overload.
  std::string test;    // "TestOps.test_faketensor__test_scale"
  std::string status;  // "xfail", "skip" or "xsuccess".
  std::string comment;
};

absl::Status ReadRecord(const JsonFile& file, const nlohmann::json& record,
                        const std::string& field, OptestEntry& entry) {
  if (!record.contains("status") || !record["status"].is_string()) {
    return file.ErrorAt(field, R"(expected an object with a "status")");
  }
  entry.status = absl::AsciiStrToLower(record["status"].get<std::string>());
  const std::vector<std::string> known = {"xfail", "skip", "xsuccess"};
  if (!Contains(known, entry.status)) {
    return file.ErrorAt(field + ".status", UnknownName("status", entry.status, known));
  }
  if (!record.contains("comment")) return absl::OkStatus();
  if (!record["comment"].is_string()) return file.ErrorAt(field + ".comment", "expected text");
  entry.comment = record["comment"].get<std::string>();
  absl::StripAsciiWhitespace(&entry.comment);
  return absl::OkStatus();
}

// The entries, by op and then by test.
absl::StatusOr<std::vector<OptestEntry>> ReadFailuresDict(const std::string& path) {
  METAGATE_ASSIGN_OR_RETURN(const std::string text, ReadText(path, kMaxFailuresDictBytes));
  // PyTorch takes a blank file for an empty dict.
  if (absl::StripAsciiWhitespace(text).empty()) return std::vector<OptestEntry>();
  const JsonFile file = {path, text};
  METAGATE_ASSIGN_OR_RETURN(const nlohmann::json root, file.Parse(kMaxFailuresDictBytes));
  if (!root.contains("_version") || !root.contains("data")) {
    return file.ErrorAt("", R"(not a failures dict, which has "_version" and "data")");
  }
  if (root["_version"] != kFailuresDictVersion) {
    return file.ErrorAt(
        "._version",
        absl::StrCat("the failures dict has version ", root["_version"].dump().substr(0, 20),
                     ", and metagate reads version ", kFailuresDictVersion));
  }
  if (!root["data"].is_object()) return file.ErrorAt(".data", "expected an object of ops");
  std::vector<OptestEntry> entries;
  for (const auto& [op, tests] : root["data"].items()) {
    const std::string field = ".data." + op;
    if (!tests.is_object()) return file.ErrorAt(field, "expected an object of tests");
    for (const auto& [test, record] : tests.items()) {
      OptestEntry& entry = entries.emplace_back(OptestEntry{.op = op, .test = test});
      METAGATE_RETURN_IF_ERROR(ReadRecord(file, record, absl::StrCat(field, ".", test), entry));
    }
  }
  return entries;
}

// What becomes of an entry of the dict.
struct Conversion {
  enum Fate : uint8_t { kOpen, kConverted, kPassing, kNoCounterpart };

  OptestEntry entry;
  std::string op;  // The plain name.
  Fate fate = kOpen;
  std::string why;
  KindSet kinds = 0;  // Of the findings that it stands for.
};

constexpr KindSet kEffectKinds = Bit(Kind::kMutation) | Bit(Kind::kSchema);

// What one of opcheck's tests fails on.
struct OpcheckTest {
  absl::string_view name;
  KindSet kinds;
  bool traces = false;  // And on any kind that shows only with symbolic sizes, or compiled.
};
constexpr KindSet kUntraceable = kEffectKinds | Bit(Kind::kBackward) | Bit(Kind::kNoBackward) |
                                 Bit(Kind::kValues) | Bit(Kind::kRejects) | Bit(Kind::kMissing) |
                                 Bit(Kind::kCount);
constexpr OpcheckTest kOpcheckTests[] = {{"test_schema", kEffectKinds},
                                         {"test_autograd_registration", Bit(Kind::kNoBackward)},
                                         {"test_faketensor", kComparedKinds},
                                         {"test_aot_dispatch_static", kUntraceable},
                                         {"test_aot_dispatch_dynamic", kUntraceable, true}};

// From a name such as "TestOps.test_faketensor__test_scale"; null if it is none of them.
const OpcheckTest* FindOpcheckTest(absl::string_view test) {
  test.remove_prefix(test.find('.') + 1);
  const auto* found =
      std::ranges::find(kOpcheckTests, test.substr(0, test.find("__")), &OpcheckTest::name);
  return found == std::end(kOpcheckTests) ? nullptr : found;
}

bool FailsTest(const OpcheckTest& test, const Finding& finding) {
  const absl::StatusOr<Case> example = ParseCase(finding.example);
  if (!example.ok()) return false;  // A finding with no example is about the lack of one.
  const bool traced = Has(kComparedKinds, finding.kind) &&
                      (ChecksOf(*example) & (Bit(Check::kSymbolic) | Bit(Check::kCompile))) != 0;
  return traced ? test.traces : Has(test.kinds, finding.kind);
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
    if (FindOpcheckTest(entry.test) == nullptr) {
      why = "not one of opcheck's tests";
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
  for (const Finding& finding : result.findings) {
    if (finding.op != conversion.op || !FailsTest(*FindOpcheckTest(conversion.entry.test), finding))
      continue;
    const bool fails =
        finding.status == FindingStatus::kFail || finding.status == FindingStatus::kXfail;
    if (!fails && finding.kind == Kind::kNoBackward && conversion.kinds == 0)
      conversion.why = "no-backward only warns, as no example requires grad";
    if (fails) conversion.kinds |= Bit(finding.kind);
  }
  const bool unsampled = std::ranges::any_of(result.findings, [&](const Finding& finding) {
    return finding.op == conversion.op &&
           (finding.kind == Kind::kMissing ||
            (finding.kind == Kind::kUnchecked && IsRed(finding.status)));
  });
  if (conversion.kinds != 0) {
    conversion.fate = Conversion::kConverted;
    conversion.why.clear();
  } else if (!conversion.why.empty()) {
    conversion.fate = Conversion::kNoCounterpart;
  } else if (op == result.ops.end() || unsampled || op->counts.accepted == 0) {
    conversion.fate = Conversion::kNoCounterpart;
    conversion.why = "no valid example; give one with --examples";
  } else {
    conversion.fate = Conversion::kPassing;
    conversion.why =
        absl::StrCat("none of ", Counted(op->counts.compared, "case"), " fails in that way");
  }
}

// The comments of an op's entries that stand for this kind; failing those, the tests' names.
std::string ReasonFor(const std::string& op, Kind kind,
                      const std::vector<Conversion>& conversions) {
  std::vector<std::string> comments;
  std::vector<std::string> tests;
  for (const auto& [entry, own, fate, why, kinds] : conversions) {
    if (own != op || !Has(kinds, kind)) continue;
    tests.push_back(entry.test);
    if (!entry.comment.empty() && !Contains(comments, entry.comment)) {
      comments.push_back(entry.comment);
    }
  }
  if (tests.empty()) return "";
  if (!comments.empty()) return absl::StrJoin(comments, "; ");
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
  options.reason = "from the failures dict";
  options.ops.assign(ops.begin(), ops.end());
  options.update = true;
  PreparedCheck check(options);
  METAGATE_RETURN_IF_ERROR(check.Prepare());
  if (!check.chosen().incomplete.empty()) {
    return Unavailable(check.chosen().incomplete[0]);
  }
  std::erase_if(check.run().plan.ops, [&](const Op& op) { return !ops.contains(op.name.str()); });
  METAGATE_ASSIGN_OR_RETURN(const Result result, check.Run(&edits));
  for (Conversion& conversion : conversions) {
    if (conversion.fate == Conversion::kOpen) DecideEntry(result, conversion);
  }
  std::vector<ExpectationEdit> kept;
  for (ExpectationEdit& edit : edits) {
    for (Expectation& entry : edit.add) {
      if (entry.reason.empty()) entry.reason = ReasonFor(edit.op, *entry.kind, conversions);
    }
    std::erase_if(edit.add, [](const Expectation& entry) { return entry.reason.empty(); });
    if (!edit.add.empty()) kept.push_back(std::move(edit));
  }
  return ApplyEdits(options.expect[0], check.subjects(), kept, "");
}

}  // namespace

absl::StatusOr<int> RunConvert(const Options& options) {
  if (options.expect.size() != 1) {
    return BadInput("convert needs one --expect FILE, to write");
  }
  if (options.shards > 1) return BadInput("convert takes no --shard");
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
