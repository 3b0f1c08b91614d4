#ifndef METAGATE_TESTING_SETUP_H_
#define METAGATE_TESTING_SETUP_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "metagate/gate/runner.h"
#include "metagate/samples/suites.h"
#include "metagate/testing/library.h"

// Puts a library into the engine's terms.
namespace metagate::binding {

inline constexpr char kExamplesSuite[] = "examples";

// Bad input at FILE:LINE.
absl::Status ErrorAt(absl::string_view location, absl::string_view cause);

// An expectation, and the suite that it is limited to, if any.
struct ScopedEntry {
  Expectation entry;
  std::string suite;
};

// The op, with the forms that its functions serve, or with their schemas.
Op EngineOp(const LibraryOp& op);

// Letter case counts only where the name has a capital.
Letters LettersOf(const LibraryOp& op);

// The suites that have cases for the op.
std::vector<std::string> SuitesOf(const LibraryOp& op);

std::vector<std::string> RealSideNames(const Library& library);
bool IsOfCuda(const RealSide& side);
// Its name; but `cuda` is `cuda-dry` in a program that is linked to the stand-in runtime.
std::string NameHere(const RealSide& side);
std::string FullSideName(const Library& library, absl::string_view side);

absl::StatusOr<std::vector<Case>> ParseExamples(const LibraryOp& op);

// The entries of every decoration, of a library in whose registrations there is no mistake.
absl::StatusOr<std::vector<ScopedEntry>> CollectDecorations(const Library& library);

// The entries of the file, less those of other subjects.
absl::StatusOr<std::vector<Expectation>> LoadOwnEntries(const Library& library,
                                                        const std::string& path);

// The entries of the file and of every decoration. It is an error if one of them, or a kernel,
// names something that the library lacks, since no test would ever judge it.
absl::StatusOr<std::vector<ScopedEntry>> CollectEntries(const Library& library);

// The functions, with their parameters named and marked as the op says.
std::vector<Function> Named(const LibraryOp& op, std::vector<Function> functions);

// Its kernels and then its meta functions, named.
std::vector<Function> AllFunctions(const LibraryOp& op);

// One for each name that the examples call it by, such as `my::pad` and `my::pad.out`: that of the
// first function that takes all those examples, if one does.
std::vector<Schema> DeriveSchemas(const LibraryOp& op);

// Refuses names that do not fit the functions.
absl::Status CheckParameterNames(const LibraryOp& op);

// Gives the run's ops those of the suites that each has. The library must outlive the run.
absl::Status AddCases(const Library& library, const std::vector<std::string>& suites,
                      const SuiteOptions& options, int budget, RunOptions& run);

// All the cases of these suites, of which none is `examples`.
absl::StatusOr<std::vector<Case>> FixedCases(const Library& library, const LibraryOp& op,
                                             const std::vector<std::string>& suites,
                                             const SuiteOptions& options);

}  // namespace metagate::binding

#endif  // METAGATE_TESTING_SETUP_H_
