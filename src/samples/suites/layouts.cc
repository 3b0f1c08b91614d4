// The parts that vary shapes and strides.

#include <algorithm>

#include "metagate/samples/arrangement.h"
#include "metagate/samples/suites/parts.h"
#include "range/v3/view/cartesian_product.hpp"

namespace metagate {
namespace {

using ::ranges::views::cartesian_product;

struct Shaped {
  Dims sizes;
  Arrangement arrangement;

  Value Of(Dtype dtype) const { return Arrange(dtype, sizes, arrangement); }
};

using DtypePairs = std::vector<std::pair<Dtype, Dtype>>;

// One operand for each trait; all broadcast to [3,4].
std::vector<Shaped> Matrices() {
  return {
      {{3, 4}},
      {{3, 4}, {.order = {1, 0}}},
      {{3, 4}, {.gapped = 0b10}},
      {{3, 4}, {.order = {1, 0}, .gapped = 0b10}},
      {{3, 4}, {.expanded = 0b01}},
      {{3, 4}, {.expanded = 0b10, .gapped = 0b01}},
      {{3, 1}},
      {{3, 4}, {.expanded = 0b11}},
      {{3, 4}, {.offset = 3}},
      {{1, 4}, {.order = {1, 0}}},
      {{4}},
      {{}},
  };
}

// So many of the first matrices differ in how they order their dimensions.
constexpr size_t kOrderingMatrices = 7;

// All broadcast to [2,3,4,2].
std::vector<Shaped> Images() {
  const Dims channels_last = {0, 2, 3, 1};
  return {
      {{2, 3, 4, 2}},
      {{2, 3, 4, 2}, {.order = channels_last}},
      {{2, 1, 4, 2}, {.order = channels_last}},
      {{2, 3, 1, 1}, {.order = channels_last}},
      {{2, 3, 4, 2}, {.order = channels_last, .gapped = 0b0100}},
      {{3, 1, 1}},
  };
}

void EmitPairs(UfuncCalls& calls, absl::Span<const Shaped> operands, const DtypePairs& dtypes) {
  for (const auto [pair, lhs, rhs] : cartesian_product(dtypes, operands, operands)) {
    if (lhs.sizes.empty() && rhs.sizes.empty()) continue;  // Two 0-dim operands are mixed-dtype's.
    calls.Plain(lhs.Of(pair.first), rhs.Of(pair.second));
  }
}

void EmitBothWays(UfuncCalls& calls, const Value& a, const Value& b) {
  calls.Plain(a, b);
  calls.Plain(b, a);
}

// Traits stacked on one operand: every permutation with one size-1 and one expanded dimension,
// against a vector on either side. The vector orders no two dimensions, so ties decide the result's
// strides.
void EmitStacked(UfuncCalls& calls, int rank, Dtype dtype, Dtype vector_dtype) {
  const Dims full = {2, 3, 2, 3};
  const Dims dims = RowMajorOrder(rank);
  Dims order = dims;
  do {
    for (const auto [unit, expanded] : cartesian_product(dims, dims)) {
      if (expanded == unit) continue;
      Dims sizes(full.end() - rank, full.end());
      sizes[unit] = 1;
      // Expanding a view leaves its other strides as they were.
      Tensor tensor = Arrange(dtype, sizes, {.order = order});
      tensor.strides[expanded] = 0;
      EmitBothWays(calls, tensor, MakeTensor(vector_dtype, {full.back()}));
    }
  } while (std::ranges::next_permutation(order).found);
}

void EmitRanks(UfuncCalls& calls) {
  const std::vector<Shaped> operands = {
      {{4}, {.gapped = 1, .offset = 1}},
      {{4}, {.expanded = 1}},
      {{2, 3, 4}, {.order = {2, 0, 1}}},
      {{2, 1, 4}, {.order = {2, 1, 0}}},
      {{2, 3, 2, 3, 4}, {.order = {0, 2, 3, 4, 1}}},
      {{2, 1, 2, 3, 4}, {.order = {4, 3, 2, 1, 0}}},
  };
  for (const Shaped& shaped : operands) {
    const Value operand = shaped.Of(calls.wide());
    calls.Plain(operand, operand);
    EmitBothWays(calls, operand, MakeTensor(calls.wide(), shaped.sizes));
    EmitBothWays(calls, operand, MakeTensor(calls.narrow(), {3, 1}));
    EmitBothWays(calls, operand, Arrange(calls.wide(), {}, {.offset = 2}));
  }
}

// Empty operands, broadcasts both ways, and shapes that do not broadcast.
void EmitShapes(UfuncCalls& calls) {
  const std::vector<std::pair<Dims, Dims>> shapes = {
      {{0}, {0}},       {{0}, {1}},          {{0}, {}},        {{0, 3}, {3}},   {{2, 0}, {2, 1}},
      {{1}, {1, 1}},    {{2, 1, 4}, {3, 1}}, {{1, 1, 1}, {7}}, {{0}, {2}},      {{3}, {4}},
      {{2, 3}, {3, 2}}, {{2, 3, 4}, {2, 4}}, {{2, 4}, {4, 4}}, {{17, 19}, {19}}};
  for (const auto& [a_sizes, b_sizes] : shapes) {
    const Value a = MakeTensor(calls.wide(), a_sizes);
    const Value b = MakeTensor(calls.wide(), b_sizes);
    EmitBothWays(calls, a, b);
    calls.Inplace(a, b);
    calls.Inplace(b, a);
  }
}

// One that can hold the op's result on wide operands.
Dtype TargetDtype(const UfuncCalls& calls) {
  if (calls.ufunc().promotion == Promotion::kToComplex) return Dtype::kC64;
  return calls.ufunc().promotion == Promotion::kToDouble ? Dtype::kF64 : calls.wide();
}

// A target keeps its layout if it has the result's shape. Else `out` is resized and in-place
// refused.
void EmitTargets(UfuncCalls& calls, Dtype rhs_dtype) {
  const std::vector<Shaped> matrices = Matrices();
  const Dtype dtype = calls.wide();
  const Dtype result = TargetDtype(calls);
  for (const Shaped& inputs : {matrices[0], matrices[1]}) {
    for (const Shaped& target : matrices) {
      if (target.arrangement.expanded != 0) continue;
      calls.Inplace(target.Of(result), inputs.Of(rhs_dtype));
      calls.Out(inputs.Of(dtype), inputs.Of(rhs_dtype), target.Of(result));
    }
    calls.Out(inputs.Of(dtype), inputs.Of(rhs_dtype), MakeTensor(result, {0}));
    calls.Out(inputs.Of(dtype), MakeTensor(rhs_dtype, {4}), MakeTensor(result, {2, 3, 4}));
  }
}

// The dtypes that the other layout cases leave out.
std::vector<Dtype> RarerDtypes(const UfuncCalls& calls) {
  std::vector<Dtype> dtypes(kStandardDtypes.begin(), kStandardDtypes.end());
  std::erase(dtypes, calls.wide());
  std::erase(dtypes, calls.narrow());
  return dtypes;
}

}  // namespace

void EmitLayouts(UfuncCalls& calls) {
  const Dtype wide = calls.wide();
  const Dtype narrow = calls.narrow();
  const std::vector<Shaped> matrices = Matrices();
  EmitPairs(calls, matrices, {{wide, wide}});
  // On the CPU an operand of another dtype is first copied, which changes its strides.
  EmitPairs(calls, {matrices.data(), kOrderingMatrices}, {{narrow, wide}, {wide, narrow}});
  EmitPairs(calls, Images(), {{wide, wide}});
  for (const Shaped& matrix : matrices) {
    if (!matrix.sizes.empty()) EmitBothWays(calls, matrix.Of(wide), int64_t{2});
  }
  for (const Dtype dtype : RarerDtypes(calls)) {
    const Value transposed = matrices[1].Of(dtype);
    calls.Plain(transposed, transposed);
    calls.Plain(matrices[4].Of(dtype), transposed);
    EmitBothWays(calls, transposed, MakeTensor(dtype, {2, 1, 1}));
  }
  EmitStacked(calls, /*rank=*/4, wide, wide);
  EmitRanks(calls);
  EmitShapes(calls);
  EmitTargets(calls, wide);
}

void EmitOtherLayouts(UfuncCalls& calls) {
  const Dtype wide = calls.wide();
  const Dtype narrow = calls.narrow();
  EmitPairs(calls, Matrices(), {{narrow, narrow}, {Dtype::kI32, wide}, {wide, Dtype::kI32}});
  EmitPairs(calls, Images(), {{narrow, wide}, {wide, narrow}});
  EmitStacked(calls, /*rank=*/3, wide, wide);
  EmitStacked(calls, /*rank=*/4, narrow, wide);
  EmitTargets(calls, narrow);
}

void EmitOverlappingTargets(UfuncCalls& calls) {
  std::vector<Shaped> targets = Matrices();
  // A stride of 0 is harmless on a dimension of size 1, and must not be refused there.
  targets.push_back({{3, 1}, {.expanded = 0b10}});
  for (const Shaped& target : targets) {
    if (target.arrangement.expanded == 0) continue;
    const Value operand = MakeTensor(calls.wide(), target.sizes);
    for (const Value& rhs : {operand, Value(int64_t{2})}) {
      calls.Inplace(target.Of(TargetDtype(calls)), rhs);
      calls.Out(operand, rhs, target.Of(TargetDtype(calls)));
    }
  }
}

}  // namespace metagate
