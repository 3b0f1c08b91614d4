#ifndef METAGATE_META_PROMOTION_H_
#define METAGATE_META_PROMOTION_H_

#include <cstdint>
#include <initializer_list>

#include "metagate/core/dtype.h"

// Two dtypes meet at their least upper bound in the lattice drawn in promotion.cc.
//
// Ranked tensors outrank 0-dim tensors, which outrank Python scalars (bool, i64, f32 or c64). The
// weaker operand counts only if its category is higher. A weak complex operand keeps the strong
// one's precision, so with bf16 it gives bcomplex32, for which only `eq` and `ne` have a kernel.
//
// A target may be narrower than the result, but not of a lower category. `heaviside`, `complex`,
// `polar`, `float_power`, and the clamps with a scalar need exactly the result's dtype.
namespace metagate::meta {

// The complex dtype with bf16 parts. Promotion can produce it, but it is never an operand.
Dtype BComplex32();

constexpr bool IsComplex(Dtype dtype) { return CategoryOf(dtype) >= Category::kComplex; }
constexpr bool IsFloating(Dtype dtype) { return CategoryOf(dtype) == Category::kFloating; }
constexpr bool IsBoolOrInteger(Dtype dtype) { return CategoryOf(dtype) <= Category::kInteger; }

// A set of the standard dtypes and bcomplex32.
class DtypeSet {
 public:
  constexpr DtypeSet() = default;
  constexpr DtypeSet(std::initializer_list<Dtype> dtypes) {
    for (Dtype dtype : dtypes) bits_ |= Bit(dtype);
  }
  static constexpr DtypeSet Everything() { return DtypeSet(~uint32_t{0}); }

  constexpr bool Contains(Dtype dtype) const { return (bits_ & Bit(dtype)) != 0; }
  constexpr DtypeSet operator|(DtypeSet other) const { return DtypeSet(bits_ | other.bits_); }

 private:
  constexpr explicit DtypeSet(uint32_t bits) : bits_(bits) {}
  static constexpr uint32_t Bit(Dtype dtype) {
    return uint32_t{1} << (IsStandard(dtype) ? static_cast<int>(dtype) : kStandardDtypes.size());
  }

  uint32_t bits_ = 0;
};

// An operand yields to one of higher priority unless it is of a higher category.
enum class Priority : uint8_t { kPythonScalar, kZeroDim, kRanked };

// The least upper bound of two standard dtypes.
Dtype Join(Dtype a, Dtype b);

// The dtype that two operands are brought to.
Dtype CommonDtype(Dtype a, Priority a_priority, Dtype b, Priority b_priority);

// The complex dtype whose parts have this floating dtype.
Dtype ComplexOf(Dtype floating);

// Whether a result may be stored in a target: it may lose precision, but not its category.
bool CanStore(Dtype result, Dtype target);

}  // namespace metagate::meta

#endif  // METAGATE_META_PROMOTION_H_
