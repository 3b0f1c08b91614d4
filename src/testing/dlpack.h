#ifndef METAGATE_TESTING_DLPACK_H_
#define METAGATE_TESTING_DLPACK_H_

// The adapter for DLPack 0.6 or later. A function may take `DLTensor` by value, reference or
// pointer, and may return one, or a `DLManagedTensor*` or `DLManagedTensorVersioned*` whose deleter
// is then called.
//
// Define METAGATE_DLPACK_CUDA, and link the CUDA runtime, to have tensors made on a GPU too.

#ifndef DLPACK_DLPACK_H_  // A framework may have brought its own copy.
#include <dlpack/dlpack.h>
#endif
#ifdef METAGATE_DLPACK_CUDA
#include <cuda_runtime_api.h>
#endif

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "metagate/testing/adapter.h"

namespace metagate {

// A DLTensor, and whatever it points to.
struct DlpackTensor {
  DlpackTensor() = default;
  explicit DlpackTensor(const DLTensor& view) : tensor(std::make_shared<DLTensor>(view)) {}
  explicit DlpackTensor(const DLTensor* view) : DlpackTensor(*NotNull(view)) {}
  explicit DlpackTensor(DLManagedTensor* managed)
      : tensor(&NotNull(managed)->dl_tensor, [managed](DLTensor* /*tensor*/) {
          if (managed->deleter != nullptr) managed->deleter(managed);
        }) {}

#ifdef DLPACK_MAJOR_VERSION
  // Of another major version, only the deleter may be used.
  explicit DlpackTensor(DLManagedTensorVersioned* managed)
      : tensor(&NotNull(managed)->dl_tensor, [managed](DLTensor* /*tensor*/) {
          if (managed->deleter != nullptr) managed->deleter(managed);
        }) {
    if (managed->version.major != DLPACK_MAJOR_VERSION)
      throw std::invalid_argument(absl::StrCat("it is of DLPack ", managed->version.major));
  }

  // For a parameter. The function may call its deleter, which does nothing.
  operator DLManagedTensorVersioned*() const {  // NOLINT(google-explicit-constructor)
    *lent = {{DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
             nullptr,
             [](DLManagedTensorVersioned*) {},
             0,
             *tensor};
    return lent.get();
  }
  std::shared_ptr<DLManagedTensorVersioned> lent = std::make_shared<DLManagedTensorVersioned>();
#endif

  operator DLTensor&() const { return *tensor; }       // NOLINT(google-explicit-constructor)
  operator DLTensor*() const { return tensor.get(); }  // NOLINT(google-explicit-constructor)

  template <typename T>
  static T* NotNull(T* pointer) {
    return pointer != nullptr ? pointer : throw std::invalid_argument("the tensor is null");
  }

  std::shared_ptr<DLTensor> tensor;
  std::shared_ptr<std::byte> memory;  // These two are set for an argument.
  size_t bytes = 0;
};

template <typename T>
  requires std::same_as<std::remove_const_t<std::remove_pointer_t<T>>, DLTensor> ||
           std::same_as<T, DLManagedTensor*>
struct Owner<T> {
  using Type = DlpackTensor;
};

#ifdef DLPACK_MAJOR_VERSION
template <typename T>
  requires std::same_as<std::remove_const_t<T>, DLManagedTensorVersioned>
struct Owner<T*> {
  using Type = DlpackTensor;
};
#endif

template <>
struct TensorAdapter<DlpackTensor> {
  // Many libraries move `data` in a view, and leave `byte_offset` at 0.
  static constexpr bool kViewsMoveData = true;

  static DlpackTensor Make(const Tensor& description) {
    DlpackTensor made = WithoutData(description);
    const std::string samples = SampleBytes(description);
    Allocate(made, samples.size(), made.tensor->device);
    Copy(made.memory.get(), samples.data(), samples.size(), made.tensor->device);
    return made;
  }

  // Its `data` must not be read. It is there for a result that is a view to point to.
  static DlpackTensor MakeMeta(const Tensor& description) {
    DlpackTensor made = WithoutData(description);
    Allocate(made, StorageElements(description) * ItemSize(description.dtype), {kDLCPU, 0});
    return made;
  }

