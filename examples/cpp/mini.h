#ifndef MINI_H_
#define MINI_H_

#include <cstdint>
#include <vector>

// A small array library that knows nothing of metagate. Its functions throw on bad arguments.
namespace mini {

enum class Type : uint8_t { kInt, kFloat, kDouble };

// What a compiler knows of an array.
struct Spec {
  Type type;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
};

struct Array {
  Spec spec;
  std::vector<double> data;  // Every type is stored as double, to keep the example short.
};

// The mean of two arrays, which broadcast.
Array Average(const Array& a, const Array& b);
Spec AverageMeta(const Spec& a, const Spec& b);

// A copy with two dimensions exchanged, and their strides with them.
Array SwapAxes(const Array& x, int first, int second);
Spec SwapAxesMeta(Spec x, int first, int second);

}  // namespace mini

#endif  // MINI_H_
