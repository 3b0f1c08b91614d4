#ifndef METAGATE_TESTING_DECORATION_H_
#define METAGATE_TESTING_DECORATION_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "metagate/core/dtype.h"
#include "metagate/expectations/expectation.h"
#include "metagate/result/kind.h"

namespace metagate {

// The cases that an expected failure or a skip is about. Each field that is set narrows them.
struct Decoration {
  std::string suite;          // The tests of this suite alone.
  std::string side;           // The tests of this real side alone.
  std::optional<Kind> kind;   // For an expected failure.
  std::vector<Dtype> dtypes;  // An operand has one of these.
  std::string when;           // A condition, as findings print it.
  // Without `when`, an expected failure holds while some of its cases fail. With it, all must,
  // unless this is set.
  bool some = false;
  std::string reason;  // Required.
  std::string link;
};

// The place that a function was called from, as a default argument.
struct CallSite {
  static CallSite Here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
  std::string ToString() const;

  const char* file = "";
  int line = 0;
};

// The entry that says the same in an expectations file, but for its ops, sides and suite.
absl::StatusOr<Expectation> ToExpectation(const Decoration& decoration, bool skip, CallSite site);

}  // namespace metagate

#endif  // METAGATE_TESTING_DECORATION_H_
