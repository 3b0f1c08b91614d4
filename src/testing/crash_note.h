#ifndef METAGATE_TESTING_CRASH_NOTE_H_
#define METAGATE_TESTING_CRASH_NOTE_H_

#include <string>

#include "absl/strings/string_view.h"
#include "metagate/core/case.h"

namespace metagate::binding {

// A function that crashes without isolation takes the test's process with it. While
// a note lives, a fatal signal first prints the case that its thread was running.
class CrashNote {
 public:
  CrashNote();
  ~CrashNote();
  CrashNote(const CrashNote&) = delete;
  CrashNote& operator=(const CrashNote&) = delete;

  void Set(absl::string_view side, const Case& call);

 private:
  std::string text_;
};

}  // namespace metagate::binding

#endif  // METAGATE_TESTING_CRASH_NOTE_H_
