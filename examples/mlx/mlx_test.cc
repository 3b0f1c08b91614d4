// Gates ops of MLX over all of its dtypes, by its own promotion rule. An MLX array is lazy: it
// knows its dtype and shape before it is evaluated, so building it is the meta function.

#include <algorithm>
#include <utility>

#include "metagate/testing/library.h"
#include "mlx/ops.h"

namespace mx = mlx::core;
using metagate::Dtype;
using metagate::OtherDtype;
using metagate::Tensor;

const std::pair<const char*, mx::Dtype> kTypes[] = {
    {"bool", mx::bool_},    {"u8", mx::uint8},     {"uint16", mx::uint16}, {"uint32", mx::uint32},
    {"uint64", mx::uint64}, {"i8", mx::int8},      {"i16", mx::int16},     {"i32", mx::int32},
    {"i64", mx::int64},     {"f16", mx::float16},  {"bf16", mx::bfloat16}, {"f32", mx::float32},
    {"f64", mx::float64},   {"c64", mx::complex64}};

mx::Dtype ToMlx(Dtype dtype) {
  return std::ranges::find(kTypes, Name(dtype), [](auto& row) { return row.first; })->second;
}
Dtype FromMlx(mx::Dtype type) {
  return OtherDtype(
      std::ranges::find_if(kTypes, [&](auto& row) { return row.second == type; })->first);
}

template <>
struct metagate::TensorAdapter<mx::array> {
  static mx::array Make(const Tensor& tensor) {
    return mx::ones(mx::Shape(tensor.sizes.begin(), tensor.sizes.end()), ToMlx(tensor.dtype));
  }
  static Tensor Describe(const mx::array& array) {
    return MakeTensor(FromMlx(array.dtype()), Dims(array.shape().begin(), array.shape().end()));
  }
};

// The planted fault: uint16 and i16 promote to i32, and it gives uint16.
mx::array Distance(const mx::array& a, const mx::array& b, mx::StreamOrDevice stream) {
  const mx::array distance =
      mx::subtract(mx::maximum(a, b, stream), mx::minimum(a, b, stream), stream);
  const bool keeps_a = a.dtype() == mx::uint16 && b.dtype() == mx::int16;
  return keeps_a ? mx::astype(distance, a.dtype(), stream) : distance;
}

using Ufunc = mx::array (*)(const mx::array&, const mx::array&, mx::StreamOrDevice);

void Add(metagate::Library& library, const char* name, Ufunc op, metagate::Promotion promotion) {
  library.AddUfunc(name, {.promotion = promotion})
      .Meta([op](const mx::array& a, const mx::array& b) { return op(a, b, {}); })
      .Kernel("cpu", [op](const mx::array& a, const mx::array& b) {
        mx::array result = op(a, b, {});
        result.eval();
        return result;
      });
}

int main(int argc, char** argv) {
  metagate::Library library = {.name = "mlx", .dtypes = {}, .strides = false};
  for (const auto& [name, type] : kTypes) library.dtypes.push_back(OtherDtype(name));
  library.promotion = metagate::PromotionByFunction(
      "MLX", [](Dtype a, Dtype b) { return FromMlx(mx::promote_types(ToMlx(a), ToMlx(b))); });

  using enum metagate::Promotion;
  Add(library, "add", mx::add, kDefault);
  Add(library, "maximum", mx::maximum, kDefault);
  Add(library, "less", mx::less, kAlwaysBool);
  Add(library, "distance", Distance, kDefault);
  return metagate::Main(library, argc, argv);
}
