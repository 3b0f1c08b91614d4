#ifndef METAGATE_GATE_RUN_FALLBACK_H_
#define METAGATE_GATE_RUN_FALLBACK_H_

#include "metagate/gate/run/op_run.h"

// When an op moves from the chosen real sides to Plan::fallback.
namespace metagate {

// Whether the real sides lack a kernel for some of the op's calls, or refuse all that were given.
bool NeedsFallback(const Op& op, const OpRun& run);

// The options for running the op again: on the fallback, and on the sides that ran some of it.
RunOptions WithFallback(const OpContext& context, const OpRun& run, Side* fallback);

// Whether the second run, with the fallback, says more of the op than the first.
bool FallbackDidBetter(const OpRun& first, const OpContext& second_context, const OpRun& second);

}  // namespace metagate

#endif  // METAGATE_GATE_RUN_FALLBACK_H_
