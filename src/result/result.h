#ifndef METAGATE_RESULT_RESULT_H_
#define METAGATE_RESULT_RESULT_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "metagate/core/check.h"
#include "metagate/core/dtype.h"
#include "metagate/core/observes.h"
#include "metagate/result/kind.h"

// What a run found. Every report is made from this alone, and the JSON report holds all of it, so
// cases and outcomes are kept in the notation.
namespace metagate {

enum class FindingStatus : uint8_t { kFail, kWarn, kXfail, kXpass, kStale, kSkip };

absl::string_view Name(FindingStatus status);
absl::StatusOr<FindingStatus> ParseFindingStatus(absl::string_view name);

constexpr bool IsRed(FindingStatus status) {
  return status == FindingStatus::kFail || status == FindingStatus::kXpass ||
         status == FindingStatus::kStale;
}

// What a finding's example does to a compiled program, the worst first.
enum class Impact : uint8_t { kWrongValues, kError, kNotTried, kNoEffectSeen };

absl::string_view Name(Impact impact);  // Empty for kNotTried.
absl::StatusOr<Impact> ParseImpact(absl::string_view name);

// All the cases in which one op's two sides differ in one way and for one cause; or, for xpass,
// stale and skip, the cases of one expectation.
struct Finding {
  std::string op;
  Kind kind = Kind::kDtype;
  std::string meta;
  std::string real;
  FindingStatus status = FindingStatus::kFail;
  int64_t cases = 0;
  std::string example;  // The smallest case; empty if there is none, as for a stale entry.
  std::string real_outcome;
  std::string predicted;
  std::string when;  // Empty if it holds for every case.
  // The passing cases for which `when` holds too: 0 unless no short condition tells them apart.
  int64_t passing_inside = 0;
  std::string cause;  // Findings of one kind and status with the same cause are shown as one block.
  std::string note;   // Advice, or what else a reader must know; at most a line or two.
  std::string rerun;  // A shell command.
  std::string fix;    // One that writes a meta function, if that is what is at fault.
  // From the expectation that covers it, if one does.
  std::string reason;
  std::string link;
  std::string location;  // FILE:LINE
  // The cases that must run before the example, in the same worker, if it does not show alone.
  std::vector<std::string> after;
  std::string source;                  // FILE:LINE of the function that is at fault.
  std::vector<std::string> raised_at;  // For an exception: the line that raised, then its callers.
  std::string rule;                    // What the kernel does, if few words fit every valid case.
  Impact impact = Impact::kNotTried;
  std::string impact_detail;

  // A side that is neither of the two, and what it says to the example.
  std::string third;
  std::string third_outcome;
  // The fixed words for a fault that a check found, as an expectation stores them.
  std::string symptom;
  std::string changed;   // How the example differs from the nearest one that the user gave.
  bool unusual = false;  // Each of its cases breaks a relation that those keep.

  // Adds a line to `note`, unless it is there.
  void AddNote(absl::string_view line);
  friend bool operator==(const Finding&, const Finding&) = default;
};

struct SideResult {
  enum Status : uint8_t { kRan, kRecorded, kNotRun };

  std::string name;
  std::string label;  // For display in the per-op table; empty to use the name.
  bool predicts = false;
  Status status = kRan;
  std::string reason;  // Why it did not run.
  std::string version;
  std::string hardware;
  std::string origin;      // The side that made a recording.
  int64_t unrecorded = 0;  // Cases that a recording lacks.
  Observes observes;       // Of a real side.
  bool fallback = false;   // It ran only the ops that the others could not.

  friend bool operator==(const SideResult&, const SideResult&) = default;
};

// Distinct cases, however many sides saw them.
struct Counts {
  int64_t cases = 0;
  int64_t compared = 0;      // Answered by a meta and a real side.
  int64_t both_refused = 0;  // Of those, refused by all.
  int64_t accepted = 0;      // Of those, accepted by at least one side.
  int64_t skipped = 0;       // Kept from a pair of sides by a `skip`.
  int64_t unknown = 0;       // Valid, and predicted with an unknown dtype, rank or size.
  // Those that an accelerator's side could not answer, in the search for variations too.
  int64_t left_out = 0;

