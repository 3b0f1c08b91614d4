#include "metagate/native/subject.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/core/version.h"
#include "metagate/kernels/side.h"
#include "metagate/meta/infer.h"

namespace metagate {
namespace {

class NativeMetaSide final : public Side {
 public:
  const SideInfo& info() const override { return info_; }

  absl::Status Run(const Batch& batch, absl::Span<Outcome> outcomes) override {
    const meta::InferOptions options = {.device = batch.target, .messages = batch.messages};
    for (size_t i = 0; i < batch.cases.size(); ++i) {
      meta::Infer(batch.cases[i], options, outcomes[i]);
    }
    return absl::OkStatus();
  }

 private:
  SideInfo info_ = {.name = "native:meta", .predicts = true, .version = std::string(Version())};
};

class NativeSubject final : public Subject {
 public:
  std::string name() const override { return "native"; }
  std::string version() const override { return std::string(Version()); }

  // An op that only one half has is listed too, so that the gate finds the other half missing.
  std::vector<Op> Ufuncs() const override {
    std::vector<Op> ops = meta::Ops();
    for (Op& op : kernels::KernelOps()) {
      const auto same_name = [&](const Op& other) { return other.name == op.name; };
      const auto known = std::ranges::find_if(ops, same_name);
      if (known == ops.end()) {
        ops.push_back(std::move(op));
        continue;
      }
      // So is a form that only one half has.
      known->ufunc->inplace |= op.ufunc->inplace;
      known->ufunc->out |= op.ufunc->out;
      known->ufunc->alpha |= op.ufunc->alpha;
      known->ufunc->rounding_modes |= op.ufunc->rounding_modes;
    }
    for (Op& op : ops) {
      op.keywords.emplace();
      op.shares_worker = true;
    }
    return ops;
  }

  std::vector<SideName> Sides() const override {
    return {{.name = "meta", .predicts = true, .by_default = true},
            {.name = "cpu", .by_default = true},
            {.name = "cuda", .by_default = true, .device = CudaDevice()},
            {.name = "cuda-emulated", .device = CudaDevice()}};
  }

  absl::StatusOr<Side*> OpenSide(absl::string_view name) override {
    const std::lock_guard lock(mutex_);
    std::unique_ptr<Side>& side = sides_[std::string(name)];
    if (side == nullptr) {
      METAGATE_ASSIGN_OR_RETURN(side, MakeSide(name));
    }
    return side.get();
  }

 private:
  absl::StatusOr<std::unique_ptr<Side>> MakeSide(absl::string_view name) const {
    const std::string full_name = absl::StrCat("native:", name);
    if (name == "meta") return std::make_unique<NativeMetaSide>();
    if (name == "cpu") return kernels::MakeKernelSide(full_name, kernels::MakeCpuDevice);
    if (name == "cuda") return kernels::MakeKernelSide(full_name, kernels::OpenCudaDevice);
    if (name == "cuda-emulated")
      return kernels::MakeKernelSide(full_name, kernels::MakeEmulatedCudaDevice);
    std::vector<std::string> known;
    for (const SideName& side : Sides()) known.push_back(side.name);
    return BadInput(UnknownName("native side", name, known));
  }

  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Side>> sides_;
};

}  // namespace

std::unique_ptr<Subject> MakeNativeSubject() { return std::make_unique<NativeSubject>(); }

}  // namespace metagate
