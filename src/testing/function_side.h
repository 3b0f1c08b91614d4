#ifndef METAGATE_TESTING_FUNCTION_SIDE_H_
#define METAGATE_TESTING_FUNCTION_SIDE_H_

#include <memory>

#include "absl/types/span.h"
#include "metagate/core/side.h"
#include "metagate/testing/function.h"

namespace metagate::binding {

bool Takes(const Function& function, const Case& call);

// A side that answers each case with the first of an op's functions that takes its arguments. With
// no function at all it answers `missing`. The functions must outlive it.
std::unique_ptr<Side> MakeFunctionSide(SideInfo info, absl::Span<const Function> functions);

}  // namespace metagate::binding

#endif  // METAGATE_TESTING_FUNCTION_SIDE_H_
