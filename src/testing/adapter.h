#ifndef METAGATE_TESTING_ADAPTER_H_
#define METAGATE_TESTING_ADAPTER_H_

#include <concepts>
#include <optional>
#include <stdexcept>
#include <string>

#include "metagate/core/tensor.h"

namespace metagate {

// Specialise this for each of your tensor types, before an op that uses it is registered:
//
//   static T Make(const Tensor& description);  // With exactly this layout; `device` is always set.
//   static Tensor Describe(const T& tensor);   // An empty `device` means the side's own.
//
// Describe(Make(d)) must be d. Make may throw for a layout that the type cannot hold, and throw
// NoKernelError for one of the library's dtypes that this type or device lacks; such a case is not
// compared. These are optional:
//
//   // Equal for views of the same memory. Or an absl::Span<const std::byte>, in which they begin.
//   static const void* Storage(const T& tensor);
//   static std::string Contents(const T& tensor);  // Its storage's bytes, to see what is written.
//   static T MakeMeta(const Tensor& description);  // Without data, for a meta function.
//   static void TranslateException();  // Called in a handler. It may throw another in its place.
//   static constexpr bool kViewsMoveData = true;  // A view moves its Storage by its offset.
template <typename T>
struct TensorAdapter {};

// A meta function may work on descriptions themselves.
template <>
struct TensorAdapter<Tensor> {
  static Tensor Make(const Tensor& description) { return description; }
  static Tensor Describe(const Tensor& tensor) { return tensor; }
};

template <typename T>
concept AdaptedTensor = requires(const Tensor& description, const T& tensor) {
  { TensorAdapter<T>::Make(description) } -> std::same_as<T>;
  { TensorAdapter<T>::Describe(tensor) } -> std::same_as<Tensor>;
};

// Specialise this for a parameter type of your own that is no tensor, such as an enum of dtypes:
//
//   static constexpr Parameter::Type kType;
//   static std::optional<T> From(const Value& value);  // Empty if T cannot hold it.
template <typename T>
struct ValueAdapter {};

template <typename T>
concept AdaptedValue = requires { ValueAdapter<T>::kType; };

// Specialise this for a type that does not own its memory, such as a span or a pointer. `Type`
// does: it converts to T for a parameter, and is made from T for a result.
template <typename T>
struct Owner {
  using Type = T;
};
template <typename T>
struct Owner<std::optional<T>> {
  using Type = std::optional<typename Owner<T>::Type>;
};

// A storage for the tensor that holds 1, 2, 3, 1 ... , or for bool True, True, False. It knows the
// standard 13 dtypes, uint16 to uint64 and the float8s, and throws for another.
std::string SampleBytes(const Tensor& description);

// The bytes of one element of those dtypes.
int ItemSize(Dtype dtype);

// Thrown by a kernel that does not exist for a dtype. Any other exception rejects the call.
class NoKernelError : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

}  // namespace metagate

#endif  // METAGATE_TESTING_ADAPTER_H_
