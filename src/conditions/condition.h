#ifndef METAGATE_CONDITIONS_CONDITION_H_
#define METAGATE_CONDITIONS_CONDITION_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "metagate/core/op.h"

namespace metagate {

// A statement about a case, in the words that reports print after `when` and that expectations are
// written in: "lhs is bool or an integer, rhs is a 0-dim f16 or bf16". docs/conditions.md has the
// grammar.
class Condition {
 public:
  struct Impl;

  Condition() = default;  // Holds for every case, and prints as "".
  explicit Condition(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  // An error is kInvalidArgument and reads "COLUMN: cause".
  static absl::StatusOr<Condition> Parse(absl::string_view text);

  // `op` gives the arguments their names.
  bool Holds(const Op& op, const Case& call) const;

  Condition Or(const Condition& other) const;

  // Null if it holds for every case.
  const Impl* impl() const { return impl_.get(); }

  // Parses back to a condition that holds for the same cases.
  std::string ToString() const;

 private:
  std::shared_ptr<const Impl> impl_;
};

}  // namespace metagate

#endif  // METAGATE_CONDITIONS_CONDITION_H_
