#ifndef METAGATE_GATE_RUN_OP_CONTEXT_H_
#define METAGATE_GATE_RUN_OP_CONTEXT_H_

#include <cstdint>
#include <vector>

#include "metagate/gate/run/side_pairs.h"
#include "metagate/gate/run/side_prober.h"
#include "metagate/gate/runner.h"

namespace metagate {

// What one thread keeps from op to op.
struct Job {
  int number = 0;
  SidePairs sides;
  int64_t generation = 0;
};

// The parts of an op's share of a time limit at which each step stops.
inline constexpr double kEndOfProbing = 0.3;
inline constexpr double kEndOfCases = 0.6;
inline constexpr double kEndOfChecks = 0.85;

// What every step of checking one op needs.
class OpContext {
 public:
  // `seconds` is the op's share of a time limit; 0 for none.
  OpContext(const RunOptions& options, const Op& op, Job& job, double seconds = 0);

  const RunOptions& options() const { return options_; }
  const Plan& plan() const { return options_.plan; }
  const Policy& policy() const { return options_.policy; }
  const Instruments& instruments() const { return options_.instruments; }
  const Op& op() const { return op_; }
  SidePairs& sides() const { return job_.sides; }
  CheckSet checks() const { return checks_; }

  // The expectations that are about this op and this pair of the sides.
  const std::vector<const Expectation*>& EntriesOf(size_t pair) const { return entries_[pair]; }
  // Those of all pairs, each once.
  const std::vector<const Expectation*>& entries() const { return all_entries_; }
  // For each pair, the cases that a skip keeps from it.
  std::vector<CaseSet> Skipped(absl::Span<const Case> cases) const;

  Batch MakeBatch(absl::Span<const Case> cases, bool messages) const;
  // Finds which of the cases are valid, as a sampler needs: see SideProber.
  absl::StatusOr<std::vector<Outcome>> Probe(absl::Span<const Case> cases,
                                             double until = kEndOfProbing) {
    return prober_.Ask(*this, cases, until);
  }
  const SideProber& prober() const { return prober_; }

  bool IsInDomain(const Case& call) const;
  // Empty if the op has none.
  std::string DomainText() const;

  bool has_time_limit() const { return seconds_ > 0; }
  // Whether the op has used this part of its share of the time limit.
  bool HasSpent(double part) const;

  // Tells the listener what is being done with the op.
  void Announce(absl::string_view phase) const {
    if (instruments().listener != nullptr) instruments().listener->Reached(op_.name.view(), phase);
  }

  // Later batches go to fresh workers.
  void ReplaceWorkers() { ++job_.generation; }

 private:
  const RunOptions& options_;
  const Op& op_;
  Job& job_;
  const CheckSet checks_;
  const double seconds_;
  const int64_t start_ns_ = Profiler::NowNs();
  SideProber prober_;
  std::vector<const Condition*> domain_;
  std::vector<std::vector<const Expectation*>> entries_;
  std::vector<const Expectation*> all_entries_;
  std::vector<const Expectation*> skips_;
};

// Runs cases on the two sides of one pair.
class PairRunner {
 public:
  PairRunner(const OpContext& context, size_t pair);
  // They need not be a pair of the run. Whatever a skip keeps from any pair is kept from them.
  PairRunner(const OpContext& context, Side& meta, Side& real);

  absl::Status Run(absl::Span<const Case> cases, bool messages = true);
  absl::Status DropPlainKinds(absl::Span<const Case> cases);
  // These are of the last run.
  KindSet Kinds(size_t i) const { return sides_.pairs()[0].kinds[i]; }
  const std::vector<Fault>& Faults(size_t i) const { return sides_.pairs()[0].faults[i]; }
  const Outcome& Predicted(size_t i) const { return Of(&SidePairs::Pair::meta).outcomes[i]; }
  const Outcome& Real(size_t i) const { return Of(&SidePairs::Pair::real).outcomes[i]; }

  Symbol target() const { return sides_.TargetOf(0); }

 private:
  const SidePairs::Answers& Of(int SidePairs::Pair::* role) const {
    return sides_.answers()[sides_.pairs()[0].*role];
  }

  const OpContext& context_;
  std::optional<size_t> pair_;
  SidePairs sides_;
};

// Whether the entry expects this failure.
bool Expects(const Expectation& entry, const Op& op, Kind kind, const Difference& failure);

// Whether the entry is about the faults with this symptom, among others.
bool SpeaksOf(const Expectation& entry, const std::string& symptom);

// The meta sides and then the real ones, each once.
std::vector<Side*> DistinctSides(const RunOptions& options);

// Whether the entry is about this pair of sides, and this version of the subject.
bool AppliesToPair(const Expectation& entry, const RunOptions& options, const SidePairs& sides,
                   size_t pair);

// The outcomes of the plain forms of these cases under Batch::evidence.
absl::StatusOr<std::vector<Outcome>> AskForEvidence(const OpContext& context, size_t pair,
                                                    std::vector<Case> cases);

// Whether both calls were taken, and gave the same outputs and, as far as is known, values.
bool ComputeTheSame(const Outcome& a, const Outcome& b);

}  // namespace metagate

#endif  // METAGATE_GATE_RUN_OP_CONTEXT_H_
