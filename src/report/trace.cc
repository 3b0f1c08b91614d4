#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "metagate/core/contains.h"
#include "metagate/report/escape.h"
#include "metagate/report/formats.h"
#include "metagate/report/json.h"

namespace metagate {
namespace {

// Exactly, since a viewer drops a span that rounding makes stick out of its parent.
std::string Microseconds(int64_t ns) { return absl::StrFormat("%d.%03d", ns / 1000, ns % 1000); }

// Viewers take 0 for the system's idle task.
int64_t TraceProcess(const Profiler::Span& span) { return span.process == 0 ? 1 : span.process; }

}  // namespace

std::string TraceJson(absl::Span<const Profiler::Span> spans) {
  auto sorted = Mapped(spans, [](const Profiler::Span& span) { return &span; });
  std::ranges::stable_sort(sorted, [](const auto* a, const auto* b) {
    return std::tie(a->start_ns, b->end_ns) < std::tie(b->start_ns, a->end_ns);  // Parents first.
  });
  std::string out = "{\"displayTimeUnit\": \"ms\", \"traceEvents\": [";
  const auto event = [&](absl::string_view phase, absl::string_view name, int64_t process,
                         int64_t thread, absl::string_view rest) {
    absl::StrAppendFormat(&out, R"(%s{"ph": "%s", "name": %s, "pid": %d, "tid": %d, %s})",
                          out.back() == '[' ? "\n" : ",\n", phase, JsonString(name), process,
                          thread, rest);
  };
  const auto named = [](const std::string& name) {
    return absl::StrCat(R"("args": {"name": ")", name, "\"}");
  };
  std::set<int64_t> processes;
  std::map<std::pair<int64_t, int>, int64_t> threads;
  for (const Profiler::Span* span : sorted) {
    const int64_t process = TraceProcess(*span);
    const auto [at, added] = threads.try_emplace({process, span->job}, threads.size() + 1);
    const int64_t thread = at->second;
    if (processes.insert(process).second) {
      event("M", "process_name", process, thread,
            named(span->process == 0 ? "metagate" : "worker"));
    }
    if (added) event("M", "thread_name", process, thread, named(absl::StrCat("job ", span->job)));
    event("X", span->name, process, thread,
          absl::StrFormat(R"("cat": %s, "ts": %s, "dur": %s)", JsonString(span->category),
                          Microseconds(span->start_ns - sorted[0]->start_ns),
                          Microseconds(std::max<int64_t>(span->end_ns - span->start_ns, 0))));
  }
  return out + "\n]}\n";
}

std::string SlowestOps(absl::Span<const Profiler::Span> spans, int count) {
  std::map<std::string, int64_t> ns_of_op;
  int64_t total = 0;
  for (const Profiler::Span& span : spans) {
    if (span.category != "op") continue;
    ns_of_op[span.name] += span.end_ns - span.start_ns;
    total += span.end_ns - span.start_ns;
  }
  if (ns_of_op.empty()) return "";
  std::vector<std::pair<std::string, int64_t>> ops(ns_of_op.begin(), ns_of_op.end());
  std::ranges::stable_sort(ops, [](const auto& a, const auto& b) { return a.second > b.second; });
  ops.resize(std::min<size_t>(ops.size(), count));
  std::string out = "slowest ops\n";
  for (const auto& [op, ns] : ops) {
    absl::StrAppendFormat(&out, "%10.1f ms %5.1f%%  %s\n", ns / 1e6,
                          100.0 * ns / std::max<int64_t>(total, 1), report::Shortened(op, 100));
  }
  return out;
}

}  // namespace metagate