  Counts& operator+=(const Counts& other);
  friend bool operator==(const Counts&, const Counts&) = default;
};

// The cases of an op whose first two operands have these dtypes. An op with one tensor uses the
// diagonal.
struct GridCell {
  Dtype lhs = Dtype::kBool;
  Dtype rhs = Dtype::kBool;
  int64_t compared = 0;
  int64_t both_refused = 0;
  int64_t failing = 0;  // The sides differ in a kind that fails by default, expected or not.
  int64_t warning = 0;  // They differ only in a kind that warns.
  std::vector<std::string> examples;  // A few of the differing cases, each as "KIND: CASE".

  friend bool operator==(const GridCell&, const GridCell&) = default;
};

// How far the variations of an op's examples reached.
struct Reach {
  int64_t variations = 0;
  int64_t valid = 0;
  std::vector<std::string>
      never_valid;       // Changes that were tried, and that never gave a valid call.
  std::string why_none;  // If there are no variations.
  std::vector<std::string> never_given;  // The optional arguments that no valid case has.

  friend bool operator==(const Reach&, const Reach&) = default;
};

// How far one check got with an op.
struct CheckResult {
  Check check{};
  int64_t cases = 0;
  std::string note;  // Why it did not run, or did not judge some of its cases.

  friend bool operator==(const CheckResult&, const CheckResult&) = default;
};

// A column of the per-op table.
struct MetricColumn {
  std::string name;
  std::string label;  // For display; empty to use the name.
  std::string side;   // Empty for a metric of the input alone.

  friend bool operator==(const MetricColumn&, const MetricColumn&) = default;
};

struct OpResult {
  std::string op;
  Counts counts;
  std::vector<GridCell> grid;  // Only the cells that have cases.
  std::optional<Reach> reach;
  std::vector<double> metrics;      // One for each of Result::metrics.
  std::vector<CheckResult> checks;  // Their cases are not among `counts`.
  std::string domain;               // The condition that its variations were kept to.
  std::vector<std::string>
      unreached;                   // Lines of its meta function, as FILE:LINE or FILE:LINE-LINE.
  std::vector<std::string> notes;  // What was left out, and why.
  std::string called_by;           // If it was not selected: an op whose backward calls it.

  friend bool operator==(const OpResult&, const OpResult&) = default;
};

// An entry of a database of samples, such as OpInfo's, and what became of it.
struct SourceResult {
  std::string name;
  std::vector<std::string> ops;  // The ops that its samples reach.
  std::string reason;            // Why it gave no case, if it gave none.

  friend bool operator==(const SourceResult&, const SourceResult&) = default;
};

struct Selection {
  std::string subject;
  std::vector<std::string> ops;         // Of all shards together.
  std::vector<std::string> unselected;  // The other ops of their libraries.
  std::vector<std::string> lacks;  // The dtypes, and perhaps strides, that the subject has not.
  std::vector<std::string> suites;
  uint64_t seed = 0;
  int shard = 1;
  int shards = 1;
  // Every other option that can change the verdict, by its name. Files go by a digest.
  std::map<std::string, std::string> options;

  friend bool operator==(const Selection&, const Selection&) = default;
};

struct Result {
  Selection selection;
  Counts counts;
  std::vector<SideResult> sides;
  std::vector<Finding> findings;  // In the order of SortFindings.
  std::vector<OpResult> ops;      // This shard's, in the order of selection.ops.
  std::vector<MetricColumn> metrics;
  std::vector<SourceResult> sources;
  // Why the run could not check all that it was asked to, such as a named side that cannot run.
  std::vector<std::string> incomplete;
  double seconds = 0;

  friend bool operator==(const Result&, const Result&) = default;
};

// How many have this status. A fault counts once, however many meta sides show it.
int64_t CountFindings(absl::Span<const Finding> findings, FindingStatus status);

void SortFindings(std::vector<Finding>& findings);

// The values are the exit codes.
enum class Verdict : uint8_t { kGreen = 0, kRed = 1, kUnchecked = 3 };

// Why the result is kUnchecked: `incomplete`, an empty selection, or no accepted case though no
// expectation says so. Empty if it is not.
std::vector<std::string> WhyUnchecked(const Result& result);
Verdict VerdictOf(const Result& result);

absl::string_view Name(SideResult::Status status);

}  // namespace metagate

#endif  // METAGATE_RESULT_RESULT_H_
