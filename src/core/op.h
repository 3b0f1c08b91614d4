#ifndef METAGATE_CORE_OP_H_
#define METAGATE_CORE_OP_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "metagate/core/case.h"

namespace metagate {

// The rule that a binary ufunc declares for its result, given its operands' common dtype.
enum class Promotion : uint8_t {
  kUndeclared,  // The checker holds it to no rule.
  kDefault,     // The common dtype.
  kIntToFloat,  // The same, but f32 for bool and integers.
  kAlwaysBool,
  kToComplex,  // The complex dtype whose parts have the common dtype.
  kToDouble,   // f64, or c128 if the common dtype is complex.
};

// How a library promotes, if not by the standard rule of docs/quirks.md. testing/promotion.h has
// some.
struct PromotionRule {
  std::string name;  // As in "the rule of NAME".
  // Of two operands, each a tensor or a Python scalar. Empty where the rule is silent.
  std::function<std::optional<Dtype>(const Value&, const Value&)> common;
  // What Promotion::kIntToFloat makes of a bool or an integer dtype. Empty where it is silent.
  std::function<std::optional<Dtype>(Dtype)> to_floating = [](Dtype) { return Dtype::kF32; };
};

// What the ufunc suites need to know of a binary ufunc.
struct Ufunc {
  Promotion promotion = Promotion::kUndeclared;
  bool inplace = false;         // It has the form `op_(a, b)`.
  bool out = false;             // It takes `out=`.
  bool alpha = false;           // It takes `alpha=`.
  bool rounding_modes = false;  // It takes `rounding_mode=`; then its promotion is kDefault.
  bool integral = false;        // It computes only on integers, so layouts are tried with those.
};

// One parameter of a dispatcher op's schema.
struct Parameter {
  enum Type : uint8_t {
    kTensor,
    kInt,
    kFloat,
    kBool,
    kComplex,
    kScalar,
    kString,
    kDtype,
    kLayout,
    kMemoryFormat,
    kDevice,
    kOther
  };

  Symbol name;
  Type type = kOther;  // Of the elements, for a list.
  bool optional = false;
  bool list = false;
  bool optional_elements = false;  // As in `Tensor?[]`.
  int length = 0;                  // As in `int[2]`; 0 if the schema gives none.
  bool keyword_only = false;
  bool mutated = false;
  std::optional<Value> default_value;
  bool required = false;       // It has no default, not even one that the notation cannot spell.
  bool tensors_only = false;   // For kTensor: a number will not do.
  bool symbolic = false;       // For kInt: the compiler can trace it as a symbol.
  bool returned = false;       // An output may share its storage.
  std::vector<Value> choices;  // For a node's kOther: the values that variations give it.
};

struct Schema {
  Symbol name;  // As a case spells it: `aten::amax.out`, or `aten::amax` for the default overload.
  std::vector<Parameter> parameters;
  bool builtin = false;     // The framework's own, so most checks run only on request.
  bool decomposes = false;  // The compiler sees the ops that it calls, and ignores this schema.
  bool opaque = false;      // No meta side is meant to know it.
  bool lacks_meta = false;  // It has a kernel on some device, and no meta function.
  std::string meta_misfit;  // How its meta function's signature does not fit it.
  // For `suggest`, in the worker's own words; empty if no meta function can be written for it.
  std::string declaration;
  std::string flaw;  // Why the compiler cannot functionalise it; empty if it can.
  // It is a node of a graph. Its positional parameters are inputs, which may be constants or hide
  // sizes, and its overloads are the versions of one op, the oldest first.
  bool node = false;
  std::vector<std::string> other_names;  // Those that call this overload too.
};

// An op of a subject: the unit that is selected, sharded and reported.
struct Op {
  Symbol name;                  // The plain name.
  std::optional<Ufunc> ufunc;   // Set if the ufunc suites apply.
  std::vector<Schema> schemas;  // One for each overload of a dispatcher op.
  // The keywords that a ufunc takes besides those of its traits, if the subject says.
  std::optional<std::vector<std::string>> keywords;
  // Its kernel is trusted not to damage a worker, so it needs none of its own.
  bool shares_worker = false;
  const PromotionRule* rule = nullptr;  // Null for the standard one.

  // Its sizes and its arguments are a ufunc's by nature, not just for the sake of the suites.
  bool IsTrueUfunc() const { return ufunc && schemas.empty(); }
  bool IsCustom() const { return !schemas.empty() && !schemas[0].builtin; }
  bool IsNode() const { return !schemas.empty() && schemas[0].node; }
};

// The index of the parameter that takes the argument at this position of a call, or -1.
int FindParameter(absl::Span<const Parameter> parameters, const Argument& argument, int position);

// The schema of the overload that the case calls, or null.
const Schema* FindSchema(const Op& op, const Case& call);

// Refuses a call that no overload of the op could take, whatever its kernel: an unknown overload or
// keyword, an argument too many or too few, or one of a type that does not convert.
absl::Status CheckFit(const Op& op, const Case& call);

}  // namespace metagate

#endif  // METAGATE_CORE_OP_H_
