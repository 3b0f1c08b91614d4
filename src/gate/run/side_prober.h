#ifndef METAGATE_GATE_RUN_SIDE_PROBER_H_
#define METAGATE_GATE_RUN_SIDE_PROBER_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "metagate/gate/runner.h"
#include "metagate/samples/relations.h"

namespace metagate {

class OpContext;

// Answers a sampler's probes of one op, so that the budget goes to calls that both sides take. The
// first probe has the examples.
//
// A case is valid if a real side takes it and no meta function's own check refuses it. It is left
// out if it is outside the op's domain, if time is up, or if it crashes, hangs or grows as several
// before it have.
class SideProber {
 public:
  // `until` is the part of the op's time after which it leaves every case out.
  absl::StatusOr<std::vector<Outcome>> Ask(const OpContext& context, absl::Span<const Case> cases,
                                           double until);

  // The seconds that a case may take, as Batch::timeout.
  double Timeout(const RunOptions& options) const;

  int64_t too_costly() const { return too_costly_; }
  // Why no real side could answer, by the case's fingerprint.
  const std::map<uint64_t, std::string>& unanswered() const { return unanswered_; }
  // Whether it kept sizes small, for a meta function that loops over them.
  bool spares_the_meta() const { return spares_the_meta_; }
  bool long_ones_were_slow() const { return long_ones_were_slow_; }
  bool ran_out_of_time() const { return ran_out_of_time_; }

 private:
  // For a case that died or missed the brief wait. Returns whether it stays in the run.
  absl::StatusOr<bool> WaitLonger(const OpContext& context, const Case& call, Outcome& answer);
  absl::Status AskReal(const OpContext& context, absl::Span<const Case> cases,
                       absl::Span<Outcome> outcomes);
  absl::Status AskMeta(const OpContext& context, absl::Span<const Case> cases,
                       absl::Span<Outcome> outcomes);

  absl::Status TimeMeta(const OpContext& context, const Case& call);
  bool IsTooLargeForMeta(const Case& call);

  double examples_seconds_ = 0;  // 0 until they have run.
  double slowest_seconds_ = 0;   // Of a case that was waited for.
  std::optional<Relations> relations_;
  bool examples_leave_ = false;  // Their arguments, so that it says nothing if other calls do.
  // Those of other calls and of ordinary ones, so that the first cannot use up the second.
  struct Costs {
    int slow = 0;
    int crashes = 0;
  } costs_[2];
  int64_t too_costly_ = 0;
  std::map<uint64_t, std::string> unanswered_;
  bool ran_out_of_time_ = false;
  int64_t taken_by_meta_ = 0;
  bool meta_is_strict_ = false;
  bool spares_the_meta_ = false;
  bool long_ones_were_slow_ = false;
  int large_cases_ = 0;
  std::optional<Case> last_valid_;  // Before a long case, that is its trial at a modest size.
  std::set<std::string> refusals_of_examples_;
};

}  // namespace metagate

#endif  // METAGATE_GATE_RUN_SIDE_PROBER_H_
