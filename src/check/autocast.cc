#include "metagate/check/check.h"
#include "metagate/core/status.h"

// Compares the two sides under bf16 and f16 autocast.
namespace metagate {
namespace {

// A model under one half-precision dtype has none of the other.
bool Suits(const Case& call, Dtype dtype) {
  const Dtype other = dtype == Dtype::kBF16 ? Dtype::kF16 : Dtype::kBF16;
  return !HasTensor(call, [&](const Tensor& tensor) { return tensor.dtype == other; });
}

std::vector<Case> UnderAutocast(const Case& call) {
  std::vector<Case> forms;
  for (const Dtype dtype : {Dtype::kBF16, Dtype::kF16}) {
    if (Suits(call, dtype)) forms.push_back(With(call, Check::kAutocast, dtype));
  }
  return forms;
}

absl::Status ChooseAutocast(CheckRun& check) {
  for (const Dtype dtype : {Dtype::kBF16, Dtype::kF16}) {
    // It leaves f64 alone.
    std::vector<Case> cases = CasesWith(check.valid, [&](const Tensor& tensor) {
      return tensor.dtype == Dtype::kF32 || tensor.dtype == dtype;
    });
    std::erase_if(cases, [&](const Case& call) { return !Suits(call, dtype); });
    METAGATE_RETURN_IF_ERROR(
        check.RunDiverse(cases, kDtypes | kOtherArguments, dtype == Dtype::kBF16 ? 10 : 3, dtype));
  }
  return absl::OkStatus();
}

}  // namespace

CheckSpec AutocastCheck() {
  return {.for_callees = false,
          .part_of_dtype = Bit(Kind::kStrides),  // What it has cast is a new tensor.
          .choose = ChooseAutocast,
          .forms = UnderAutocast};
}

}  // namespace metagate
