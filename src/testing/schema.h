#ifndef METAGATE_TESTING_SCHEMA_H_
#define METAGATE_TESTING_SCHEMA_H_

#include <vector>

#include "absl/status/status.h"
#include "metagate/testing/library.h"

// An op's schemas, from the signatures of its functions and the names that it was given.
namespace metagate::binding {

// The functions, with their parameters named and marked as the op says.
std::vector<Function> Named(const LibraryOp& op, std::vector<Function> functions);

// Its kernels and then its meta functions, named.
std::vector<Function> AllFunctions(const LibraryOp& op);

// One for each name that the examples call it by, such as `my::pad` and `my::pad.out`: that of the
// first function that takes all those examples, if one does.
std::vector<Schema> DeriveSchemas(const LibraryOp& op);

// Refuses names that do not fit the functions.
absl::Status CheckParameterNames(const LibraryOp& op);

}  // namespace metagate::binding

#endif  // METAGATE_TESTING_SCHEMA_H_
