#ifndef METAGATE_TESTING_SETUP_H_
#define METAGATE_TESTING_SETUP_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/testing/library.h"

// Puts a library into the engine's terms.
namespace metagate::binding {

inline constexpr char kExamplesSuite[] = "examples";

// An expectation, and the suite that it is limited to, if any.
struct ScopedEntry {
  Expectation entry;
  std::string suite;
};

// The op, with the forms that its functions serve.
Op EngineOp(const LibraryOp& op);

// The suites that have cases for the op.
std::vector<std::string> SuitesOf(const LibraryOp& op);

// What the test of a suite runs. `overlap` is a handful of layouts, and joins that test.
std::vector<std::string> SampledSuites(const std::string& suite);

std::string FullSideName(const Library& library, absl::string_view side);

absl::StatusOr<std::vector<Case>> ParseExamples(const LibraryOp& op);

// The entries of the file and of every decoration. It is an error if one of them, or a kernel,
// names something that the library lacks, since no test would ever judge it.
absl::StatusOr<std::vector<ScopedEntry>> CollectEntries(const Library& library);

}  // namespace metagate::binding

#endif  // METAGATE_TESTING_SETUP_H_
