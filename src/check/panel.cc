#include "metagate/check/panel.h"

#include <algorithm>

#include "metagate/check/compare.h"
#include "metagate/check/promotion_oracle.h"
#include "metagate/core/profiler.h"
#include "metagate/core/status.h"

namespace metagate {

Panel::Panel(absl::Span<Side* const> meta, absl::Span<Side* const> real, bool exact_strides)
    : exact_strides_(exact_strides) {
  const auto lane_of = [this](Side* side, Symbol target) {
    if (!side->info().device.empty()) target = side->info().device;
    for (size_t i = 0; i < lanes_.size(); ++i) {
      if (lanes_[i].side == side && lanes_[i].target == target) return static_cast<int>(i);
    }
    lanes_.push_back({.side = side, .target = target});
    return static_cast<int>(lanes_.size()) - 1;
  };
  for (Side* real_side : real) {
    const int real_lane = lane_of(real_side, CpuDevice());
    for (Side* meta_side : meta)
      pairs_.push_back({.meta = lane_of(meta_side, lanes_[real_lane].target), .real = real_lane});
  }
}

absl::Status Panel::Judge(const Op& op, const Batch& batch, absl::Span<const CaseSet> skipped) {
  for (size_t p = 0; p < pairs_.size(); ++p) {
    Pair& pair = pairs_[p];
    const bool on_cpu =
        lanes_[pair.real].target == CpuDevice() || lanes_[pair.meta].target == CpuDevice();
    pair.judged.resize(batch.cases.size());
    for (size_t i = 0; i < batch.cases.size(); ++i) {
      pair.judged[i] = !(on_cpu && IsMixedDevice(batch.cases[i])) && !skipped[p].Contains(i);
    }
  }
  for (size_t lane = 0; lane < lanes_.size(); ++lane)
    METAGATE_RETURN_IF_ERROR(RunLane(static_cast<int>(lane), batch));
  for (Pair& pair : pairs_) {
    ComparePair(op, batch.cases, pair);
    METAGATE_RETURN_IF_ERROR(FindDeviceDependent(batch, pair));
  }
  return absl::OkStatus();
}

absl::Status Panel::RunLane(int lane_index, Batch batch) {
  Lane& lane = lanes_[lane_index];
  const size_t count = batch.cases.size();
  std::vector<size_t> wanted;
  wanted.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    const auto wants = [&](const Pair& pair) {
      return (pair.meta == lane_index || pair.real == lane_index) && pair.judged[i];
    };
    if (std::any_of(pairs_.begin(), pairs_.end(), wants)) wanted.push_back(i);
  }
  lane.outcomes.resize(count);
  batch.target = lane.target;
  const int64_t start = Profiler::NowNs();
  if (wanted.size() < count) {
    for (Outcome& outcome : lane.outcomes) outcome.SetStatus(Outcome::kNotApplicable);
  }
  METAGATE_RETURN_IF_ERROR(RunSome(*lane.side, batch, wanted, absl::MakeSpan(lane.outcomes)));
  const int64_t end = Profiler::NowNs();
  lane.seconds = static_cast<double>(end - start) * 1e-9;
  if (batch.profiler != nullptr) {
    batch.profiler->Add({.name = lane.side->info().name,
                         .category = "side",
                         .job = batch.job,
                         .start_ns = start,
                         .end_ns = end});
  }
  return absl::OkStatus();
}

void Panel::ComparePair(const Op& op, absl::Span<const Case> cases, Pair& pair) const {
  pair.kinds.assign(cases.size(), 0);
  for (size_t i = 0; i < cases.size(); ++i) {
    if (!pair.judged[i]) continue;
    const Outcome& predicted = lanes_[pair.meta].outcomes[i];
    const Outcome& real = lanes_[pair.real].outcomes[i];
    KindSet& kinds = pair.kinds[i];
    kinds = Compare(predicted, real, exact_strides_);
    // Where the dtypes differ, that is the finding; the oracle is for sides that are wrong
    // together.
    const bool agree =
        predicted.ok() && real.ok() && (kinds & (Bit(Kind::kDtype) | Bit(Kind::kCount))) == 0;
    if (agree && op.ufunc && BreaksPromotion(*op.ufunc, cases[i], real))
      kinds |= Bit(Kind::kPromotion);
  }
}

absl::Status Panel::FindDeviceDependent(Batch batch, Pair& pair) {
  constexpr KindSet kNeverExcused = Bit(Kind::kDevice) | Bit(Kind::kNoKernel) |
                                    Bit(Kind::kPromotion) | Bit(Kind::kCrash) | Bit(Kind::kMissing);
  const Lane& meta = lanes_[pair.meta];
  const Lane& real = lanes_[pair.real];
  Side* twin = meta.side->DeviceAwareTwin();
  if (twin == nullptr) return absl::OkStatus();
  std::vector<size_t> suspects;
  for (size_t i = 0; i < pair.kinds.size(); ++i) {
    if (pair.kinds[i] != 0 && (pair.kinds[i] & kNeverExcused) == 0) suspects.push_back(i);
  }
  // The twin must equal the kernel on this device, and the prediction on the other.
  const Symbol other = real.target == CudaDevice() ? CpuDevice() : CudaDevice();
  std::vector<Outcome> outcomes(suspects.empty() ? 0 : batch.cases.size());
  for (const Lane* lane : {&real, &meta}) {
    batch.target = lane == &real ? real.target : other;
    METAGATE_RETURN_IF_ERROR(RunSome(*twin, batch, suspects, absl::MakeSpan(outcomes)));
    std::erase_if(suspects, [&](size_t i) {
      return !outcomes[i].answered() ||
             Compare(outcomes[i], lane->outcomes[i], exact_strides_) != 0;
    });
  }
  for (const size_t i : suspects) pair.kinds[i] = Bit(Kind::kDeviceDependent);
  return absl::OkStatus();
}

}  // namespace metagate
