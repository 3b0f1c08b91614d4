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

// The last has only powers of two, and holds 1, 2 and 4.
constexpr std::pair<absl::string_view, std::array<uint8_t, 3>> kFloat8Samples[] = {
    {"float8_e3m4", {0x30, 0x40, 0x48}},     {"float8_e4m3", {0x38, 0x40, 0x44}},
    {"float8_e4m3fn", {0x38, 0x40, 0x44}},   {"float8_e4m3b11fnuz", {0x58, 0x60, 0x64}},
    {"float8_e4m3fnuz", {0x40, 0x48, 0x4c}}, {"float8_e5m2", {0x3c, 0x40, 0x42}},
    {"float8_e5m2fnuz", {0x40, 0x44, 0x46}}, {"float8_e8m0fnu", {127, 128, 129}}};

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
  if (Name(dtype) == "uint16") return BytesOf<uint16_t>();
  if (Name(dtype) == "uint32") return BytesOf<uint32_t>();
  if (Name(dtype) == "uint64") return BytesOf<uint64_t>();
  for (const auto& [name, samples] : kFloat8Samples) {
    if (Name(dtype) == name) return BytesOf<uint8_t>(samples);
  }
  throw std::invalid_argument(absl::StrCat("there are no sample values of ", Name(dtype)));
}

}  // namespace

int ItemSize(Dtype dtype) { return static_cast<int>(ThreeSamples(dtype).size() / 3); }

std::string SampleBytes(const Tensor& description) {
  const std::string samples = ThreeSamples(description.dtype);
  const size_t size = StorageElements(description) * ItemSize(description.dtype);
  std::string bytes;
  bytes.reserve(size + samples.size());
  while (bytes.size() < size) bytes += samples;
  bytes.resize(size);
  return bytes;
}

}  // namespace metagate
