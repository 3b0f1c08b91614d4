// Random cases. The draws do not depend on the op, so ops with one fault fail on the same cases.

#include <random>

#include "metagate/samples/arrangement.h"
#include "metagate/samples/suites/parts.h"

namespace metagate {
namespace {

class RandomCalls {
 public:
  RandomCalls(UfuncCalls& calls, uint64_t seed) : calls_(calls), engine_(seed) {}

  void EmitOne() {
    const Dims shape = DrawShape();
    const Dtype dtype = DrawDtype();
    const size_t form = Below(8);
    const Value whole = DrawTensor(dtype, shape, /*written=*/form == 0);
    const Value other = DrawOperand(OneIn(2) ? dtype : DrawDtype(), shape);
    const Value part = DrawOperand(dtype, shape);
    const Dtype out_dtype = OneIn(2) ? dtype : DrawDtype();
    const Value out = DrawTensor(out_dtype, OneIn(4) ? DrawShape() : shape, /*written=*/true);
    const bool with_alpha = OneIn(5) && calls_.ufunc().alpha;
    const Value& scalar = scalars_[Below(scalars_.size())];
    const Value* alpha = with_alpha ? &scalar : nullptr;
    if (form == 0 && calls_.ufunc().inplace) {
      calls_.Inplace(whole, other, alpha);
    } else if (form == 1 && calls_.ufunc().out) {
      calls_.Out(whole, other, out, alpha);
    } else if (form < 4) {
      calls_.Plain(whole, other, alpha);
    } else if (form < 7 || Trivial(part) || Trivial(other)) {
      calls_.Plain(other, whole, alpha);
    } else {
      calls_.Plain(part, other, alpha);
    }
  }

 private:
  // The standard fixes the engine's numbers but not its distributions, so none is used.
  size_t Below(size_t bound) { return engine_() % bound; }
  bool OneIn(size_t bound) { return Below(bound) == 0; }

  // Such operands are the fixed parts' to pair up.
  static bool Trivial(const Value& operand) {
    return IsScalar(operand) || operand.As<Tensor>()->rank() < 2;
  }

  Dtype DrawDtype() {
    const size_t draw = Below(2 * kStandardDtypes.size());
    if (draw < kStandardDtypes.size()) return kStandardDtypes[draw];
    return draw % 3 == 0 ? calls_.narrow() : calls_.wide();
  }

  Dims DrawShape() {
    Dims shape(1 + Below(5));
    for (int64_t& size : shape) size = OneIn(40) ? 0 : static_cast<int64_t>(1 + Below(4));
    if (shape.size() < 3) shape[0] += 5;
    return shape;
  }

  Value DrawTensor(Dtype dtype, const Dims& sizes, bool written = false) {
    Arrangement arrangement{.order = RowMajorOrder(sizes.size())};
    const bool permuted = !OneIn(3);
    for (size_t d = 0; d < sizes.size(); ++d) {
      if (permuted) std::swap(arrangement.order[d], arrangement.order[Below(d + 1)]);
      if (OneIn(10) && !written) arrangement.expanded |= uint64_t{1} << d;
      if (OneIn(10)) arrangement.gapped |= uint64_t{1} << d;
    }
    if (OneIn(6)) arrangement.offset = static_cast<int64_t>(1 + Below(7));
    return Arrange(dtype, sizes, arrangement);
  }

  // Mostly one that broadcasts to `shape`.
  Value DrawOperand(Dtype dtype, const Dims& shape) {
    if (OneIn(12)) return scalars_[Below(scalars_.size())];
    Dims sizes(shape.begin() + (OneIn(3) ? Below(shape.size() + 1) : 0), shape.end());
    for (int64_t& size : sizes) {
      if (OneIn(5)) size = 1;
      if (OneIn(60)) ++size;
    }
    return DrawTensor(dtype, sizes);
  }

  UfuncCalls& calls_;
  std::mt19937_64 engine_;
  const std::vector<Value> scalars_ = PythonScalars();
};

}  // namespace

void EmitRandom(UfuncCalls& calls, uint64_t seed, int64_t count) {
  RandomCalls random(calls, seed);
  for (int64_t i = 0; i < count; ++i) random.EmitOne();
}

}  // namespace metagate
