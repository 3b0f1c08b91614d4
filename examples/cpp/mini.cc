#include "mini.h"

#include <algorithm>
#include <cstddef>
#include <stdexcept>
#include <utility>

namespace mini {
namespace {

// The size of the nth dimension from the right, where missing ones have size 1.
int64_t SizeFromRight(const Spec& spec, size_t n) {
  return n < spec.shape.size() ? spec.shape[spec.shape.size() - 1 - n] : 1;
}

// The element that broadcasts to position `index` of a row-major `result`.
double Broadcast(const Array& x, const Spec& result, int64_t index) {
  int64_t at = 0;
  for (size_t n = 0; n < x.spec.shape.size(); ++n) {
    const int64_t size = SizeFromRight(result, n);
    if (SizeFromRight(x.spec, n) > 1) at += index % size * x.spec.strides.rbegin()[n];
    index /= size;
  }
  return x.data[at];
}

}  // namespace

Array Average(const Array& a, const Array& b) {
  Array out = {{std::max({a.spec.type, b.spec.type, Type::kFloat}), {}, {}}, {}};
  int64_t count = 1;
  for (size_t n = 0; n < std::max(a.spec.shape.size(), b.spec.shape.size()); ++n) {
    const int64_t in_a = SizeFromRight(a.spec, n);
    const int64_t in_b = SizeFromRight(b.spec, n);
    if (in_a != in_b && in_a != 1 && in_b != 1) throw std::invalid_argument("shapes differ");
    out.spec.shape.insert(out.spec.shape.begin(), in_a == 1 ? in_b : in_a);
    out.spec.strides.insert(out.spec.strides.begin(), count);
    count *= out.spec.shape.front();
  }
  for (int64_t i = 0; i < count; ++i) {
    out.data.push_back((Broadcast(a, out.spec, i) + Broadcast(b, out.spec, i)) / 2);
  }
  return out;
}

Spec AverageMeta(const Spec& a, const Spec& b) {
  Spec out = a.shape.size() >= b.shape.size() ? a : b;
  const Spec& shorter = a.shape.size() >= b.shape.size() ? b : a;
  int64_t stride = 1;
  for (size_t n = 0; n < out.shape.size(); ++n) {
    int64_t& size = out.shape.rbegin()[n];
    const int64_t other = SizeFromRight(shorter, n);
    if (size == 1) size = other;
    if (other != 1 && other != size) throw std::invalid_argument("shapes differ");
    out.strides.rbegin()[n] = std::exchange(stride, stride * size);
  }
  // The planted fault: the mean of two integers is a float. Add Type::kFloat to the list to fix it.
  out.type = std::max({a.type, b.type});
  return out;
}

Array SwapAxes(const Array& x, int first, int second) {
  Array out = x;
  std::swap(out.spec.shape.at(first), out.spec.shape.at(second));
  std::swap(out.spec.strides[first], out.spec.strides[second]);
  return out;
}

Spec SwapAxesMeta(Spec x, int first, int second) {
  const int rank = static_cast<int>(x.shape.size());
  if (std::min(first, second) < 0 || std::max(first, second) >= rank) {
    throw std::out_of_range("no such axis");
  }
  for (std::vector<int64_t>* dims : {&x.shape, &x.strides}) {
    std::iter_swap(dims->begin() + first, dims->begin() + second);
  }
  return x;
}

}  // namespace mini
