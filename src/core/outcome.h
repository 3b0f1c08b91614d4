#ifndef METAGATE_CORE_OUTCOME_H_
#define METAGATE_CORE_OUTCOME_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"
#include "metagate/core/case.h"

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

// What a side observed besides the outputs. An argument goes by its parameter's name, as "x" or
// "xs[1]", and an output by its position.
struct Remark {
  enum Type : uint8_t {
    kWrites,         // (ARGUMENT): the call changed its contents.
    kResizes,        // (ARGUMENT, TENSOR): it changed its sizes or strides to these.
    kShares,         // (OUTPUT, EARLIER OUTPUT): they share a storage.
    kRange,          // (SYMBOL, LEAST, MOST): the bounds of a formula's symbol; None for none.
    kFollowsData,    // (OUTPUT, DIMENSION or None for the rank): other data changed this.
    kFixes,          // (ARGUMENT, DIMENSION or None, BY WHAT): the trace holds for one size only.
    kGuards,         // (ARGUMENT, DIMENSION or None, SIZES): the trace does not hold for these.
    kLayoutMatters,  // (OUTPUT or ARGUMENT): row-major inputs give it other values.
    kUnwritten,      // (OUTPUT, COUNT): so many elements were never written.
    kFails,          // (STAGE, MESSAGE)
    kUnjudged,       // (WHY)
    kLaunch,         // (WHY): the device refused a launch, and the op returned all the same.
    kNotes,          // (TEXT): for the report of the op.
    kRefuses,        // ("check" or "accident", "FILE:LINE" of each caller, innermost first)
    kCalls,          // (CASE, as a string): the backward made this call of a custom op.
  };

  Type type = kWrites;
  List details;

  // The detail at this position if it is a T, else T().
  template <typename T>
  T Detail(size_t i) const {
    const T* detail = i < details.size() ? details[i].As<T>() : nullptr;
    return detail != nullptr ? *detail : T();
  }

  friend bool operator==(const Remark&, const Remark&) = default;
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
  std::vector<Remark> remarks;  // Without outputs, at most one kRefuses.

  bool ok() const { return status == kOk; }
  bool refused() const { return status == kRejected || status == kNoKernel; }
  bool died() const { return status == kCrashed || status == kTimedOut; }
  // Whether the side gave an answer that can be held against another's.
  bool answered() const { return ok() || refused() || died(); }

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
