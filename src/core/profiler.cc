#include "metagate/core/profiler.h"

#include <ctime>

namespace metagate {

int64_t Profiler::NowNs() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
}

void Profiler::Add(Span span) {
  const std::lock_guard lock(mutex_);
  spans_.push_back(std::move(span));
}

std::vector<Profiler::Span> Profiler::spans() const {
  const std::lock_guard lock(mutex_);
  return spans_;
}

}  // namespace metagate
