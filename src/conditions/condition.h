#ifndef METAGATE_CONDITIONS_CONDITION_H_
#define METAGATE_CONDITIONS_CONDITION_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "metagate/conditions/clause.h"

namespace metagate {

// A statement about a case, in the words that reports print after `when` and that expectations are
// written in: "lhs is bool or an integer, rhs is a 0-dim f16 or bf16". docs/conditions.md has the
// grammar.
class Condition {
 public:
  // It holds if all the clauses of one alternative do, or if there is no alternative.
  using Alternatives = std::vector<std::vector<conditions::Clause>>;

  Condition() = default;  // Holds for every case, and prints as "".
  explicit Condition(Alternatives alternatives) : alternatives_(std::move(alternatives)) {}

  // An error is kInvalidArgument and reads "COLUMN: cause".
  static absl::StatusOr<Condition> Parse(absl::string_view text);

  // `op` gives the arguments their names.
  bool Holds(const Op& op, const Case& call) const;

  Condition Or(const Condition& other) const;

  const Alternatives& alternatives() const { return alternatives_; }

  // Parses back to a condition that holds for the same cases.
  std::string ToString() const;

 private:
  Alternatives alternatives_;
};

}  // namespace metagate

#endif  // METAGATE_CONDITIONS_CONDITION_H_
