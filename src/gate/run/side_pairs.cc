#include "metagate/gate/run/side_pairs.h"

#include <algorithm>

#include "metagate/core/profiler.h"
#include "metagate/core/status.h"
#include "metagate/gate/run/promotion_oracle.h"
#include "metagate/result/compare.h"

namespace metagate {

SidePairs::SidePairs(absl::Span<Side* const> meta, absl::Span<Side* const> real, bool exact_strides)
    : exact_strides_(exact_strides) {
  const auto index_of = [this](Side* side, Symbol target) {
    if (!side->info().device.empty()) target = side->info().device;
    for (size_t i = 0; i < answers_.size(); ++i) {
      if (answers_[i].side == side && answers_[i].target == target) return static_cast<int>(i);
    }
    answers_.push_back({.side = side, .target = target});
    return static_cast<int>(answers_.size()) - 1;
  };
  for (Side* real_side : real) {
    const int real_index = index_of(real_side, CpuDevice());
    for (Side* meta_side : meta)
      pairs_.push_back({.meta = index_of(real_side->Beside(meta_side), answers_[real_index].target),
                        .real = real_index});
  }
}

absl::Status SidePairs::Judge(const Op& op, const Batch& batch, absl::Span<const CaseSet> skipped) {
  for (size_t p = 0; p < pairs_.size(); ++p) {
    Pair& pair = pairs_[p];
    const bool on_cpu =
        answers_[pair.real].target == CpuDevice() || answers_[pair.meta].target == CpuDevice();
    pair.judged.resize(batch.cases.size());
    const CheckSet possible = ChecksOfPair(p, /*with_recordings=*/true);
    for (size_t i = 0; i < batch.cases.size(); ++i) {
      const CheckSet checks = ChecksOf(batch.cases[i]);
      pair.judged[i] = !(on_cpu && IsMixedDevice(batch.cases[i]) &&
                         !RunsUnder(batch.cases[i], &CheckSpec::marks_devices)) &&
                       !skipped[p].Contains(i) && (checks & ~possible) == 0;
    }
  }
  for (size_t s = 0; s < answers_.size(); ++s)
    METAGATE_RETURN_IF_ERROR(Ask(static_cast<int>(s), batch));
  for (Pair& pair : pairs_) {
    ComparePair(op, batch.cases, pair);
    METAGATE_RETURN_IF_ERROR(FindDeviceDependent(op, batch, pair));
    AddFaults(op, batch, pair);
  }
  return absl::OkStatus();
}

CheckSet SidePairs::ChecksOfPair(size_t pair, bool with_recordings) const {
  const auto of = [&](const Side& side) {
    return with_recordings && side.info().recorded ? kAllChecks : side.info().checks;
  };
  CheckSet checks = ((of(MetaOf(pair)) | ChecksWith(&CheckSpec::kernel_alone)) & of(RealOf(pair))) |
                    ChecksWith(&CheckSpec::any_sides);
  if (!RealOf(pair).info().observes.values) checks &= ~ChecksWith(&CheckSpec::needs_values);
  return checks;
}

void SidePairs::AddFaults(const Op& op, const Batch& batch, Pair& pair) const {
  const Answers& meta = answers_[pair.meta];
  const Answers& real = answers_[pair.real];
  const SideInfo& info = real.side->info();
  const CheckSet checks =
      batch.checks & (info.recorded ? kAllChecks : info.checks) & ChecksOfPlainCalls();
  pair.faults.assign(batch.cases.size(), {});
  pair.plain_kinds.assign(batch.cases.size(), 0);
  for (size_t i = 0; i < batch.cases.size(); ++i) {
    const Case& call = batch.cases[i];
    // A refused launch needs no check.
    const bool unchecked = checks == 0 && call.with.empty();
    if (!pair.judged[i] || (unchecked && real.outcomes[i].remarks.empty())) continue;
    if (!unchecked) pair.kinds[i] = KindsThatCount(pair.kinds[i], call);
    pair.faults[i] = FindFaults({op, call, meta.outcomes[i], real.outcomes[i], checks,
                                 static_cast<CheckSet>(batch.checks & meta.side->info().checks),
                                 static_cast<CheckSet>(batch.checks & info.checks), info.observes});
    for (const Fault& fault : pair.faults[i]) {
      if (fault.weight != Fault::kRefuted) pair.kinds[i] |= Bit(fault.kind);
    }
  }
}

absl::Status SidePairs::DropPlainKinds(Batch batch) {
  for (Pair& pair : pairs_) {
    std::vector<size_t> suspects;
    std::vector<Case> plain;
    for (size_t i = 0; i < pair.kinds.size(); ++i) {
      const Case& call = batch.cases[i];
      if (call.with.empty() || RunsUnder(call, &CheckSpec::kernel_alone) ||
          (pair.kinds[i] & kComparedKinds) == 0)
        continue;
      suspects.push_back(i);
      Case& bare = plain.emplace_back(call);
      if (RunsUnder(call, &CheckSpec::marks_devices)) {
        ForEachMutableTensor(bare, [](Tensor& tensor) { tensor.device = Symbol(); });
      } else {
        bare.with.clear();
      }
    }
    if (suspects.empty()) continue;
    std::vector<Outcome> outcomes[2];
    for (const int role : {0, 1}) {
      const Answers& said = answers_[role == 0 ? pair.meta : pair.real];
      Batch again = batch;
      again.cases = plain;
      again.target = said.target;
      METAGATE_ASSIGN_OR_RETURN(outcomes[role], RunAll(*said.side, again));
    }
    for (size_t k = 0; k < suspects.size(); ++k) {
      const size_t i = suspects[k];
      pair.plain_kinds[i] = Compare(outcomes[0][k], outcomes[1][k], exact_strides_);
      pair.kinds[i] &= ~pair.plain_kinds[i];
      std::erase_if(pair.faults[i],
                    [&](const Fault& fault) { return Has(pair.plain_kinds[i], fault.kind); });
    }
  }
  return absl::OkStatus();
}

absl::Status SidePairs::Ask(int index, Batch batch) {
  Answers& said = answers_[index];
  const size_t count = batch.cases.size();
  std::vector<size_t> wanted;
  wanted.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    const auto wants = [&](const Pair& pair) {
      return pair.judged[i] &&
             (pair.real == index ||
              (pair.meta == index && !RunsUnder(batch.cases[i], &CheckSpec::kernel_alone)));
    };
    if (std::ranges::any_of(pairs_, wants)) wanted.push_back(i);
  }
  said.outcomes.resize(count);
  batch.target = said.target;
  const int64_t start = Profiler::NowNs();
  if (wanted.size() < count) {
    for (Outcome& outcome : said.outcomes) outcome.SetStatus(Outcome::kNotApplicable);
  }
  METAGATE_RETURN_IF_ERROR(RunSome(*said.side, batch, wanted, absl::MakeSpan(said.outcomes)));
  said.seconds = Profiler::SecondsSince(start);
  if (batch.profiler != nullptr)
    batch.profiler->AddSince(start, said.side->info().name, "side", batch.job);
  return absl::OkStatus();
}

