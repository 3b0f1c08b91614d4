#ifndef METAGATE_REPORT_TRACE_H_
#define METAGATE_REPORT_TRACE_H_

#include <string>

#include "absl/types/span.h"
#include "metagate/core/profiler.h"

namespace metagate {

// The spans in Chrome's trace event format, which Perfetto opens: a process for the engine and for
// each worker, and a thread for each job.
std::string TraceJson(absl::Span<const Profiler::Span> spans);

// The ops whose "op" spans add up to the most time, as lines for the terminal.
std::string SlowestOps(absl::Span<const Profiler::Span> spans, int count = 10);

}  // namespace metagate

#endif  // METAGATE_REPORT_TRACE_H_
