#ifndef METAGATE_KERNELS_LAUNCH_H_
#define METAGATE_KERNELS_LAUNCH_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "metagate/kernels/types.h"

// What a kernel is given, on any device, and what it does for one element.
namespace metagate::kernels {

// The code that filled an output. Each signs for itself, and only device code can sign kGpuKernel.
enum class Writer : uint32_t { kNobody, kHostLoop, kEmulatedKernel, kGpuKernel };

// What a kernel leaves beside its output.
struct Receipt {
  Writer writer = Writer::kNobody;
  uint32_t divided_by_zero = 0;
  const std::byte* output = nullptr;  // The address at which it put the first element.
};

// What a functor may need beyond its operands.
struct Context {
  Type type = Type::kF32;  // The operands' common type.
  bool equal_nan = false;
  int64_t whole_alpha = 1;
  Complex alpha = {1, 0};
  double rtol = 1e-5;
  double atol = 1e-8;
  Receipt* receipt = nullptr;
};

struct Input {
  const std::byte* data;  // The first element, or null if the only one is `immediate`.
  Type stored;
  Type cast_to;
  alignas(Complex) std::byte immediate[sizeof(Complex)];
};

// In bytes, for each of the three tensors.
struct Offsets {
  int64_t lhs;
  int64_t rhs;
  int64_t out;
};

struct Axis {
  int64_t size;
  Offsets step;
};

// Axes of size 1 are left out, so this many cover 2^28 elements.
inline constexpr int kMaxAxes = 28;

struct Launch {
  int kernel;  // Its KernelIndex.
  Input lhs;
  Input rhs;
  std::byte* out;  // The first element.
  Type result;     // The op's result is rounded to this, and then stored as `stored`.
  Type stored;
  Context context;
  int64_t elements;
  int rank;
  Axis axes[kMaxAxes];  // The fastest first.
};

template <typename Wide>
METAGATE_SHARED_OUTLINED Wide Read(const Input& input, int64_t offset) {
  const Wide value =
      Load<Wide>(input.data == nullptr ? input.immediate : input.data + offset, input.stored);
  return input.stored == input.cast_to ? value : Narrow(value, input.cast_to);
}

template <typename Wide>
METAGATE_SHARED_OUTLINED void Write(const Launch& launch, int64_t offset, Wide value) {
  if (launch.result != launch.stored) value = Narrow(value, launch.result);
  Store(value, launch.out + offset, launch.stored);
}

// Computes one element. Kernels exist per functor and arithmetic type; dtypes are cast on the way.
template <typename Functor, typename Wide>
METAGATE_SHARED void ComputeElement(const Launch& launch, const Offsets& at) {
  const Wide a = Read<Wide>(launch.lhs, at.lhs);
  const Wide b = Read<Wide>(launch.rhs, at.rhs);
  const auto write = [&](auto value) {
    using Result = decltype(value);
    Write<std::conditional_t<std::is_integral_v<Result>, int64_t, Result>>(launch, at.out, value);
  };
  if constexpr (std::is_invocable_v<Functor, Wide, Wide>) {
    write(Functor()(a, b));
  } else {
    write(Functor()(a, b, launch.context));
  }
}

}  // namespace metagate::kernels

#endif  // METAGATE_KERNELS_LAUNCH_H_
