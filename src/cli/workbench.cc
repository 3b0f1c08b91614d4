#include "metagate/cli/workbench.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/sides/native.h"
#include "metagate/sides/recording.h"

namespace metagate::cli {
namespace {

// A meta side that predicts for one device, whatever it is held against.
class TargetedSide : public Side {
 public:
  TargetedSide(Side& side, Symbol device) : side_(side), info_(side.info()) {
    absl::StrAppend(&info_.name, "@", device.view());
    info_.device = device;
  }

  const SideInfo& info() const override { return info_; }
  Side* DeviceAwareTwin() override { return side_.DeviceAwareTwin(); }

  absl::Status Run(const Batch& batch, absl::Span<Outcome> outcomes) override {
    Batch targeted = batch;
    targeted.target = info_.device;
    return side_.Run(targeted, outcomes);
  }

 private:
  Side& side_;
  SideInfo info_;
};

absl::Status HeldAgainstItself(absl::string_view side) {
  return absl::InvalidArgumentError(
      absl::StrCat(side, " is held against itself, which checks nothing"));
}

// A meta side without a device of its own predicts for that of the real side.
bool IsSameSide(const SideInfo& meta, const SideInfo& real) {
  if (meta.recorded || real.recorded) return meta.name == real.name;
  const auto base = [](absl::string_view name) {
    return absl::StripSuffix(name.substr(0, name.find('@')), ":0");
  };
  const Symbol target = real.device.empty() ? CpuDevice() : real.device;
  return base(meta.name) == base(real.name) && (meta.device.empty() || meta.device == target);
}

}  // namespace

void Workbench::AddValueDirs(const std::vector<std::string>& dirs) {
  torch_.value_dirs.insert(torch_.value_dirs.end(), dirs.begin(), dirs.end());
}

absl::StatusOr<Subject*> Workbench::OpenSubject(const std::string& name) {
  if (name != "native" && name != "torch") {
    return absl::InvalidArgumentError(
        UnknownName("subject", name, {"native", "torch", "recorded"}));
  }
  if (!subjects_.contains(name))
    subjects_[name] = name == "native" ? MakeNativeSubject() : OpenTorch(torch_);
  METAGATE_RETURN_IF_ERROR(subjects_[name].status());
  return subjects_[name]->get();
}

std::string Workbench::FullName(const std::string& side) const {
  // The colon of "cuda:1" is no prefix.
  const size_t colon = side.find(':');
  const bool prefixed = colon != std::string::npos &&
                        side.find_first_not_of("0123456789", colon + 1) != std::string::npos;
  return prefixed || absl::StartsWith(side, "recorded:")
             ? side
             : absl::StrCat(options_.subject, ":", side);
}

absl::StatusOr<Side*> Workbench::OpenSubjectSide(const std::string& name) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(name, absl::MaxSplits(':', 1));
  METAGATE_ASSIGN_OR_RETURN(Subject * subject, OpenSubject(parts.first));
  return subject->OpenSide(parts.second);
}

absl::StatusOr<Side*> Workbench::OpenSide(const std::string& name) {
  const std::string full = FullName(name);
  const std::string key = CanonicalSide(full);
  if (const auto found = sides_.find(key); found != sides_.end()) return found->second.get();
  if (absl::string_view path = full; absl::ConsumePrefix(&path, "recorded:")) {
    METAGATE_ASSIGN_OR_RETURN(std::unique_ptr<Side> recording, OpenRecording(std::string(path)));
    return (sides_[key] = std::move(recording)).get();
  }
  const size_t at = full.find('@');
  METAGATE_ASSIGN_OR_RETURN(Side * side, OpenSubjectSide(full.substr(0, at)));
  if (at == std::string::npos) return side;
  const std::string device = full.substr(at + 1);
  if (!side->info().predicts) {
    return absl::InvalidArgumentError(
        absl::StrCat(side->info().name, " is a real side; only a meta side takes @DEVICE"));
  }
  if (device.empty() ||
      (absl::StartsWith(full, "native:") && device != "cpu" && device != "cuda")) {
    return absl::InvalidArgumentError(UnknownName("device", device, {"cpu", "cuda"}));
  }
  return (sides_[key] = std::make_unique<TargetedSide>(*side, Symbol(device))).get();
}

absl::Status Workbench::AddSides(bool predicts, Lineup& lineup) {
  std::vector<std::string> names = predicts ? options_.meta : options_.real;
  const bool named = !names.empty();
  if (!named) {
    METAGATE_ASSIGN_OR_RETURN(const Subject* subject, MainSubject());
    for (const SideName& side : subject->Sides()) {
      // A default side that the user gave the other role leaves this one to the rest.
      const auto is_it = [&](const std::string& name) {
        return FullName(name) == FullName(side.name);
      };
      if (side.by_default && side.predicts == predicts &&
          std::ranges::none_of(predicts ? options_.real : options_.meta, is_it))
        names.push_back(side.name);
    }
  }
  if (names.empty()) {
    return HeldAgainstItself(FullName((predicts ? options_.real : options_.meta).at(0)));
  }
  std::vector<Side*>& sides = predicts ? lineup.meta : lineup.real;
  for (const std::string& name : names) {
    const absl::StatusOr<Side*> side = OpenSide(name);
    if (absl::IsInvalidArgument(side.status())) return side.status();
    if (side.ok()) {
      if (std::find(sides.begin(), sides.end(), *side) == sides.end()) sides.push_back(*side);
      continue;
    }
    const std::string reason(side.status().message());
    lineup.not_run.push_back({.name = FullName(name),
                              .predicts = predicts,
                              .status = SideResult::kNotRun,
                              .reason = reason});
    if (named)
      lineup.incomplete.push_back(
          absl::StrCat(FullName(name), " was named but cannot run: ", reason));
  }
  return absl::OkStatus();
}

absl::StatusOr<Lineup> Workbench::OpenLineup() {
  Lineup lineup;
  METAGATE_RETURN_IF_ERROR(AddSides(/*predicts=*/true, lineup));
  METAGATE_RETURN_IF_ERROR(AddSides(/*predicts=*/false, lineup));
  for (const Side* meta : lineup.meta) {
    for (const Side* real : lineup.real) {
      if (IsSameSide(meta->info(), real->info())) return HeldAgainstItself(meta->info().name);
    }
  }
  return lineup;
}

}  // namespace metagate::cli
