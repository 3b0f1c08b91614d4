#ifndef METAGATE_GATE_TRIAGE_CASE_LOOKUP_H_
#define METAGATE_GATE_TRIAGE_CASE_LOOKUP_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "metagate/conditions/learn/regions.h"
#include "metagate/expectations/cover_table.h"
#include "metagate/gate/run/op_run.h"

namespace metagate {

// What judging needs to know of an op's cases beyond their verdicts. Gathering it is a second pass,
// which an op with no difference and no expectation never pays for.
class CaseLookup {
 public:
  CaseLookup(const OpContext& context, const OpRun& run)
      : context_(context),
        run_(run),
        finder_(context.op()),
        table_(context.op(), context.entries()) {}

  absl::Status Gather();

  // Splits cases that differ in this way by the conditions that describe them.
  std::vector<Region> Regions(size_t pair, Kind kind, const CaseSet& cases) const;

  // The same for cases that are known to have one cause.
  Region OneRegion(size_t pair, Kind kind, const CaseSet& cases) const;

  // The cases inside one of the op's expectations.
  const CaseSet& CoverOf(const Expectation& entry) const { return covers_.at(&entry); }

  // Those of them that fail as it expects.
  CaseSet ExpectedBy(size_t pair, const Expectation& entry) const;

  const CoverTable& table() const { return table_; }
  const RegionFinder& finder() const { return finder_; }

  // A pin of `failing` for each part that is not random and that has a case in `cover`.
  Pins PinsOf(size_t pair, const CaseSet& cover, const CaseSet& failing) const;

 private:
  const OpContext& context_;
  const OpRun& run_;
  RegionFinder finder_;
  CoverTable table_;
  absl::flat_hash_map<const Expectation*, CaseSet> covers_;
  std::vector<uint32_t> digests_;  // Of each case, if anything may be pinned.
};

}  // namespace metagate

#endif  // METAGATE_GATE_TRIAGE_CASE_LOOKUP_H_
