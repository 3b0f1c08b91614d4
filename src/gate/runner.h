#ifndef METAGATE_GATE_RUNNER_H_
#define METAGATE_GATE_RUNNER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/check/metric.h"
#include "metagate/core/profiler.h"
#include "metagate/core/subject.h"
#include "metagate/expectations/expectation.h"
#include "metagate/result/observer.h"
#include "metagate/result/result.h"
#include "metagate/samples/variations.h"

namespace metagate {

struct Progress {
  int64_t ops_done = 0;
  int64_t ops = 0;
  int64_t cases = 0;
  std::string op;                    // The one that has just finished.
  const OpResult* result = nullptr;  // Its own, for the length of the call.
  absl::Span<const Finding> findings;
  absl::Span<const ExpectationEdit> edits;
};

// The calls that some ops are meant for. Their variations stay inside it.
struct Domain {
  std::string ops;  // A name or a glob.
  Condition when;
};

// What to check.
struct Plan {
  std::vector<Op> ops;  // Of all shards together.
  Sampler sampler;
  // Each meta side is held against each real side.
  std::vector<Side*> meta;
  std::vector<Side*> real;
  std::vector<Side*> third_sides;  // Each finding shows the first that is not one of its own two.
  // Opens the side for the ops that none of `real` can run. kUnavailable says why there is none.
  std::function<absl::StatusOr<Side*>()> fallback;
  // Whether that side is also asked if the fix for a failure would break the op on its device.
  bool asks_fallback = false;
  Subject* subject =
      nullptr;  // If given, the ops that a backward calls are found there and checked too.
  std::vector<std::string> checked_apart;  // But not those with these names.

  VariationOptions variations;  // For the checks, and for probing under `edits`.
  std::vector<Domain> domains;
  std::optional<CheckSet> checks;  // Left empty, each op gets those that are usual for it.
  CheckSet checks_off = 0;
  int jobs = 1;
  double time_limit = 0;  // Seconds to share among the ops; 0 for none.
  // Whether a variation may take as long as a side allows. Else it gets a few times what the
  // examples took.
  bool full_timeout = false;

  // What the result begins as: the selection with its shard but without its ops, the sides that
  // cannot run, the sources, and why the run is incomplete already.
  Result known;
};

// How to judge it.
struct Policy {
  bool exact_strides = false;
  KindSet fail_on = 0;  // The kinds whose warnings fail too.
  // Of an op for which the real side accepts no case: kFail or kWarn for a `missing` finding, or
  // none. With kWarn, `unchecked` only warns too.
  std::optional<FindingStatus> no_valid_sample = FindingStatus::kFail;
  // They come from another op's variations, so a kernel that dies on one only warns.
  bool examples_were_made = false;
  // The user named no real side, so one that lacks a kernel which another has only warns.
  bool default_real = false;
  // The ops that the user asked for by name. Left empty, every op. Any other is not `unchecked`
  // just because the suites have nothing for it.
  std::optional<std::vector<std::string>> named;
  bool shrink = true;
  bool impact = false;  // Whether the plan's subject compiles each failure's example.

  std::vector<Expectation> expectations;
  std::string subject_version;
  // Whether the sampler gives all that an op's default run does. If not, an entry that names no
  // suites is never called stale.
  bool covers_default = true;
  // Whether this run would have checked any op with such a name or glob, had there been one. An
  // entry for an op that is gone is then stale.
  std::function<bool(absl::string_view pattern)> would_select;
};

// A front end's part in a run. The first two are never called from two threads at once.
class Listener {
 public:
  virtual ~Listener() = default;
  virtual void Started(absl::string_view /*op*/) {}
  virtual void Finished(const Progress& /*progress*/) {}
  virtual void Reached(absl::string_view /*op*/, absl::string_view /*phase*/) {}
  // The commands of Finding::rerun and Finding::fix.
  virtual std::string Rerun(const Finding& finding) const = 0;
  virtual std::string Fix(const Finding& /*finding*/) const { return ""; }
};

// Each of these costs nothing when it is not given.
struct Instruments {
  Listener* listener = nullptr;
  FindingObserver* observer = nullptr;
  // Receives what would bring the expectations up to date.
  std::vector<ExpectationEdit>* edits = nullptr;
  // Receives each op's, from several threads.
  std::function<void(const Op&, std::vector<KernelAnswer>)> answers;
  Profiler* profiler = nullptr;
  std::vector<Metric> metrics;
  std::map<std::string, std::string> side_labels;  // By the side's name.
};

// Runs share nothing but what their options point to.
struct RunOptions {
  Plan plan;
  Policy policy;
  Instruments instruments;
};

// Checks this shard's ops. The result is the same for any number of jobs.
absl::StatusOr<Result> RunGate(const RunOptions& options);

// The result before any op has been checked.
Result EmptyResult(const RunOptions& options);

}  // namespace metagate

#endif  // METAGATE_GATE_RUNNER_H_
