#ifndef METAGATE_META_ELEMENTWISE_H_
#define METAGATE_META_ELEMENTWISE_H_

#include <optional>

#include "absl/types/span.h"
#include "metagate/meta/call.h"

namespace metagate::meta {

// The dtype that the kernel of an op with this rule works in.
Dtype ComputeDtype(Promotion promotion, const Call& call);

// Refuses a call that computes in this dtype if its device has no kernel for it.
MaybeRefusal RequireKernel(const OpRow& op, const Call& call, Dtype compute);

// Describes the output of one pass over one or two `inputs`, written to the call's target if it has
// one. On the CPU, inputs are first converted to `converted_to`, if that is given.
MaybeRefusal DescribePass(const Call& call, absl::Span<const Operand> inputs,
                          std::optional<Dtype> converted_to, Dtype result_dtype, Tensor& result);

// What `tensor.to(dtype)` gives: the tensor itself if it has that dtype, else a dense copy.
Tensor Converted(const Tensor& tensor, Dtype dtype);

}  // namespace metagate::meta

#endif  // METAGATE_META_ELEMENTWISE_H_
