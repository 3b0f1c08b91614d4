#include "metagate/sides/native/meta_side.h"

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "metagate/core/version.h"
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

}  // namespace

std::unique_ptr<Side> MakeNativeMetaSide() { return std::make_unique<NativeMetaSide>(); }

std::vector<Op> NativeMetaOps() { return meta::Ops(); }

}  // namespace metagate
