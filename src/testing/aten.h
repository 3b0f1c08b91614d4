#ifndef METAGATE_TESTING_ATEN_H_
#define METAGATE_TESTING_ATEN_H_

// The adapter for libtorch. A function may take at::Tensor, at::Scalar, at::ScalarType, and lists
// such as at::IntArrayRef and at::TensorList. A meta function gets tensors of the `meta` device.

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <complex>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "metagate/core/op.h"
#include "metagate/testing/adapter.h"

namespace metagate {

template <>
struct ValueAdapter<at::ScalarType> {
  static constexpr Parameter::Type kType = Parameter::kDtype;

  static Dtype DtypeOf(at::ScalarType type) {
    return OtherDtype(std::string(c10::getDtypeNames(type).first));
  }

  static std::optional<at::ScalarType> From(const Value& value) {
    static const std::map<Dtype, at::ScalarType> kTypes = [] {
      std::map<Dtype, at::ScalarType> types;
      for (int i = 0; i < static_cast<int>(at::ScalarType::Undefined); ++i)
        types.emplace(DtypeOf(static_cast<at::ScalarType>(i)), static_cast<at::ScalarType>(i));
      return types;
    }();
    const auto type = value.As<Dtype>() != nullptr ? kTypes.find(*value.As<Dtype>()) : kTypes.end();
    return type != kTypes.end() ? std::optional(type->second) : std::nullopt;
  }
};

template <>
struct ValueAdapter<at::Scalar> {
  static constexpr Parameter::Type kType = Parameter::kScalar;

  static std::optional<at::Scalar> From(const Value& value) {
    if (const bool* flag = value.As<bool>()) return *flag;
    if (const int64_t* integer = value.As<int64_t>()) return *integer;
    if (const double* real = value.As<double>()) return *real;
    if (const auto* number = value.As<std::complex<double>>()) return c10::complex<double>(*number);
    return std::nullopt;
  }
};

template <typename T>
struct Owner<c10::ArrayRef<T>> {
  using Type = std::vector<T>;
};

template <>
struct TensorAdapter<at::Tensor> {
  static at::Tensor Make(const Tensor& description) {
    const at::Tensor storage = EmptyStorage(description, at::kCPU);
    std::ranges::copy(SampleBytes(description), static_cast<char*>(storage.data_ptr()));
    return View(storage.to(at::Device(description.device.str())), description);
  }

  static at::Tensor MakeMeta(const Tensor& description) {
    return View(EmptyStorage(description, at::kMeta), description);
  }

  static Tensor Describe(const at::Tensor& tensor) {
    if (!tensor.defined()) throw std::invalid_argument("the tensor is undefined");
    return {.dtype = ValueAdapter<at::ScalarType>::DtypeOf(tensor.scalar_type()),
            .sizes = {tensor.sizes().begin(), tensor.sizes().end()},
            .strides = {tensor.strides().begin(), tensor.strides().end()},
            .offset = tensor.storage_offset(),
            .device = tensor.is_meta() ? Symbol()
                                       : Symbol(c10::DeviceTypeName(tensor.device().type(),
                                                                    /*lower_case=*/true))};
  }

  static const void* Storage(const at::Tensor& tensor) {
    return tensor.storage().unsafeGetStorageImpl();
  }

  static std::string Contents(const at::Tensor& tensor) {
    const at::Tensor bytes =
        at::empty({0}, tensor.options().dtype(at::kByte)).set_(tensor.storage()).cpu();
    const char* data = static_cast<const char*>(bytes.const_data_ptr());
    return {data, data + bytes.numel()};
  }

  // An error's what() would unwind and symbolise the stack, which takes far longer than an op.
  static void TranslateException() {
    try {
      throw;
    } catch (const c10::NotImplementedError& error) {
      throw NoKernelError(error.what_without_backtrace());
    } catch (const c10::Error& error) {
      throw std::invalid_argument(error.what_without_backtrace());
    }
  }

 private:
  static at::Tensor EmptyStorage(const Tensor& description, at::Device device) {
    const auto type = ValueAdapter<at::ScalarType>::From(description.dtype);
    if (!type) throw std::invalid_argument("the libtorch adapter lacks this dtype");
    return at::empty({StorageElements(description)}, at::TensorOptions(*type).device(device));
  }

  static at::Tensor View(const at::Tensor& storage, const Tensor& layout) {
    return storage.as_strided({layout.sizes.data(), layout.sizes.size()},
                              {layout.strides.data(), layout.strides.size()}, layout.offset);
  }
};

}  // namespace metagate

#endif  // METAGATE_TESTING_ATEN_H_
