#include "axpy.h"

#include <algorithm>

#include "vector.h"

namespace blas {

DLManagedTensor* AxpyCpu(double alpha, const DLTensor& x, const DLTensor& y) {
  return Dispatch(x, y, [&](auto xs, auto ys, auto zero) {
    const std::shared_ptr<decltype(zero)[]> out(new decltype(zero)[x.shape[0]]);
    for (int64_t i = 0; i < x.shape[0]; ++i) {
      out[i] = alpha * xs.data[i * xs.stride] + ys.data[i * ys.stride];
    }
    return NewVector(x, 8 * sizeof zero, out);
  });
}

DLManagedTensor* AxpyMeta(double /*alpha*/, const DLTensor& x, const DLTensor& y) {
  CheckOperands(x, y);
  // The planted fault: the kernels give the wider type. Add y.dtype.bits to the list to fix it.
  return NewVector(x, std::max({x.dtype.bits}), nullptr);
}

}  // namespace blas
