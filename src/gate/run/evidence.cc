#include "metagate/gate/run/op_context.h"

namespace metagate {

absl::StatusOr<std::vector<Outcome>> AskForEvidence(const OpContext& context, size_t pair,
                                                    std::vector<Case> cases) {
  for (Case& call : cases) call.with.clear();
  Batch batch = context.MakeBatch(cases, /*messages=*/false);
  batch.evidence = true;
  batch.checks = 0;
  const CaseSet skipped = context.Skipped(cases)[pair];
  return RunOnAny({&context.sides().RealOf(pair)}, batch,
                  [&](const Side& /*side*/, size_t i) { return skipped.Contains(i); });
}

bool ComputeTheSame(const Outcome& a, const Outcome& b) {
  const auto *first = a.Find<remark::Digest>(), *second = b.Find<remark::Digest>();
  return a.ok() && b.ok() && a.outputs == b.outputs &&
         (first == nullptr || second == nullptr || first->value == second->value);
}

}  // namespace metagate
