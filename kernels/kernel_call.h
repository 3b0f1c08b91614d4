#ifndef METAGATE_KERNELS_KERNEL_CALL_H_
#define METAGATE_KERNELS_KERNEL_CALL_H_

#include <cstdint>
#include <optional>

#include "metagate/core/case.h"
#include "metagate/core/outcome.h"
#include "metagate/kernels/launch.h"
#include "metagate/kernels/layout.h"
#include "metagate/kernels/promotion.h"

// A call on its way to a kernel, and the rules by which some ops depart from the usual way.
namespace metagate::kernels {

using TypeSet = uint32_t;

constexpr TypeSet Only(Type type) { return TypeSet{1} << static_cast<int>(type); }

// Why a call cannot run. The reason is a literal, so that refusing costs nothing.
struct Refusal {
  const char* reason;
  Outcome::Status status = Outcome::kRejected;
};
using MaybeRefusal = std::optional<Refusal>;

inline constexpr Refusal kNoKernel = {"no kernel for this dtype", Outcome::kNoKernel};
inline constexpr Refusal kHostOperand = {"its CUDA kernel takes no CPU tensor there"};

struct Operand {
  const Value* value = nullptr;
  const Tensor* tensor = nullptr;  // Null for a Python scalar.
  Type type = Type::kF32;
  bool on_host = false;  // It is a CPU tensor, in a call of a CUDA kernel.
  Weight weight = Weight::kPythonScalar;
  bool votes = true;  // Whether it has a say in the result's strides.
  // Set where PyTorch works on a temporary of the same shape. Kernels cast as they load instead,
  // but the temporary's strides show in the result.
  bool replaced = false;
  Dims replaced_strides;

  Layout layout() const {
    if (tensor == nullptr) return {};
    return {tensor->sizes, replaced ? replaced_strides : tensor->strides};
  }

  // Puts a copy of type `to` in a tensor's place, unless it has that type.
  void ConvertTo(Type to);
};

struct KernelCall {
  enum class Strides : uint8_t { kByVote, kRowMajor, kLikeLhs };

  Operand lhs;
  Operand rhs;
  const Tensor* target = nullptr;  // The in-place operand, or out=.
  Type target_type = Type::kF32;
  const Value* alpha = nullptr;
  Context context;  // With the common type.
  Type result = Type::kF32;
  bool on_cpu = false;  // The CPU computes it.
  TypeSet kernels = 0;  // The common types that have a kernel.
  Strides strides = Strides::kByVote;
  bool converts_operands = false;  // Operands of another type are copied first, as on the CPU.
  bool exact_rhs = false;          // The kernel reads rhs without rounding it to the common type.
  bool checks_target = true;       // It must not be expanded or overlap, and must hold the result.
};

// A rule refuses a call, or changes how it runs.
using Rule = MaybeRefusal (*)(KernelCall&);

MaybeRefusal AddRule(KernelCall& work);
MaybeRefusal SubtractRule(KernelCall& work);
MaybeRefusal ReversedSubtractRule(KernelCall& work);
MaybeRefusal PowerRule(KernelCall& work);
MaybeRefusal FloatPowerRule(KernelCall& work);
MaybeRefusal LdexpRule(KernelCall& work);
// Refuses complex operands before looking at a target.
MaybeRefusal ExtremumRule(KernelCall& work);
MaybeRefusal LogicalRule(KernelCall& work);
MaybeRefusal ClampRule(KernelCall& work);
MaybeRefusal IsCloseRule(KernelCall& work);

// The operands have one dtype, and a target has exactly the result's.
MaybeRefusal SameDtypeRule(KernelCall& work);

// The value of a Python scalar.
Complex AsComplex(const Value& scalar);

}  // namespace metagate::kernels

#endif  // METAGATE_KERNELS_KERNEL_CALL_H_
