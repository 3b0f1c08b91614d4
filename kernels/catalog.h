#ifndef METAGATE_KERNELS_CATALOG_H_
#define METAGATE_KERNELS_CATALOG_H_

#include "metagate/core/case.h"
#include "metagate/kernels/kernel_call.h"
#include "metagate/kernels/ops.h"

namespace metagate::kernels {

// A row of the table in ops.h.
struct Row {
  OpSpec spec;
  TypeSet cpu_types;
  TypeSet cuda_types;
  int index;
};

// Finds the call's row, and puts its arguments into `work`, if the op can be called that way.
MaybeRefusal BindArguments(const Case& call, const Row*& row, KernelCall& work);

}  // namespace metagate::kernels

#endif  // METAGATE_KERNELS_CATALOG_H_
