#ifndef METAGATE_IO_INTERRUPT_H_
#define METAGATE_IO_INTERRUPT_H_

#include <functional>
#include <mutex>

// What must be undone if a signal ends the process. The state here is the process's, as signals
// are.
namespace metagate {

// While this object lives, `cleanup` is run if the process is interrupted. It runs on an ordinary
// thread, not in a signal handler, after the cleanups that were registered later.
class OnInterrupt {
 public:
  explicit OnInterrupt(std::function<void()> cleanup);
  OnInterrupt(const OnInterrupt&) = delete;
  OnInterrupt& operator=(const OnInterrupt&) = delete;
  ~OnInterrupt();

 private:
  std::function<void()> cleanup_;
};

// Holds an interruption off during a few quick steps that must not be parted. Once the process has
// been interrupted, this never returns.
[[nodiscard]] std::unique_lock<std::recursive_mutex> DeferInterrupt();

// Runs every cleanup. The caller must then end the process.
void RunInterruptCleanups();

}  // namespace metagate

#endif  // METAGATE_IO_INTERRUPT_H_