void SidePairs::ComparePair(const Op& op, absl::Span<const Case> cases, Pair& pair) const {
  pair.kinds.assign(cases.size(), 0);
  for (size_t i = 0; i < cases.size(); ++i) {
    if (!pair.judged[i]) continue;
    const Outcome& predicted = answers_[pair.meta].outcomes[i];
    const Outcome& real = answers_[pair.real].outcomes[i];
    KindSet& kinds = pair.kinds[i];
    kinds = Compare(predicted, real, exact_strides_);
    if (!answers_[pair.real].side->info().observes.aliases) kinds &= ~Bit(Kind::kAlias);
    // Where the dtypes differ, that is the finding; the oracle is for sides that are wrong
    // together.
    const bool agree =
        predicted.ok() && real.ok() && (kinds & (Bit(Kind::kDtype) | Bit(Kind::kCount))) == 0;
    if (agree && op.ufunc && cases[i].with.empty() && BreaksPromotion(op, cases[i], real))
      kinds |= Bit(Kind::kPromotion);
  }
}

absl::Status SidePairs::FindDeviceDependent(const Op& op, Batch batch, Pair& pair) {
  constexpr KindSet kNeverExcused = Bit(Kind::kDevice) | Bit(Kind::kNoKernel) |
                                    Bit(Kind::kPromotion) | Bit(Kind::kCrash) | Bit(Kind::kMissing);
  const Answers& meta = answers_[pair.meta];
  const Answers& real = answers_[pair.real];
  Side* device_aware = meta.side->DeviceAwareForm();
  if (device_aware == nullptr) return absl::OkStatus();
  std::vector<size_t> suspects;
  for (size_t i = 0; i < pair.kinds.size(); ++i) {
    if (pair.kinds[i] != 0 && (pair.kinds[i] & kNeverExcused) == 0) suspects.push_back(i);
  }
  // The device-aware form must equal the kernel on this device, and the prediction on the other.
  const Symbol other = real.target == CudaDevice() ? CpuDevice() : CudaDevice();
  std::vector<Outcome> outcomes(suspects.empty() ? 0 : batch.cases.size());
  for (const Answers* said : {&real, &meta}) {
    batch.target = said == &real ? real.target : other;
    METAGATE_RETURN_IF_ERROR(RunSome(*device_aware, batch, suspects, absl::MakeSpan(outcomes)));
    // The ops that a custom one's meta function calls choose a memory format for each device.
    const KindSet excused = said == &meta && op.IsCustom() ? Bit(Kind::kStrides) : 0;
    std::erase_if(suspects, [&](size_t i) {
      return !outcomes[i].answered() ||
             (Compare(outcomes[i], said->outcomes[i], exact_strides_) & ~excused) != 0;
    });
  }
  for (const size_t i : suspects) pair.kinds[i] = Bit(Kind::kDeviceDependent);
  return absl::OkStatus();
}

}  // namespace metagate
