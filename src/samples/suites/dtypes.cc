// The parts that vary dtypes and scalars. Their tensors are 0-dim or have the sizes [5].

#include "metagate/samples/suites/parts.h"
#include "range/v3/view/cartesian_product.hpp"

namespace metagate {
namespace {

using ::ranges::views::cartesian_product;

Value Ranked(Dtype dtype) { return MakeTensor(dtype, {5}); }
Value ZeroDim(Dtype dtype) { return MakeTensor(dtype, {}); }

std::vector<Value> RankedAndZeroDim(absl::Span<const Dtype> dtypes) {
  std::vector<Value> tensors;
  for (const auto make : {Ranked, ZeroDim}) {
    for (const Dtype dtype : dtypes) tensors.push_back(make(dtype));
  }
  return tensors;
}

// Ranked tensors, 0-dim tensors and Python scalars: the three priorities of promotion.
std::vector<Value> EveryPriority() {
  std::vector<Value> operands = RankedAndZeroDim(kStandardDtypes);
  for (const Value& scalar : PythonScalars()) operands.push_back(scalar);
  return operands;
}

// The quick run has each pair of operand dtypes with one target, which turns with the pair, and
// each target with operands of one dtype.
void EmitOutTriples(UfuncCalls& calls, bool quick) {
  for (const auto [lhs, rhs, out] :
       cartesian_product(kStandardDtypes, kStandardDtypes, kStandardDtypes)) {
    const size_t turn = static_cast<size_t>(lhs) + static_cast<size_t>(rhs);
    if ((lhs == rhs || out == kStandardDtypes[turn % kStandardDtypes.size()]) == quick)
      calls.Out(Ranked(lhs), Ranked(rhs), Ranked(out));
  }
}

}  // namespace

void EmitMixedDtypes(UfuncCalls& calls) {
  const std::vector<Value> operands = EveryPriority();
  for (const auto [lhs, rhs] : cartesian_product(operands, operands)) calls.Plain(lhs, rhs);
}

void EmitOtherDtypes(UfuncCalls& calls) {
  std::vector<Value> operands = EveryPriority();
  for (const Value& own : RankedAndZeroDim(calls.other_dtypes())) {
    operands.push_back(own);
    for (const Value& other : operands) {
      calls.Plain(own, other);
      calls.Inplace(own, other);
      if (other == own) continue;
      calls.Plain(other, own);
      calls.Inplace(other, own);
    }
  }
}

void EmitInplaceDtypes(UfuncCalls& calls) {
  const std::vector<Value> operands = EveryPriority();
  for (const auto [target, rhs] : cartesian_product(operands, operands)) calls.Inplace(target, rhs);
}

void EmitOutDtypes(UfuncCalls& calls) {
  EmitOutTriples(calls, /*quick=*/true);
  for (const Dtype dtype : kStandardDtypes) {
    for (const Value& scalar : PythonScalars()) calls.Out(Ranked(dtype), scalar, Ranked(dtype));
    calls.Out(int64_t{2}, Ranked(dtype), Ranked(dtype));
    calls.Out(Ranked(dtype), ZeroDim(Dtype::kF64), Ranked(dtype));
    calls.Out(Ranked(dtype), Ranked(dtype), MakeTensor(dtype, {0}));
  }
}

void EmitOtherOutDtypes(UfuncCalls& calls) { EmitOutTriples(calls, /*quick=*/false); }

void EmitAlphas(UfuncCalls& calls) {
  const std::vector<Value> alphas = PythonScalars();
  for (const auto [alpha, dtype] : cartesian_product(alphas, kStandardDtypes)) {
    for (const Value& rhs : {Ranked(dtype), Ranked(Dtype::kI32), ZeroDim(Dtype::kF64),
                             Value(int64_t{2}), Value(2.5)}) {
      calls.Plain(Ranked(dtype), rhs, &alpha);
    }
    calls.Inplace(Ranked(dtype), Ranked(dtype), &alpha);
    calls.Out(Ranked(dtype), Ranked(dtype), Ranked(Dtype::kC128), &alpha);
  }
}

void EmitScalarValues(UfuncCalls& calls) {
  const std::vector<Value> scalars = {int64_t{1}, int64_t{3}, 1.0, 0.5, -1.5};
  for (const auto [dtype, scalar] : cartesian_product(kStandardDtypes, scalars)) {
    calls.Plain(Ranked(dtype), scalar);
    calls.Plain(scalar, Ranked(dtype));
    calls.Inplace(Ranked(dtype), scalar);
  }
}

void EmitMixedDevices(UfuncCalls& calls) {
  for (const Dtype dtype : kStandardDtypes) {
    Tensor on_cpu = MakeTensor(dtype, {});
    on_cpu.device = CpuDevice();
    for (const Value& on_device : {Ranked(dtype), Ranked(calls.narrow()), ZeroDim(calls.wide())}) {
      calls.Plain(on_device, on_cpu);
      calls.Plain(on_cpu, on_device);
    }
    calls.Inplace(Ranked(dtype), on_cpu);
    calls.Out(Ranked(dtype), on_cpu, Ranked(dtype));
  }
}

}  // namespace metagate
