#include "metagate/core/contains.h"
#include "metagate/gate/steps.h"

namespace metagate {
namespace {

// A kernel for another device may still return early for an empty variation, which shows nothing.
bool RanSome(const OpRun& run, size_t pair) {
  const CaseSet given = run.cases.Given();
  return !(given.empty() ? run.Valid(pair) : run.Valid(pair) & given).empty();
}

}  // namespace

bool NeedsFallback(const Op& op, const OpRun& run) {
  if (op.schemas.empty()) return false;
  if (!run.WithoutAnyKernel().empty()) return true;
  // One kernel for every device, as a Triton op has, shows what it is for only by refusing.
  bool refused = !run.advice.empty();
  for (size_t pair = 0; pair < run.pairs.size(); ++pair) {
    if (RanSome(run, pair)) return false;
    refused |= !run.pairs[pair].real_refused.empty();
  }
  return refused && op.IsCustom();
}

RunOptions WithFallback(const OpContext& context, const OpRun& run, Side* fallback) {
  RunOptions options = context.options();
  options.plan.fallback = nullptr;
  options.policy.default_real = true;
  options.plan.real.clear();
  for (size_t pair = 0; pair < run.pairs.size(); ++pair) {
    Side* side = &context.sides().RealOf(pair);
    if (RanSome(run, pair) && !Contains(options.plan.real, side)) options.plan.real.push_back(side);
  }
  options.plan.real.push_back(fallback);
  return options;
}

bool FallbackDidBetter(const OpRun& first, const OpContext& second_context, const OpRun& second) {
  const PairRun& sets = second.pairs.back();
  if (!second.Valid(second.pairs.size() - 1).empty() || !sets.left_out.empty() ||
      !second_context.prober().unanswered().empty())
    return true;
  // It too takes no call, but can say why.
  return !first.WithoutAnyKernel().empty() && sets.no_kernel.empty();
}

}  // namespace metagate
