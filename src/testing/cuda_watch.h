#ifndef METAGATE_TESTING_CUDA_WATCH_H_
#define METAGATE_TESTING_CUDA_WATCH_H_

#include <string>

#include "absl/status/status.h"
#include "metagate/core/outcome.h"

// What a test program's CUDA runtime can tell of a case, be it a real one or the stand-in.
namespace metagate::binding {

// Whether the program is linked to `metagate::dry`.
bool HasDryRuntime();

// Chooses the GPU that the stand-in plays.
absl::Status StartDryRuntime(const std::string& capability);

// Whether the program is linked to any CUDA runtime.
bool HasCudaRuntime();

// The second adds a launch that was refused, makes a lost device a crash, and on the stand-in
// leaves out a case that it had a doubt about.
void BeginCudaCase();
void EndCudaCase(Outcome& outcome);

}  // namespace metagate::binding

#endif  // METAGATE_TESTING_CUDA_WATCH_H_
