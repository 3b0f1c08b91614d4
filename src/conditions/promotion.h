#ifndef METAGATE_CONDITIONS_PROMOTION_H_
#define METAGATE_CONDITIONS_PROMOTION_H_

#include <optional>

#include "metagate/core/op.h"

// The checker's own type promotion, which neither meta/ nor kernels/ can see.
namespace metagate::conditions {

using Operands = absl::Span<const Value* const>;  // Tensors and Python scalars.

// CategoryOf, but it also tells by the name that uint16 is an integer and float8_e5m2 floating.
Category CategoryByName(Dtype dtype);

// Python scalars count as bool, i64, f32 and c64.
Dtype DtypeOfOperand(const Value& value);
Dtype ComplexWithParts(Dtype part);

// With `by_priority`, a 0-dim tensor counts only if it is of a higher category than the ranked
// ones, and a Python scalar likewise below both.
std::optional<Dtype> CommonDtype(Operands operands, bool by_priority = true);

// The same by a library's own rule, from the left, unless that is null.
std::optional<Dtype> CommonDtype(const PromotionRule* rule, Operands operands);

// Of two operands by the standard rule, which is silent on dtypes outside the standard 13.
std::optional<Dtype> StandardCommonDtype(const Value& a, const Value& b);

}  // namespace metagate::conditions

#endif  // METAGATE_CONDITIONS_PROMOTION_H_
