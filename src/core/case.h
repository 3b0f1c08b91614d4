#ifndef METAGATE_CORE_CASE_H_
#define METAGATE_CORE_CASE_H_

#include <complex>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "metagate/core/check.h"
#include "metagate/core/dtype.h"
#include "metagate/core/symbol.h"
#include "metagate/core/tensor.h"

namespace metagate {

struct None {
  friend bool operator==(None, None) = default;
};

// A bare name: a memory format (`channels_last`), a layout (`strided`), `device` for the side's own
// device, or in an outcome `?` for a number that depends on data.
struct Word {
  Symbol name;
  friend bool operator==(Word, Word) = default;
};

struct Value;
using List = std::vector<Value>;

struct Value : std::variant<None, Tensor, bool, int64_t, double, std::complex<double>, std::string,
                            Dtype, Word, List> {
  using variant::variant;

  // The value if it is a T, else null.
  template <typename T>
  const T* As() const {
    return std::get_if<T>(static_cast<const variant*>(this));
  }
  template <typename T>
  T* As() {
    return std::get_if<T>(static_cast<variant*>(this));
  }
};

// Values are equal when they print the same, so nan equals nan, and 0.0 does not equal -0.0.
bool operator==(const Value& a, const Value& b);

// Whether it is a Python scalar: a bool, an int, a float or a complex.
bool IsScalar(const Value& value);

struct Argument {
  Symbol keyword;  // Empty for a positional argument. Those come first.
  Value value;
  friend bool operator==(const Argument&, const Argument&) = default;
};

// A check that a case runs under, as in `with autocast=bf16`.
struct Setting {
  Check check{};
  Value value;  // None if it has none.
  friend bool operator==(const Setting&, const Setting&) = default;
};

// The values of `with backward`: the layouts of the incoming gradients besides row-major, and one
// for the first output alone.
inline constexpr absl::string_view kIncomingGradients[] = {"expanded", "permuted", "first"};

// One call: an op as the notation spells it (`add`, `add_`, `aten::amax.out`) and its arguments.
struct Case {
  Symbol op;
  absl::InlinedVector<Argument, 3> args;
  std::vector<Setting> with;  // In the order of their checks.
  friend bool operator==(const Case&, const Case&) = default;
};

inline CheckSet ChecksOf(const Case& call) {
  CheckSet checks = 0;
  for (const Setting& setting : call.with) checks |= Bit(setting.check);
  return checks;
}

// The value of this setting, or null if the case does not run under the check.
const Value* FindSetting(const Case& call, Check check);

// The case under one more check.
Case With(Case call, Check check, Value value = None{});

// The argument passed by this keyword, or null.
const Value* FindKeyword(const Case& call, Symbol keyword);

// Visits every tensor among the arguments, those in lists too, in order.
void ForEachTensor(const Case& call, absl::FunctionRef<void(const Tensor&)> visit);
void ForEachMutableTensor(Case& call, absl::FunctionRef<void(Tensor&)> visit);

using DtypePair = std::pair<Dtype, Dtype>;

// The dtypes of the first two tensors that are passed by position, or twice that of the only one.
std::optional<DtypePair> OperandDtypes(const Case& call);

bool HasTensor(const Case& call, absl::FunctionRef<bool(const Tensor&)> some);
bool HasEmptyTensor(const Case& call);

// The mark that gives a tensor these numbers as its values.
Symbol InlineValues(const List& numbers);

// The tensor's values; none if those are stored in a file.
List ValuesInLine(const Tensor& tensor);

// The integers among them.
Dims InlineIntegers(const Tensor& tensor);

// The numbers of a tensor that could be a shape or an attribute: it has at most one dimension, and
// one value in line for each of its few elements.
std::optional<List> ShortValues(const Tensor& tensor);

// Whether a tensor carries a device mark, as `f32[]@cpu` does.
bool IsMixedDevice(const Case& call);

// Whether a meta side is told a symbol for some size, or is not told some rank.
bool HidesSizes(const Case& call);

// Whether the letter case of keywords and of names without a namespace counts.
enum class Letters : uint8_t { kFolded, kKept };

// Whether the name is `namespace::op`, which may go on with `.overload`.
bool HasNamespace(absl::string_view op);

// Whether the name is an in-place method's: it ends in one underscore, before any overload.
bool IsInplaceName(absl::string_view op);

// The name that findings go under: `add` for `add_`, `aten::amax` for `aten::amax.out`.
absl::string_view PlainName(absl::string_view op);

// A hash of the arguments that is the same in every process and release: expectations store it.
uint64_t FingerprintArguments(const Case& call);

// The same, with the op's name.
uint64_t Fingerprint(const Case& call);

}  // namespace metagate

#endif  // METAGATE_CORE_CASE_H_
