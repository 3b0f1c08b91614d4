#ifndef METAGATE_CORE_OUTCOME_H_
#define METAGATE_CORE_OUTCOME_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"
#include "metagate/core/remark.h"

namespace metagate {

// The argument whose storage an output shares.
struct Alias {
  int position = -1;  // Or -1 if the argument was passed by keyword.
  Symbol keyword;
  int element = -1;  // Its index, if the argument is a list.
  friend bool operator==(const Alias&, const Alias&) = default;
};

struct Output {
  Value value;  // Never a list: a list of outputs is flattened.
  std::optional<Alias> alias;
  // What stands for the numbers that depend on data (formula.h), by their position among a tensor's
  // sizes and then strides; 0 for an int.
  std::vector<std::pair<int, std::string>> formulas;
  friend bool operator==(const Output&, const Output&) = default;
};

// What one side said to one case.
struct Outcome {
  enum Status : uint8_t {
    kOk,
    kRejected,
    kNoKernel,       // The device has no kernel for this dtype.
    kNotApplicable,  // The side cannot answer this case, and is not at fault.
    kCrashed,        // Also a write past the output, or an element left unwritten.
    kTimedOut,
    kMissing,     // The side has no implementation of the op at all.
    kUnrecorded,  // The side is a recording that lacks the case.
  };

  Status status = kOk;
  absl::InlinedVector<Output, 1> outputs;
  std::string message;
  std::vector<Remark> remarks;  // Without outputs, at most one Refuses.

  bool ok() const { return status == kOk; }
  bool refused() const { return status == kRejected || status == kNoKernel; }
  bool died() const { return status == kCrashed || status == kTimedOut; }
  // Whether the side gave an answer that can be held against another's.
  bool answered() const { return ok() || refused() || died(); }

  // Its remarks of one type, and the first of them or null.
  template <typename T>
  std::vector<T> All() const {
    std::vector<T> found;
    for (const Remark& each : remarks) {
      if (const T* typed = each.As<T>()) found.push_back(*typed);
    }
    return found;
  }
  template <typename T>
  const T* Find() const {
    const auto found = std::ranges::find_if(remarks, &Remark::As<T>);
    return found == remarks.end() ? nullptr : found->template As<T>();
  }

  // These overwrite the outcome and reuse its memory.
  void SetTensor(Tensor tensor, std::optional<Alias> alias = std::nullopt);
  void SetStatus(Status new_status, absl::string_view new_message = "");

  friend bool operator==(const Outcome&, const Outcome&) = default;
};

// Whether an output has a size such as -2, which is kept as a formula.
bool HasNegativeSize(const Outcome& outcome);

// Whether an output's dtype, rank or one of its sizes is unknown.
bool LeavesUnknown(const Outcome& outcome);

}  // namespace metagate

#endif  // METAGATE_CORE_OUTCOME_H_
