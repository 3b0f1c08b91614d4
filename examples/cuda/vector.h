#ifndef BLAS_VECTOR_H_
#define BLAS_VECTOR_H_

#include <dlpack/dlpack.h>

#include <cstdint>
#include <memory>
#include <stdexcept>

namespace blas {

template <typename T>
struct Vector {
  explicit Vector(const DLTensor& tensor)
      : data(reinterpret_cast<T*>(static_cast<char*>(tensor.data) + tensor.byte_offset)),
        stride(tensor.strides != nullptr ? tensor.strides[0] : 1) {}

  T* data;
  int64_t stride;
};

inline void CheckOperands(const DLTensor& x, const DLTensor& y) {
  for (const DLTensor* operand : {&x, &y}) {
    if (operand->ndim != 1) throw std::invalid_argument("an operand is not a vector");
    if (operand->dtype.code != kDLFloat || operand->dtype.bits < 32)
      throw std::invalid_argument("an operand is neither f32 nor f64");
  }
  if (x.shape[0] != y.shape[0]) throw std::invalid_argument("the lengths differ");
  if (x.device.device_type != y.device.device_type) throw std::invalid_argument("two devices");
}

// Calls body(x, y, zero) with typed vectors, and a zero of the type of their sum.
template <typename Body>
DLManagedTensor* Dispatch(const DLTensor& x, const DLTensor& y, Body body) {
  CheckOperands(x, y);
  const auto with = [&](auto xs) {
    const auto run = [&](auto ys) { return body(xs, ys, decltype (*xs.data + *ys.data)()); };
    return y.dtype.bits == 32 ? run(Vector<float>(y)) : run(Vector<double>(y));
  };
  return x.dtype.bits == 32 ? with(Vector<float>(x)) : with(Vector<double>(x));
}

// A dense vector of floats, as long as `like` and on its device.
inline DLManagedTensor* NewVector(const DLTensor& like, uint8_t bits, std::shared_ptr<void> data) {
  struct Result {
    DLManagedTensor managed;
    int64_t length;
    std::shared_ptr<void> data;
  };
  auto* result = new Result{{}, like.shape[0], data};
  result->managed = {{data.get(), like.device, 1, {kDLFloat, bits, 1}, &result->length, nullptr, 0},
                     result,
                     [](DLManagedTensor* self) { delete static_cast<Result*>(self->manager_ctx); }};
  return &result->managed;
}

}  // namespace blas

#endif  // BLAS_VECTOR_H_
