#ifndef METAGATE_CORE_SATURATING_H_
#define METAGATE_CORE_SATURATING_H_

#include <cstdint>

// Arithmetic on non-negative counts that stops at INT64_MAX instead of overflowing.
namespace metagate {

inline int64_t SaturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

inline int64_t SaturatingMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

}  // namespace metagate

#endif  // METAGATE_CORE_SATURATING_H_
