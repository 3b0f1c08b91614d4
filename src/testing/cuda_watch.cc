#include "metagate/testing/cuda_watch.h"

#include "absl/strings/str_cat.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/testing/isolation.h"

// Each is null unless the program links it. Those of the stand-in are as in src/dry/control.h.
extern "C" {
[[gnu::weak]] int cudaDeviceSynchronize();
[[gnu::weak]] int cudaGetLastError();
[[gnu::weak]] const char* cudaGetErrorString(int error);
[[gnu::weak]] bool metagate_dry_start(const char* capability, int cuda_version);
[[gnu::weak]] void metagate_dry_begin_case(int descriptor, const char* line);
[[gnu::weak]] const char* metagate_dry_end_case();
[[gnu::weak]] const char* metagate_dry_refused_launch();
}

namespace metagate::binding {
bool HasDryRuntime() { return metagate_dry_start != nullptr; }
bool HasCudaRuntime() { return cudaDeviceSynchronize != nullptr; }

absl::Status StartDryRuntime(const std::string& capability) {
  constexpr int kCuda13 = 13000;
  if (metagate_dry_start(capability.c_str(), kCuda13)) return absl::OkStatus();
  return BadInput("a dry run has no GPU of capability " + Excerpt(capability));
}

void BeginCudaCase() {
  cudaGetLastError();  // An earlier one is not this case's.
  if (HasDryRuntime()) metagate_dry_begin_case(WorkerReplies(), kDiedOfADoubt);
}

void EndCudaCase(Outcome& outcome) {
  // The first error may be a launch's, which asking clears. A lost context's stays.
  const int pending = cudaGetLastError();
  const int lost = cudaDeviceSynchronize();
  if (lost != 0) {
    outcome.SetStatus(Outcome::kCrashed,
                      absl::StrCat("the device was lost (", cudaGetErrorString(lost), ")"));
  } else if (pending != 0 && outcome.ok()) {
    const absl::string_view why = HasDryRuntime() ? metagate_dry_refused_launch() : "";
    outcome.remarks.emplace_back(
        remark::Launch{std::string(why.empty() ? cudaGetErrorString(pending) : why)});
  }
  if (const char* doubt = HasDryRuntime() ? metagate_dry_end_case() : nullptr)
    outcome.SetStatus(Outcome::kNotApplicable, doubt);
}

}  // namespace metagate::binding
