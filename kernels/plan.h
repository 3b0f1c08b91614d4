#ifndef METAGATE_KERNELS_PLAN_H_
#define METAGATE_KERNELS_PLAN_H_

#include <array>

#include "metagate/core/case.h"
#include "metagate/core/outcome.h"
#include "metagate/kernels/kernel_call.h"
#include "metagate/kernels/launch.h"

namespace metagate::kernels {

// How to run one call. It points into the case.
struct Plan {
  Launch launch;  // Complete but for its addresses, and the values of 0-dim host operands.
  std::array<const Tensor*, 2> inputs;  // For launch.lhs and launch.rhs; null for a Python scalar.
  bool swapped;                         // launch.lhs is the call's second argument.
  bool on_host;               // No tensor of the call is on the device, so the CPU computes it.
  bool refuses_zero_divisor;  // Of an integer division. A CUDA kernel cannot raise.
  Tensor out;
  const Tensor* target;  // The argument in whose storage to put `out`, or null for a new one.
};

// Overwrites `plan` with the way to run the call on `device`, "cpu" or "cuda", or objects.
MaybeRefusal MakePlan(const Case& call, Symbol device, Plan& plan);

}  // namespace metagate::kernels

#endif  // METAGATE_KERNELS_PLAN_H_
