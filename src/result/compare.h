#ifndef METAGATE_RESULT_COMPARE_H_
#define METAGATE_RESULT_COMPARE_H_

#include "metagate/core/outcome.h"
#include "metagate/result/kind.h"

namespace metagate {

// The kinds that can show only where both sides gave outputs.
inline constexpr KindSet kOutputKinds =
    Bit(Kind::kDtype) | Bit(Kind::kShape) | Bit(Kind::kStrides) | Bit(Kind::kOffset) |
    Bit(Kind::kDevice) | Bit(Kind::kAlias) | Bit(Kind::kCount) | Bit(Kind::kPromotion);

// Every way in which a prediction differs from what really happened. Strides and offsets that
// address no element count only with `exact_strides`.
KindSet Compare(const Outcome& predicted, const Outcome& real, bool exact_strides);
KindSet CompareOutputs(const Output& predicted, const Output& real, bool exact_strides);

}  // namespace metagate

#endif  // METAGATE_RESULT_COMPARE_H_
