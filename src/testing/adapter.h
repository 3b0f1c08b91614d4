#ifndef METAGATE_TESTING_ADAPTER_H_
#define METAGATE_TESTING_ADAPTER_H_

#include <concepts>
#include <stdexcept>

#include "metagate/core/tensor.h"

namespace metagate {

// Specialise this for each of your tensor types, before an op that uses it is registered:
//
//   static T Make(const Tensor& description);  // With exactly this layout; `device` is always set.
//   static Tensor Describe(const T& tensor);   // An empty `device` means the side's own.
//   static const void* Storage(const T& tensor);  // Optional: equal for views of the same memory.
//
// If Make throws, the type cannot hold such a tensor, and the case is not applicable.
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

// Thrown by a kernel that does not exist for a dtype. Any other exception rejects the call.
class NoKernelError : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

}  // namespace metagate

#endif  // METAGATE_TESTING_ADAPTER_H_
