#ifndef METAGATE_CORE_PROFILER_H_
#define METAGATE_CORE_PROFILER_H_

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

namespace metagate {

// Collects the spans of one run. It is passed with that run; without one nothing is measured.
class Profiler {
 public:
  struct Span {
    std::string name;
    std::string category;  // "op", "check", "side" or "worker".
    int job = 0;
    int64_t process = 0;  // A worker's process id; 0 for the engine.
    int64_t start_ns = 0;
    int64_t end_ns = 0;
  };

  // CLOCK_MONOTONIC, which workers on this machine share.
  static int64_t NowNs() {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  }
  static double SecondsSince(int64_t ns) { return static_cast<double>(NowNs() - ns) * 1e-9; }

  void Add(Span span) {
    const std::lock_guard lock(mutex_);
    spans_.push_back(std::move(span));
  }
  // A span of the engine's that ends now.
  void AddSince(int64_t start_ns, std::string name, const char* category, int job) {
    Add({std::move(name), category, job, 0, start_ns, NowNs()});
  }
  std::vector<Span> spans() const {
    const std::lock_guard lock(mutex_);
    return spans_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<Span> spans_;
};

}  // namespace metagate

#endif  // METAGATE_CORE_PROFILER_H_
