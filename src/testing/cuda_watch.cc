#include "metagate/testing/cuda_watch.h"

#include <utility>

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
namespace {

class CudaSide final : public Side {
 public:
  explicit CudaSide(std::unique_ptr<Side> inner) : inner_(std::move(inner)) {}

  const SideInfo& info() const override { return inner_->info(); }

  absl::Status Run(const Batch& batch, absl::Span<Outcome> outcomes) override {
    Batch one = batch;
    for (size_t i = 0; i < outcomes.size(); ++i) {
      one.cases = batch.cases.subspan(i, 1);
      cudaGetLastError();  // An earlier one is not this case's.
      if (HasDryRuntime()) metagate_dry_begin_case(WorkerReplies(), kDiedOfADoubt);
      METAGATE_RETURN_IF_ERROR(inner_->Run(one, outcomes.subspan(i, 1)));
      AddWhatTheDeviceSays(outcomes[i]);
    }
    return absl::OkStatus();
  }

 private:
  static void AddWhatTheDeviceSays(Outcome& outcome) {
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

  const std::unique_ptr<Side> inner_;
};

}  // namespace

bool HasDryRuntime() { return metagate_dry_start != nullptr; }
bool HasCudaRuntime() { return cudaDeviceSynchronize != nullptr; }

absl::Status StartDryRuntime(const std::string& capability) {
  constexpr int kCuda13 = 13000;
  if (metagate_dry_start(capability.c_str(), kCuda13)) return absl::OkStatus();
  return absl::InvalidArgumentError("a dry run has no GPU of capability " + Excerpt(capability));
}

std::unique_ptr<Side> WatchCuda(std::unique_ptr<Side> inner) {
  return std::make_unique<CudaSide>(std::move(inner));
}

}  // namespace metagate::binding
