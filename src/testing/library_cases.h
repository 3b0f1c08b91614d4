#ifndef METAGATE_TESTING_LIBRARY_CASES_H_
#define METAGATE_TESTING_LIBRARY_CASES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/gate/runner.h"
#include "metagate/samples/suites.h"
#include "metagate/testing/library.h"

// The cases of a library's ops, which have only the dtypes and the layouts that it has.
namespace metagate::binding {

// Gives the run's ops those of the suites that each has. The library must outlive the run.
absl::Status AddCases(const Library& library, const std::vector<std::string>& suites,
                      const SuiteOptions& options, int budget, RunOptions& run);

// All the cases of these suites, of which none is `examples`.
absl::StatusOr<std::vector<Case>> FixedCases(const Library& library, const LibraryOp& op,
                                             const std::vector<std::string>& suites,
                                             const SuiteOptions& options);

}  // namespace metagate::binding

#endif  // METAGATE_TESTING_LIBRARY_CASES_H_
