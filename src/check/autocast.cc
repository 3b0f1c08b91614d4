#include "metagate/check/check.h"
#include "metagate/core/status.h"

// Compares the two sides under bf16 and f16 autocast.
namespace metagate {
namespace {

absl::Status ChooseAutocast(CheckRun& check) {
  for (const auto& [dtype, other] :
       {std::pair(Dtype::kBF16, Dtype::kF16), {Dtype::kF16, Dtype::kBF16}}) {
    // It leaves f64 alone, and a model under one half-precision dtype has none of the other.
    std::vector<Case> cases = CasesWith(check.valid, [&](const Tensor& tensor) {
      return tensor.dtype == Dtype::kF32 || tensor.dtype == dtype;
    });
    std::erase_if(cases, [&](const Case& call) {
      return HasTensor(call, [&](const Tensor& tensor) { return tensor.dtype == other; });
    });
    METAGATE_RETURN_IF_ERROR(
        check.RunDiverse(cases, kDtypes | kOtherArguments, dtype == Dtype::kBF16 ? 10 : 3, dtype));
  }
  return absl::OkStatus();
}

}  // namespace

CheckSpec AutocastCheck() { return {.for_callees = false, .choose = ChooseAutocast}; }

}  // namespace metagate
