#include "metagate/core/side.h"

#include <filesystem>
#include <system_error>

#include "absl/strings/strip.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"

namespace metagate {

bool IsOnAccelerator(const Side* side) {
  return !side->info().device.empty() && side->info().device != CpuDevice();
}

std::string CanonicalSide(absl::string_view name, const std::string& folder) {
  namespace fs = std::filesystem;
  if (!absl::ConsumePrefix(&name, "recorded:")) return std::string(name);
  std::error_code error;
  const fs::path path = fs::absolute(fs::path(folder) / std::string(name), error);
  const fs::path resolved = fs::weakly_canonical(path, error);
  return "recorded:" + (error ? path : resolved).string();
}

absl::Status RunSome(Side& side, Batch batch, absl::Span<const size_t> positions,
                     absl::Span<Outcome> outcomes) {
  if (positions.empty()) return absl::OkStatus();
  if (positions.size() == outcomes.size()) return side.Run(batch, outcomes);
  const std::vector<Case> cases = Mapped(positions, [&](size_t i) { return batch.cases[i]; });
  std::vector<Outcome> answers(cases.size());
  batch.cases = cases;
  METAGATE_RETURN_IF_ERROR(side.Run(batch, absl::MakeSpan(answers)));
  for (size_t k = 0; k < positions.size(); ++k) outcomes[positions[k]] = std::move(answers[k]);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Outcome>> RunOnAny(
    absl::Span<Side* const> sides, Batch batch,
    absl::FunctionRef<bool(const Side& side, size_t position)> skipped) {
  std::vector<Outcome> best(batch.cases.size(), {.status = Outcome::kNotApplicable});
  std::vector<Outcome> outcomes(best.size());
  batch.probing = true;
  for (Side* side : sides) {
    std::vector<size_t> open;
    for (size_t i = 0; i < best.size(); ++i) {
      if (!best[i].ok() && !skipped(*side, i)) open.push_back(i);
    }
    batch.target = side->info().device.empty() ? CpuDevice() : side->info().device;
    METAGATE_RETURN_IF_ERROR(RunSome(*side, batch, open, absl::MakeSpan(outcomes)));
    for (const size_t i : open) {
      if (outcomes[i].ok() || !best[i].answered()) best[i] = std::move(outcomes[i]);
    }
  }
  return best;
}

absl::StatusOr<std::vector<Outcome>> RunAll(Side& side, const Batch& batch) {
  std::vector<Outcome> outcomes(batch.cases.size());
  if (!outcomes.empty()) METAGATE_RETURN_IF_ERROR(side.Run(batch, absl::MakeSpan(outcomes)));
  return outcomes;
}

}  // namespace metagate
