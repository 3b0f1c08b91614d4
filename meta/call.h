#ifndef METAGATE_META_CALL_H_
#define METAGATE_META_CALL_H_

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "metagate/core/case.h"
#include "metagate/core/op.h"
#include "metagate/core/outcome.h"
#include "metagate/meta/layout.h"
#include "metagate/meta/promotion.h"
#include "metagate/meta/scalar.h"

namespace metagate::meta {

// Why a call has no result. It owns no text, so refusing costs no more than accepting.
struct Refusal {
  Outcome::Status status = Outcome::kRejected;
  const char* reason = "";  // `$0` and `$1` stand for the dtypes.
  Dtype first = Dtype::kBool;
  Dtype second = Dtype::kBool;
};

// Empty if all is well.
using MaybeRefusal = std::optional<Refusal>;

inline Refusal Reject(const char* reason, Dtype first = {}, Dtype second = {}) {
  return {Outcome::kRejected, reason, first, second};
}
inline Refusal NoKernel(Dtype dtype) { return {Outcome::kNoKernel, "no kernel for $0", dtype}; }

// A tensor or a Python scalar, owned by someone else.
class Operand {
 public:
  Operand() = default;
  explicit Operand(const Tensor& tensor) : tensor_(&tensor), dtype_(tensor.dtype) {}
  explicit Operand(const Value& scalar) : scalar_(&scalar), dtype_(DtypeOfScalar(scalar)) {}

  // One of these is null.
  const Tensor* tensor() const { return tensor_; }
  const Value* scalar() const { return scalar_; }

  Dtype dtype() const { return dtype_; }
  Layout layout() const { return tensor_ == nullptr ? Layout() : LayoutOf(*tensor_); }
  Priority priority() const {
    if (tensor_ == nullptr) return Priority::kPythonScalar;
    return tensor_->sizes.empty() ? Priority::kZeroDim : Priority::kRanked;
  }

 private:
  const Tensor* tensor_ = nullptr;
  const Value* scalar_ = nullptr;
  Dtype dtype_ = Dtype::kBool;
};

inline Dtype CommonDtype(const Operand& a, const Operand& b) {
  return CommonDtype(a.dtype(), a.priority(), b.dtype(), b.priority());
}

// A case whose arguments suit its op's signature.
struct Call {
  Operand lhs;
  Operand rhs;
  const Tensor* target = nullptr;  // `out=`, or the left operand of an in-place form.
  bool inplace = false;
  const Value* alpha = nullptr;
  bool rounds = false;  // A rounding mode was given.
  Symbol device;        // Of the tensors that carry no mark. Any other is on the CPU.

  // Whether the CPU's rules apply: it is the target device, or it holds all the call's tensors.
  bool OnCpu() const {
    const auto elsewhere = [](const Tensor* t) { return t != nullptr && t->device != CpuDevice(); };
    return device == CpuDevice() ||
           !(elsewhere(lhs.tensor()) || elsewhere(rhs.tensor()) || elsewhere(target));
  }
};

// What an op takes besides two tensors.
enum Takes : uint16_t {
  kInplace = 1 << 0,
  kOut = 1 << 1,
  kScalarRhs = 1 << 2,
  kScalarLhs = 1 << 3,
  kScalarLhsWithOut = 1 << 4,
  kTwoScalars = 1 << 5,
  kAlpha = 1 << 6,
  kRoundingMode = 1 << 7,
  kTolerances = 1 << 8,  // `rtol=`, `atol=` and `equal_nan=`.
};

// Where a 0-dim CPU tensor may stand beside CUDA tensors.
enum HostScalars : uint8_t {
  kNoHostScalar = 0,
  kHostLhs = 1 << 0,
  kHostRhs = 1 << 1,
  kHostWithOut = 1 << 2,  // On either side of a call with `out=`; the other two are for the rest.
  kAnyHostScalar = kHostLhs | kHostRhs | kHostWithOut,
};

// How an op differs on CUDA.
struct CudaRules {
  std::optional<DtypeSet> computes_in;  // If not the CPU's.
  int host_scalars = kAnyHostScalar;
  bool targets_kernel = false;  // The dtype of a target picks the kernel, and not the operands'.
};

struct OpRow;
using Precondition = MaybeRefusal (*)(const Call& call);
using MetaFunction = MaybeRefusal (*)(const OpRow& op, const Call& call, Tensor& result);

// The meta function of an op that is a single pass over its operands.
MaybeRefusal Elementwise(const OpRow& op, const Call& call, Tensor& result);

struct OpRow {
  absl::string_view name;
  Promotion promotion = Promotion::kDefault;
  DtypeSet computes_in;  // The dtypes that have a kernel.
  int takes = kInplace | kOut;
  Precondition check = nullptr;
  MetaFunction infer = Elementwise;
  CudaRules cuda;
};

// The table of ops.cc.
absl::Span<const OpRow> OpRows();

}  // namespace metagate::meta

#endif  // METAGATE_META_CALL_H_
