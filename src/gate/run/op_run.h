#ifndef METAGATE_GATE_RUN_OP_RUN_H_
#define METAGATE_GATE_RUN_OP_RUN_H_

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "metagate/core/case_set.h"
#include "metagate/gate/run/op_cases.h"
#include "metagate/gate/run/op_context.h"
#include "metagate/samples/relations.h"

namespace metagate {

// Why a pair of sides says nothing about an op. It is a finding of the op itself, and of no case.
struct Gap {
  Kind kind = Kind::kUnchecked;  // Or kMissing, if there is no valid case.
  bool warns = false;
  std::string note;
};

// A fault of the op as a whole. An expectation names it by its kind and symptom alone.
struct Flaw {
  Kind kind = Kind::kMissing;
  std::string symptom;
  std::string advice;
  CaseSet cases;  // Perhaps none.
};

// The cases that have one fault.
struct FaultCases {
  CaseSet cases;
  CaseSet warning;
  std::string advice;
  int64_t refutations = 0;
};

// What one pair of sides made of one op's cases, a few bits a case.
struct PairRun {
  bool kernel_elsewhere = false;  // Only another of the default devices has to have one.
  ByKind<CaseSet> differing;
  ByKind<CaseSet> warning;      // Those of `differing` that only warn.
  ByKind<CaseSet> cannot_show;  // Cases under a check that cannot show the kind.
  std::map<std::pair<Kind, std::string>, FaultCases> faults;  // By kind and symptom.
  CaseSet under_checks;
  CaseSet compared;
  CaseSet both_ok;
  CaseSet unknown;  // Those of `both_ok` whose prediction leaves something unknown.
  CaseSet real_ok;
  CaseSet real_refused;
  CaseSet no_kernel;  // The real side lacks the op, or this overload of it.
  CaseSet skipped;
  CaseSet unrecorded;
  CaseSet left_out;     // The real side could not answer.
  CaseSet unsupported;  // Under a check that the pair cannot run.
  // The differing cases, with the outcomes that were seen; only the first few unless
  // OpRun::detailed.
  std::map<size_t, Difference> seen;
  // For an op with examples: each valid plain case, and what the kernel said to it.
  std::vector<std::pair<Case, Outcome>> results;
  bool predicts_known_size = false;
  bool predicts_unknown_size = false;
  std::string why_silent;  // The first reason that a side gave for not answering.
  std::optional<Gap> gap;
  std::vector<Flaw> flaws;

  // The cases that could have differed in this way and did not. One that both sides refuse says
  // nothing of strides, and nor does one whose shape is wrong.
  CaseSet Passing(Kind kind) const;
  bool AnyDiffer() const;
  // Makes these cases say nothing of this kind.
  void Withdraw(Kind kind, const CaseSet& cases);
  // Those of `faults` that are of this kind and have cases, by symptom.
  std::map<std::string, FaultCases> FaultsOf(Kind kind) const;
};

struct OpRun {
  OpCases cases;
  std::vector<PairRun> pairs;
  OpResult result;
  std::string advice;  // From a sampler that found no valid call.
  // For each of SidePairs::answers, the cases that it was asked and those that its recording lacks.
  std::vector<int64_t> asked;
  std::vector<int64_t> unrecorded;
  std::vector<std::pair<Case, Remark>> remarks;  // On cases under a check.
  absl::flat_hash_set<uint64_t> given;           // The user's own cases, if they get checks.
  // Which calls count, if the op has examples.
  std::shared_ptr<const Relations> relations;
  CaseSet unusual;  // They break a firm relation.
  CaseSet outside;  // The kernel left its arguments.
  CaseSet died;     // Or gave a negative size.
  CaseSet empty;    // Variations none of whose tensors has an element.
  CaseSet invalid;
  std::vector<Excess> ignored;               // The kernel computed the same without these.
  CaseSet weighed;                           // Evidence has been sought that they are invalid.
  std::string incomplete;                    // Why the machine kept the op from being checked.
  std::map<uint64_t, std::string> left_out;  // Why a real side could not answer, by fingerprint.
  std::map<size_t, std::string> why_silent;  // Of a side, to a case under a check.
  int64_t cut = 0;                           // The cases that a time limit kept from running.
  bool detailed = false;  // Symptoms are needed, so every differing outcome is kept whole.

  // Whether the kernel was seen to ignore a part that breaks the relation.
  bool Assumes(const Relation* relation) const {
    return std::ranges::find(ignored, relation, &Excess::relation) != ignored.end();
  }
  // The cases for which no real side has the op, or that overload of it.
  CaseSet WithoutAnyKernel() const;
  // The cases that the pair's real side accepted. Witnesses do not vouch for an op's examples.
  CaseSet Valid(size_t pair) const { return pairs[pair].real_ok - cases.Of(Part::kWitness); }
};

// The first pass: runs all of an op's cases on all sides.
absl::StatusOr<OpRun> RunOp(OpContext& context);

// Runs more cases, without measuring them. Those of checks are not mixed with others.
absl::Status ExtendRun(const OpContext& context, std::vector<Part> parts, OpRun& run);

// The per-op table's columns, in the order of OpResult::metrics.
std::vector<MetricColumn> MetricColumns(const RunOptions& options);

}  // namespace metagate

#endif  // METAGATE_GATE_RUN_OP_RUN_H_
