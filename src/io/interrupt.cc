#include "metagate/io/interrupt.h"

#include <ranges>
#include <utility>
#include <vector>

namespace metagate {
namespace {

struct Cleanups {
  std::recursive_mutex mutex;
  std::vector<const std::function<void()>*> pending;
};

Cleanups& TheCleanups() {
  static auto* const cleanups = new Cleanups;  // A signal may come while statics are destroyed.
  return *cleanups;
}

}  // namespace

OnInterrupt::OnInterrupt(std::function<void()> cleanup) : cleanup_(std::move(cleanup)) {
  const auto deferred = DeferInterrupt();
  TheCleanups().pending.push_back(&cleanup_);
}

OnInterrupt::~OnInterrupt() {
  const auto deferred = DeferInterrupt();
  std::erase(TheCleanups().pending, &cleanup_);
}

std::unique_lock<std::recursive_mutex> DeferInterrupt() {
  return std::unique_lock(TheCleanups().mutex);
}

void RunInterruptCleanups() {
  TheCleanups().mutex.lock();  // For good: no other thread may start what was just undone.
  const auto pending = TheCleanups().pending;
  for (const auto* cleanup : std::views::reverse(pending)) (*cleanup)();
}

}  // namespace metagate
