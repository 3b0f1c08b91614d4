#include "metagate/result/compare.h"

#include <algorithm>
#include <cmath>

#include "metagate/result/promise.h"

namespace metagate {
namespace {

bool SameExtent(int64_t a, int64_t b) { return a == b || a == kUnknown || b == kUnknown; }

KindSet CompareTensors(const Tensor& predicted, const Tensor& real, bool exact_strides) {
  KindSet kinds = 0;
  if (predicted.dtype != real.dtype && predicted.dtype != UnknownDtype() &&
      real.dtype != UnknownDtype())
    kinds |= Bit(Kind::kDtype);
  if (predicted.sequence != real.sequence && predicted.dtype != UnknownDtype() &&
      real.dtype != UnknownDtype())
    return Bit(Kind::kDtype);
  if (predicted.conjugate != real.conjugate || predicted.negative != real.negative)
    kinds |= Bit(Kind::kDtype);
  if (predicted.device != real.device) kinds |= Bit(Kind::kDevice);
  if (predicted.hidden_rank || real.hidden_rank) return kinds;
  // No one size is right where the elements of a sequence differ.
  const auto same_size = [&](int64_t said, int64_t size) {
    return real.sequence && size == kUnknown ? said == kUnknown : SameExtent(said, size);
  };
  if (!std::equal(predicted.sizes.begin(), predicted.sizes.end(), real.sizes.begin(),
                  real.sizes.end(), same_size)) {
    return kinds | Bit(Kind::kShape);
  }
  if (!exact_strides && Elements(real) == 0) return kinds;
  for (int d = 0; d < real.rank(); ++d) {
    if ((exact_strides || real.sizes[d] != 1) &&
        !SameExtent(predicted.strides[d], real.strides[d])) {
      kinds |= Bit(Kind::kStrides);
    }
  }
  if (!SameExtent(predicted.offset, real.offset)) kinds |= Bit(Kind::kOffset);
  return kinds;
}

// Outputs that are not both tensors. A compiler takes a predicted number or flag for a constant,
// as it does a size.
KindSet CompareOtherValues(const Value& predicted, const Value& real) {
  if (!IsScalar(predicted) || !IsScalar(real)) {
    const auto unknown = [](const Value& value) {
      return value.As<Word>() && value.As<Word>()->name.view() == "?";
    };
    const bool data_dependent =
        (unknown(predicted) && IsScalar(real)) || (unknown(real) && IsScalar(predicted));
    if (data_dependent || predicted == real) return 0;
    return Bit(predicted.index() == real.index() ? Kind::kDtype : Kind::kCount);
  }
  if (predicted.index() != real.index()) return Bit(Kind::kDtype);
  constexpr double kRounding = 1e-6;  // A kernel may compute in single precision.
  const double* number = real.As<double>();
  const bool close = number != nullptr &&
                     std::abs(*predicted.As<double>() - *number) <= kRounding * std::abs(*number);
  return close || predicted == real ? 0 : Bit(Kind::kShape);
}

KindSet CompareEach(const Outcome& predicted, const Outcome& real, bool exact_strides) {
  KindSet kinds = 0;
  for (size_t i = 0; i < real.outputs.size(); ++i) {
    kinds |= CompareOutputs(predicted.outputs[i], real.outputs[i], exact_strides);
  }
  return kinds;
}

}  // namespace

KindSet CompareOutputs(const Output& predicted, const Output& real, bool exact_strides) {
  const auto* predicted_tensor = predicted.value.As<Tensor>();
  const auto* real_tensor = real.value.As<Tensor>();
  if (predicted_tensor == nullptr || real_tensor == nullptr)
    return CompareOtherValues(predicted.value, real.value);
  const KindSet kinds = CompareTensors(*predicted_tensor, *real_tensor, exact_strides);
  if (predicted.alias == real.alias) return kinds;
  return (kinds & ~Bit(Kind::kOffset)) |
         Bit(Kind::kAlias);  // Offsets into two storages say nothing.
}

KindSet Compare(const Outcome& predicted, const Outcome& real, bool exact_strides) {
  if (predicted.ok() && real.ok()) {
    if (predicted.outputs.size() != real.outputs.size()) return Bit(Kind::kCount);
    const auto* lists = real.Find<remark::Lists>();
    if (const auto* said = predicted.Find<remark::Lists>();
        said && lists && said->lengths != lists->lengths)
      return Bit(Kind::kCount);
    if (!MakesPromises(predicted)) return CompareEach(predicted, real, exact_strides);
    const Solution solution = Solve(predicted, real);
    return CompareEach(solution.predicted, real, exact_strides) |
           (solution.broken.empty() ? 0 : Bit(Kind::kShape));
  }
  // No kernel gives a negative size, so this is wrong however the kernel fails.
  if (HasNegativeSize(predicted) && real.answered())
    return Bit(Kind::kAccepts) | (real.died() ? Bit(Kind::kCrash) : 0);
  // A meta side may report a dtype that it refuses as having no implementation. An op that truly
  // has none still shows on the cases that the kernel accepts.
  if (predicted.status == Outcome::kMissing && real.refused()) return 0;
  if (predicted.status == Outcome::kMissing || real.status == Outcome::kMissing)
    return Bit(Kind::kMissing);
  if (predicted.died() || real.died()) return Bit(Kind::kCrash);
  if (predicted.refused() && real.ok()) return Bit(Kind::kRejects);
  if (predicted.ok() && real.refused())
    return Bit(real.status == Outcome::kNoKernel ? Kind::kNoKernel : Kind::kAccepts);
  return 0;
}

}  // namespace metagate
