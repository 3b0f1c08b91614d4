#ifndef METAGATE_GATE_RUNNER_H_
#define METAGATE_GATE_RUNNER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/core/profiler.h"
#include "metagate/core/side.h"
#include "metagate/expectations/expectation.h"
#include "metagate/gate/metric.h"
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
};

// The calls that some ops are meant for. Their variations stay inside it.
struct Domain {
  std::string ops;  // A name or a glob.
  Condition when;
};

// Everything about one run. Runs share nothing but what their options point to.
struct RunOptions {
  // What to check. Each meta side is held against each real side.
  std::vector<Op> ops;  // Of all shards together.
  Sampler sampler;
  std::vector<Side*> meta;
  std::vector<Side*> real;
  std::vector<Side*> consulted;  // Each finding shows the first that is not one of its own two.
  // Opens the side for the ops that none of `real` can run. kUnavailable says why there is none.
  std::function<absl::StatusOr<Side*>()> fallback;
  // Whether that side is also asked if the fix for a failure would break the op on its device.
  bool consults_fallback = false;
  int shard = 1;
  int shards = 1;
  int jobs = 1;
  std::vector<Domain> domains;
  double time_limit = 0;  // Seconds to share among the ops; 0 for none.
  // Whether a variation may take as long as a side allows. Else it gets a few times what the
  // examples took.
  bool patient = false;

  // How to judge.
  bool exact_strides = false;
  KindSet fail_on = 0;  // The kinds whose warnings fail too.
  // Of an op for which the real side accepts no case: kFail or kWarn for a `missing` finding, or
  // none. With kWarn, `unchecked` only warns too.
  std::optional<FindingStatus> no_valid_sample = FindingStatus::kFail;
  bool shrink = true;
  // They come from another op's variations, so a kernel that dies on one only warns.
  bool examples_were_made = false;
  // The user named no real side, so one that lacks a kernel which another has only warns.
  bool default_real = false;
  // Whether the user asked for this very op. Left empty, for every op. One that was not, and that
  // the suites have nothing for, is not `unchecked`.
  std::function<bool(const Op&)> named;
  VariationOptions variations;  // For the checks, and for probing under `edits`.
  // Left empty, a custom op gets all of them and any other op only kEdges.
  std::optional<CheckSet> checks;
  CheckSet checks_off = 0;
  // Finds an op that a backward calls, so that it is checked too.
  std::function<std::optional<Op>(absl::string_view name)> find_op;

  std::vector<Expectation> expectations;
  std::string subject_version;
  // Whether the sampler gives all that an op's default run does. If not, an entry that names no
  // suites is never called stale.
  bool covers_default = true;
  // Whether this run would have checked any op with such a name or glob, had there been one. An
  // entry for an op that is gone is then stale.
  std::function<bool(absl::string_view pattern)> would_select;

  // Optional objects. Each costs nothing when it is not given.
  std::vector<ExpectationEdit>* edits =
      nullptr;  // Receives what would bring the expectations up to date.
  FindingObserver* observer = nullptr;
  Profiler* profiler = nullptr;
  std::vector<Metric> metrics;
  std::map<std::string, std::string> side_labels;     // By the side's name.
  std::function<void(const Progress&)> progress;      // Never called from two threads at once.
  std::function<void(absl::string_view op)> started;  // Nor is this.
  // Gives a failing finding its impact.
  std::function<void(const Case& example, const SideInfo& real, Finding&)> try_compiled;
  std::function<std::string(const Finding&)> rerun;  // Makes a finding's `rerun` line.
};

// Checks this shard's ops. The result is the same for any number of jobs. Of `selection` it fills
// in the ops and the shard, and of `sides` those that it was given.
absl::StatusOr<Result> RunGate(const RunOptions& options);

// Fills in those for a run that has not ended.
void DescribeSelection(const RunOptions& options, Result& result);

}  // namespace metagate

#endif  // METAGATE_GATE_RUNNER_H_
