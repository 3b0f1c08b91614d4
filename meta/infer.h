#ifndef METAGATE_META_INFER_H_
#define METAGATE_META_INFER_H_

#include <vector>

#include "metagate/core/case.h"
#include "metagate/core/op.h"
#include "metagate/core/outcome.h"
#include "metagate/core/symbol.h"

// The meta functions of the native ops: results from descriptions alone.
namespace metagate::meta {

// Every op that has a meta function.
std::vector<Op> Ops();

struct InferOptions {
  Symbol device = CpuDevice();  // The device to predict for.
  // Whether a refusal says why. If not, a call of rank 6 or less allocates nothing.
  bool messages = true;
};

// Overwrites `outcome` with the prediction for this case. Thread-safe.
void Infer(const Case& call, const InferOptions& options, Outcome& outcome);

}  // namespace metagate::meta

#endif  // METAGATE_META_INFER_H_
