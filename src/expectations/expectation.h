#ifndef METAGATE_EXPECTATIONS_EXPECTATION_H_
#define METAGATE_EXPECTATIONS_EXPECTATION_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "metagate/conditions/condition.h"
#include "metagate/core/op.h"
#include "metagate/result/kind.h"

namespace metagate {

// Fixes a set of failing cases: their number, and the sum of their fingerprints folded to 32 bits.
struct Pin {
  int64_t count = 0;
  uint32_t digest = 0;
  friend bool operator==(const Pin&, const Pin&) = default;
};

// The pins of one op, by the name of a Part.
using Pins = std::map<std::string, Pin>;

// A known finding, or cases that must not run. It comes from a file or from a decoration in code.
struct Expectation {
  bool skip = false;
  std::vector<std::string> ops;  // Plain names and globs; "!name" leaves one out.
  // Empty for a skip. A file always gives one; a decoration may leave it out for any but a crash.
  std::optional<Kind> kind;
  // Sides by name, with or without the subject's prefix; "!name" leaves one out. A list that names
  // none means any side.
  std::vector<std::string> meta;
  std::vector<std::string> real;
  // Which cases: those for which `when` holds and, if `cases` is not empty, that are listed there.
  Condition when;
  std::vector<Case> cases;
  // How its cases fail, in the words of symptom.h. A case that fails otherwise is not one of them.
  std::vector<std::string> symptoms;
  // These run whatever the budget. Each witness must fail, and none of `passing` is the entry's.
  std::vector<Case> witnesses;
  std::vector<Case> passing;
  // Cases inside may pass, witnesses too, as long as one fails. Otherwise every one must fail,
  // unless it has pins or witnesses.
  bool some = false;
  // The parts (samples/sampler.h) in which it is known to fail. A run without one of them cannot
  // call the entry stale. Empty means those of the op's default run, and kAnyRun whatever runs.
  std::vector<std::string> suites;
  // By op. For an op with pins, cases inside the condition may pass, but those that fail must be
  // the pinned ones, in each part that has a pin.
  std::map<std::string, Pins> pins;
  std::string reason;
  std::string link;
  // A range of the subject's versions, such as ">=2.10, <2.15"; empty for all.
  std::string versions;
  std::string location;  // FILE:LINE
  std::string folder;    // Of its file. A recording's path may be from there.
};

inline constexpr char kAnyRun[] = "*";

inline bool NamesKind(const Expectation& entry, Kind kind) {
  return entry.kind ? entry.kind == kind : kind != Kind::kCrash;
}

// Whether the entry names no real side but dry ones, such as `cuda-dry`.
bool IsForDryRunAlone(const Expectation& entry);

// Whether the entry is about this op, this pair of sides and this version of the subject. A device
// and its dry run answer to each other's name.
bool NamesOp(const Expectation& entry, absl::string_view op);
bool NamesSide(const std::vector<std::string>& sides, absl::string_view side,
               const std::string& folder = "");
bool NamesSides(const Expectation& entry, absl::string_view meta, absl::string_view real);
bool NamesVersion(const Expectation& entry, absl::string_view version);

// Refuses text that is not a range of versions.
absl::Status CheckVersionRange(absl::string_view range);

// Refuses a misspelt side: one that is not `known` and does not `exist`, yet has the prefix of
// `subject` or is close to a known name. Other subjects' sides are left alone.
absl::Status CheckSideNames(const Expectation& entry, const std::string& subject,
                            absl::Span<const std::string> known,
                            absl::FunctionRef<bool(const std::string& side)> exists);

// Whether the case is one of the entry's, symptoms aside.
bool Covers(const Expectation& entry, const Op& op, const Case& call);

// What `--update` must change for one op and one pair of sides.
struct ExpectationEdit {
  std::string op;  // Or the name or glob of an op that no longer exists.
  // Both empty to retire entries for all their sides.
  std::string meta;
  std::string real;
  // The entries, as they were loaded, that must stop applying to this op and these sides.
  std::vector<Expectation> retire;
  // New entries, each for this op and these sides alone. One that narrows or re-pins a retired
  // entry has its reason, link, versions and location; a new one has none, and gets the user's
  // reason.
  std::vector<Expectation> add;
  std::vector<std::string> notes;  // What else the user should be told.
};

}  // namespace metagate

#endif  // METAGATE_EXPECTATIONS_EXPECTATION_H_
