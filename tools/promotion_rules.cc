// Prints what each shipped promotion rule gives, for test_promotion_rules.py to hold to its source.
// A line has the rule, two operands, their common dtype, and the same under kIntToFloat.

#include <iostream>

#include "metagate/conditions/promotion.h"
#include "metagate/core/notation.h"
#include "metagate/testing/promotion.h"

int main() {
  using namespace metagate;  // NOLINT(google-build-using-namespace)
  std::vector<Value> operands = {true, int64_t{2}, 2.5, std::complex<double>(2, 1)};
  std::vector<Dtype> dtypes(kStandardDtypes.begin(), kStandardDtypes.end());
  for (const char* name : {"uint16", "uint32", "uint64", "float8_e4m3fn", "float8_e5m2"})
    dtypes.push_back(OtherDtype(name));
  for (const Dtype dtype : dtypes)
    operands.insert(operands.end(), {MakeTensor(dtype, {1}), MakeTensor(dtype, {})});
  const auto name = [](std::optional<Dtype> dtype) { return dtype ? Name(*dtype) : "-"; };
  for (const PromotionRule& rule :
       {PyTorchPromotion(), NumPyPromotion(), JaxPromotion(), ArrayApiPromotion()}) {
    for (const Value& a : operands) {
      for (const Value& b : operands) {
        if (IsScalar(a) && IsScalar(b)) continue;
        const std::optional<Dtype> common = rule.common(a, b);
        const bool whole = common && conditions::CategoryByName(*common) < Category::kFloating;
        std::cout << rule.name << '\t' << ToString(a) << '\t' << ToString(b) << '\t' << name(common)
                  << '\t' << name(whole ? rule.to_floating(*common) : common) << '\n';
      }
    }
  }
}