  static Tensor Describe(const DlpackTensor& owner) {
    const DLTensor& tensor = *owner.tensor;
    const auto* const type = std::ranges::find_if(kTypes, [&](const NamedType& known) {
      return known.code == tensor.dtype.code && known.bits == tensor.dtype.bits;
    });
    if (type == std::end(kTypes) || tensor.dtype.lanes != 1) {
      throw std::invalid_argument(absl::StrCat("no dtype has code ", tensor.dtype.code, ", ",
                                               tensor.dtype.bits, " bits and ", tensor.dtype.lanes,
                                               " lanes"));
    }
    Tensor described =
        MakeTensor(OtherDtype(type->name), {tensor.shape, static_cast<size_t>(tensor.ndim)});
    if (tensor.strides != nullptr)
      std::copy_n(tensor.strides, tensor.ndim, described.strides.data());
    described.offset = static_cast<int64_t>(tensor.byte_offset) / (type->bits / 8);
    const int device = tensor.device.device_type;
    described.device = device == kDLCPU    ? CpuDevice()
                       : device == kDLCUDA ? CudaDevice()
                                           : Symbol(absl::StrCat("dlpack", device));
    return described;
  }

  static absl::Span<const std::byte> Storage(const DlpackTensor& owner) {
    return {static_cast<const std::byte*>(owner.tensor->data), owner.bytes};
  }

  static std::string Contents(const DlpackTensor& owner) {
    std::string bytes(owner.bytes, '\0');
    Copy(bytes.data(), owner.memory.get(), owner.bytes, owner.tensor->device);
    return bytes;
  }

 private:
  struct NamedType {
    const char* name;
    uint8_t code;
    uint8_t bits;
  };
  // DLPack has named the code of bool since 0.8, and those of the float8s since 1.1.
  // clang-format off
  static constexpr NamedType kTypes[] = {
      {"bool", 6, 8},
      {"u8", kDLUInt, 8}, {"uint16", kDLUInt, 16}, {"uint32", kDLUInt, 32}, {"uint64", kDLUInt, 64},
      {"i8", kDLInt, 8}, {"i16", kDLInt, 16}, {"i32", kDLInt, 32}, {"i64", kDLInt, 64},
      {"f16", kDLFloat, 16}, {"bf16", kDLBfloat, 16}, {"f32", kDLFloat, 32}, {"f64", kDLFloat, 64},
      {"c32", kDLComplex, 32}, {"c64", kDLComplex, 64}, {"c128", kDLComplex, 128},
      {"float8_e3m4", 7, 8}, {"float8_e4m3", 8, 8}, {"float8_e4m3b11fnuz", 9, 8},
      {"float8_e4m3fn", 10, 8}, {"float8_e4m3fnuz", 11, 8}, {"float8_e5m2", 12, 8},
      {"float8_e5m2fnuz", 13, 8}, {"float8_e8m0fnu", 14, 8}};
  // clang-format on

  static DlpackTensor WithoutData(const Tensor& description) {
    const bool on_cpu = description.device == CpuDevice();
    const auto* const type = std::ranges::find(kTypes, Name(description.dtype), &NamedType::name);
    if (type == std::end(kTypes) || (!on_cpu && description.device != CudaDevice())) {
      throw std::invalid_argument("the DLPack adapter lacks this dtype or device");
    }
    struct Header {
      Tensor layout;
      DLTensor tensor;
    };
    const auto header = std::make_shared<Header>(Header{description, {}});
    header->tensor = {.device = {on_cpu ? kDLCPU : kDLCUDA, 0},
                      .ndim = description.rank(),
                      .dtype = {type->code, type->bits, 1},
                      .shape = header->layout.sizes.data(),
                      .strides = header->layout.strides.data(),
                      .byte_offset = static_cast<uint64_t>(description.offset * (type->bits / 8))};
    DlpackTensor made;
    made.tensor = {header, &header->tensor};
    return made;
  }

  static void Allocate(DlpackTensor& owner, size_t bytes, DLDevice device) {
    constexpr size_t kAlignment = 256;  // As DLPack asks.
    const size_t size = std::max<size_t>(bytes, 1);
    void* data = nullptr;
    if (device.device_type == kDLCPU) {
      if (posix_memalign(&data, kAlignment, size) != 0) throw std::bad_alloc();
      owner.memory.reset(static_cast<std::byte*>(data), std::free);
    } else {
#ifdef METAGATE_DLPACK_CUDA
      Check(cudaMalloc(&data, size));
      owner.memory.reset(static_cast<std::byte*>(data), cudaFree);
#else
      throw std::invalid_argument("define METAGATE_DLPACK_CUDA to have tensors made on a GPU");
#endif
    }
    owner.tensor->data = data;
    owner.bytes = bytes;
  }

  static void Copy(void* to, const void* from, size_t bytes, [[maybe_unused]] DLDevice device) {
#ifdef METAGATE_DLPACK_CUDA
    if (device.device_type == kDLCUDA) return Check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
#endif
    std::copy_n(static_cast<const std::byte*>(from), bytes, static_cast<std::byte*>(to));
  }

#ifdef METAGATE_DLPACK_CUDA
  static void Check(cudaError_t error) {
    if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
  }
#endif
};

}  // namespace metagate

#endif  // METAGATE_TESTING_DLPACK_H_
