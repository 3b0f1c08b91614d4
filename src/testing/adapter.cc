#include "metagate/testing/adapter.h"

#include <array>
#include <complex>
#include <cstdint>

#include "absl/strings/str_cat.h"

namespace metagate {
namespace {

template <typename T>
std::string BytesOf(const std::array<T, 3>& samples = {1, 2, 3}) {
  return {reinterpret_cast<const char*>(samples.data()), sizeof samples};
}

std::string ThreeSamples(Dtype dtype) {
  constexpr uint16_t kOne = 0x3c00;  // In f16.
  constexpr uint16_t kTwo = 0x4000;
  constexpr uint16_t kThree = 0x4200;
  // clang-format off
  switch (dtype) {
    case Dtype::kBool: return BytesOf<bool>({true, true, false});
    case Dtype::kU8:
    case Dtype::kI8:   return BytesOf<int8_t>();
    case Dtype::kI16:  return BytesOf<int16_t>();
    case Dtype::kI32:  return BytesOf<int32_t>();
    case Dtype::kI64:  return BytesOf<int64_t>();
    case Dtype::kF16:  return BytesOf<uint16_t>({kOne, kTwo, kThree});
    case Dtype::kBF16: return BytesOf<uint16_t>({0x3f80, 0x4000, 0x4040});
    case Dtype::kF32:  return BytesOf<float>();
    case Dtype::kF64:  return BytesOf<double>();
    case Dtype::kC32:  return BytesOf<std::array<uint16_t, 2>>({{{kOne}, {kTwo}, {kThree}}});
    case Dtype::kC64:  return BytesOf<std::complex<float>>();
    case Dtype::kC128: return BytesOf<std::complex<double>>();
  }
  // clang-format on
  throw std::invalid_argument(absl::StrCat("there are no sample values of ", Name(dtype)));
}

}  // namespace

std::string SampleBytes(const Tensor& description) {
  const std::string samples = ThreeSamples(description.dtype);
  const size_t size = StorageElements(description) * ElementSize(description.dtype);
  std::string bytes;
  bytes.reserve(size + samples.size());
  while (bytes.size() < size) bytes += samples;
  bytes.resize(size);
  return bytes;
}

}  // namespace metagate
