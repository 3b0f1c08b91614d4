#include "metagate/check/op_context.h"

#include <algorithm>

namespace metagate {

std::vector<Side*> DistinctSides(const RunOptions& options) {
  std::vector<Side*> sides = options.meta;
  for (Side* side : options.real) {
    if (std::find(sides.begin(), sides.end(), side) == sides.end()) sides.push_back(side);
  }
  return sides;
}

bool AppliesToPair(const Expectation& entry, const RunOptions& options, const Panel& panel,
                   size_t pair) {
  return NamesSides(entry, panel.MetaOf(pair).info().name, panel.RealOf(pair).info().name) &&
         NamesVersion(entry, options.subject_version);
}

OpContext::OpContext(const RunOptions& options, const Op& op, Job& job)
    : options_(options), op_(op), job_(job), entries_(job.panel.pairs().size()) {
  for (const Expectation& entry : options.expectations) {
    if (!NamesOp(entry, op_.name.view())) continue;
    for (size_t pair = 0; pair < entries_.size(); ++pair) {
      if (AppliesToPair(entry, options, job.panel, pair)) entries_[pair].push_back(&entry);
    }
  }
}

bool OpContext::Skips(size_t pair, const Case& call) const {
  return std::any_of(entries_[pair].begin(), entries_[pair].end(), [&](const Expectation* entry) {
    return entry->skip && Covers(*entry, op_, call);
  });
}

Batch OpContext::MakeBatch(absl::Span<const Case> cases, bool messages) const {
  return {.cases = cases,
          .messages = messages,
          .job = job_.number,
          .visit = job_.visit,
          .profiler = options_.profiler};
}

}  // namespace metagate
