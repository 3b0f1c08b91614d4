#ifndef METAGATE_CORE_REMARK_H_
#define METAGATE_CORE_REMARK_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/core/case.h"

// What a side observed besides the outputs. An argument goes by its parameter's name, as "x" or
// "xs[1]", and an output by its position. The notation spells a remark as `writes("x")`, with its
// fields in order.
namespace metagate {
namespace remark {

// The call changed the argument's contents.
struct Writes {
  std::string argument;
};
// It changed its sizes or strides to these.
struct Resizes {
  std::string argument;
  Tensor to;
};
// The outputs share a storage.
struct Shares {
  int64_t output = 0, earlier = 0;
};
// The bounds of a formula's symbol.
struct Range {
  std::string symbol;
  std::optional<int64_t> least, most;
};
// Other data changed this size or, with no `dim`, the rank.
struct FollowsData {
  int64_t output = 0;
  std::optional<int64_t> dim;
};
// The trace holds for only one value of this size or, with no `dim`, of this int.
struct Fixes {
  std::string argument;
  std::optional<int64_t> dim;
  std::string by;
};
// The trace does not hold for these values of it.
struct Guards {
  std::string argument;
  std::optional<int64_t> dim;
  List sizes;
};
// Row-major inputs give other values to this output or argument.
struct LayoutMatters {
  Value result;
};
struct Unwritten {
  int64_t output = 0, elements = 0;
  std::string flag;  // If the whole output is, and this flag's other value has it written.
};
// A stage of a check raised. `raised_at` has FILE:LINE of each caller, the innermost first.
struct Fails {
  std::string stage, message;
  std::vector<std::string> raised_at;
};
struct Unjudged {
  std::string why;
};
// The device refused a launch, and the op returned all the same.
struct Launch {
  std::string why;
};
// For the report of the op.
struct Notes {
  std::string text;
};
// A meta function refused the call, by a "check" of its own or by "accident".
struct Refuses {
  std::string how;
  std::vector<std::string> raised_at;
};
// The backward made this call of a custom op.
struct Calls {
  std::string call;
};
// The output is memory that another call has returned too.
struct Keeps {
  int64_t output = 0;
};
// The kernel "reads" or "writes" memory outside the argument's storage.
struct Outside {
  std::string argument, deed;
};
// The lengths of the lists among the outputs, if there are several.
struct Lists {
  List lengths;
};
// Of the values that the call computed.
struct Digest {
  int64_t value = 0;
};
// The words that stand as strings in the kernel's code.
struct Mentions {
  std::vector<std::string> words;
};

}  // namespace remark

struct Remark
    : std::variant<remark::Writes, remark::Resizes, remark::Shares, remark::Range,
                   remark::FollowsData, remark::Fixes, remark::Guards, remark::LayoutMatters,
                   remark::Unwritten, remark::Fails, remark::Unjudged, remark::Launch,
                   remark::Notes, remark::Refuses, remark::Calls, remark::Keeps, remark::Outside,
                   remark::Lists, remark::Digest, remark::Mentions> {
  using variant::variant;

  // The remark if it is a T, else null.
  template <typename T>
  const T* As() const {
    return std::get_if<T>(static_cast<const variant*>(this));
  }
};

// A remark as the notation has it, and back. Details that are left out at the end are empty.
absl::string_view Name(const Remark& remark);
List DetailsOf(Remark remark);
absl::StatusOr<Remark> MakeRemark(absl::string_view name, List details);

bool operator==(const Remark& a, const Remark& b);

}  // namespace metagate

#endif  // METAGATE_CORE_REMARK_H_
