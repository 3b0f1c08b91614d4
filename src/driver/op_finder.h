#ifndef METAGATE_DRIVER_OP_FINDER_H_
#define METAGATE_DRIVER_OP_FINDER_H_

#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "metagate/core/subject.h"

namespace metagate {

// Looks ops up in a subject, and says what was meant when there is none.
class OpFinder {
 public:
  // With `open`, an op or dtype that the subject lacks is no error, since only recordings will
  // answer.
  OpFinder(Subject& subject, bool open)
      : subject_(subject), ufuncs_(subject.Ufuncs()), open_(open) {}

  const std::vector<Op>& ufuncs() const { return ufuncs_; }

  // The ops with this plain name or glob. A name must match; a glob need not.
  absl::StatusOr<std::vector<Op>> Match(const std::string& pattern);

  // Refuses an op or overload, as a case spells it, that the subject lacks.
  absl::Status CheckCallee(Symbol spelled);
  absl::Status CheckDtype(Dtype dtype) const;
  // Also refuses a call that does not fit its op, unless a side has already been `asked` it.
  absl::Status CheckCase(const Case& call, bool asked = false);

 private:
  absl::Status UnknownOp(const std::string& name);

  Subject& subject_;
  std::vector<Op> ufuncs_;
  bool open_;
  std::map<std::string, std::vector<Op>> found_;
  absl::flat_hash_map<Symbol, const Op*> callees_;  // Those that are checked, by spelling.
};

// What --op or `table` means by a name: "add" for "ADD_", "aten::add" for
// "aten::add.out".
std::string OpPattern(absl::string_view name, Letters letters);

// Visits the dtypes of a case's tensors, and those that are arguments themselves.
void ForEachDtype(const Case& call, absl::FunctionRef<void(Dtype)> visit);

}  // namespace metagate

#endif  // METAGATE_DRIVER_OP_FINDER_H_
