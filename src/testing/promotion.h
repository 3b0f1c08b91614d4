#ifndef METAGATE_TESTING_PROMOTION_H_
#define METAGATE_TESTING_PROMOTION_H_

#include <functional>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "metagate/conditions/promotion.h"
#include "metagate/core/op.h"

// The rules that a library may declare as its `promotion`.
namespace metagate {

inline PromotionRule PyTorchPromotion() { return {"PyTorch", conditions::StandardCommonDtype}; }
// Of NumPy 2. Integers become f64 under kIntToFloat, as in `true_divide`.
PromotionRule NumPyPromotion();
// With `jax_enable_x64`.
PromotionRule JaxPromotion();
// Of the array API standard, 2024.12. It is silent on operands of different kinds.
PromotionRule ArrayApiPromotion();

// A rule that goes by two tensors' dtypes alone, and is silent on Python scalars.
PromotionRule PromotionByFunction(std::string name,
                                  std::function<std::optional<Dtype>(Dtype, Dtype)> promote);

// The same from a table, such as `PROGRAM table OP` prints. Its first line names the columns, each
// other line begins with its row's dtype, and `-` is silent. Throws std::invalid_argument.
PromotionRule PromotionByTable(std::string name, absl::string_view table);

}  // namespace metagate

#endif  // METAGATE_TESTING_PROMOTION_H_
