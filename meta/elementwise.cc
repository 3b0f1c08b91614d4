#include "metagate/meta/elementwise.h"

#include <array>
#include <cstddef>
#include <optional>

namespace metagate::meta {
namespace {

// One 0-dim CPU input may join a pass on another device.
MaybeRefusal CheckDevices(const Call& call, absl::Span<const Operand> inputs) {
  if (call.OnCpu()) return std::nullopt;
  const auto on_device = [](const Tensor* tensor) {
    return tensor != nullptr && tensor->device != CpuDevice();
  };
  int cpu_inputs = 0;
  bool needs_cpu = call.target != nullptr && !on_device(call.target);
  for (const Operand& input : inputs) {
    if (on_device(input.tensor())) continue;
    ++cpu_inputs;
    needs_cpu |= input.priority() == Priority::kRanked;
  }
  if (cpu_inputs < static_cast<int>(inputs.size()) && !needs_cpu) return std::nullopt;
  return Reject("the tensors are on different devices; only one 0-dim input may stay on the CPU");
}

MaybeRefusal CheckTarget(const Call& call, absl::Span<const Operand> inputs, DimsView shape,
                         Dtype result_dtype) {
  const Tensor& target = *call.target;
  if (!CanStore(result_dtype, target.dtype)) {
    return Reject("a result of $0 cannot be stored in $1", result_dtype, target.dtype);
  }
  if (call.inplace && DimsView(target.sizes) != shape) {
    return Reject("the in-place operand does not have the broadcast shape");
  }
  if (RepeatsElements(LayoutOf(target))) {
    return Reject("the target is expanded, so some elements would be written twice");
  }
  for (const Operand& input : inputs) {
    if (input.tensor() != nullptr && OverlapPartly(*input.tensor(), target)) {
      return Reject("the target partly overlaps an input");
    }
  }
  return std::nullopt;
}

Dims StridesOfPass(DimsView shape, absl::Span<const Operand> inputs,
                   std::optional<Dtype> converted_to) {
  if (shape.size() <= 1) return Dims(shape.size(), 1);
  std::array<Layout, 2> layouts;
  std::array<Dims, 2> copies;
  for (size_t i = 0; i < inputs.size(); ++i) {
    layouts[i] = inputs[i].layout();
    if (converted_to && inputs[i].dtype() != *converted_to) {
      copies[i] = StridesOfCopy(layouts[i]);
      layouts[i].strides = copies[i];
    }
  }
  return StridesOfResult(shape, {layouts.data(), inputs.size()});
}

}  // namespace

Dtype ComputeDtype(Promotion promotion, const Call& call) {
  const Dtype common = CommonDtype(call.lhs, call.rhs);
  if (promotion == Promotion::kIntToFloat && IsBoolOrInteger(common)) return Dtype::kF32;
  if (promotion == Promotion::kToDouble) return IsComplex(common) ? Dtype::kC128 : Dtype::kF64;
  return common;
}

MaybeRefusal RequireKernel(const OpRow& op, const Call& call, Dtype compute) {
  DtypeSet kernels = op.computes_in;
  if (!call.OnCpu()) {
    kernels = op.cuda.computes_in.value_or(kernels);
    if (op.cuda.targets_kernel && call.target != nullptr) compute = call.target->dtype;
  }
  if (kernels.Contains(compute)) return std::nullopt;
  return NoKernel(compute);
}

MaybeRefusal DescribePass(const Call& call, absl::Span<const Operand> inputs,
                          std::optional<Dtype> converted_to, Dtype result_dtype, Tensor& result) {
  result.sizes.clear();
  for (const Operand& input : inputs) {
    if (!BroadcastInto(input.layout().sizes, result.sizes)) {
      return Reject("the shapes do not broadcast");
    }
  }
  if (MaybeRefusal refusal = CheckDevices(call, inputs)) return refusal;
  const bool on_cpu = call.OnCpu();
  result.device = on_cpu && call.device != CpuDevice() ? CpuDevice() : Symbol();
  result.dtype = result_dtype;
  result.offset = 0;

  if (call.target != nullptr) {
    if (MaybeRefusal refusal = CheckTarget(call, inputs, result.sizes, result_dtype))
      return refusal;
    result.dtype = call.target->dtype;
    result.offset = call.target->offset;
    if (call.target->sizes == result.sizes) {
      result.strides = call.target->strides;
      return std::nullopt;
    }
  }
  result.strides = StridesOfPass(result.sizes, inputs, on_cpu ? converted_to : std::nullopt);
  return std::nullopt;
}

MaybeRefusal Elementwise(const OpRow& op, const Call& call, Tensor& result) {
  const Dtype compute = ComputeDtype(op.promotion, call);
  Dtype result_dtype = op.promotion == Promotion::kAlwaysBool ? Dtype::kBool : compute;
  if (op.promotion == Promotion::kToComplex && IsFloating(compute)) {
    result_dtype = ComplexOf(compute);
  }
  if (MaybeRefusal refusal =
          DescribePass(call, {call.lhs, call.rhs}, compute, result_dtype, result)) {
    return refusal;
  }
  return RequireKernel(op, call, compute);
}

Tensor Converted(const Tensor& tensor, Dtype dtype) {
  if (tensor.dtype == dtype) return tensor;
  return {.dtype = dtype,
          .sizes = tensor.sizes,
          .strides = StridesOfCopy(LayoutOf(tensor)),
          .device = tensor.device};
}

}  // namespace metagate::meta
