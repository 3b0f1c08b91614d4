#ifndef METAGATE_TESTING_FUNCTION_SIDE_H_
#define METAGATE_TESTING_FUNCTION_SIDE_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "metagate/core/side.h"
#include "metagate/testing/function.h"

namespace metagate::binding {

bool Takes(const Function& function, const Case& call);

// Whether a library that has these dtypes, and strides or not, can be given the case.
bool IsWithin(const Case& call, absl::Span<const Dtype> dtypes, bool strides);

// By the name of their op. Their parameters have names.
using Functions = std::map<std::string, std::vector<Function>>;

// A side that answers each case with the first of its op's functions that takes its arguments. For
// an op with no function at all it answers `missing`.
// Of the library it knows the `dtypes`, and whether it has `strides`.
std::unique_ptr<Side> MakeFunctionSide(SideInfo info, Functions functions,
                                       absl::Span<const Dtype> dtypes = kStandardDtypes,
                                       bool strides = true);

}  // namespace metagate::binding

#endif  // METAGATE_TESTING_FUNCTION_SIDE_H_
