#include "metagate/driver/subjects.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/sides/recording/recording.h"

namespace metagate {
namespace {

// A meta side that predicts for one device, whatever it is held against.
class TargetedSide : public Side {
 public:
  TargetedSide(Side& side, Symbol device) : side_(side), info_(side.info()) {
    absl::StrAppend(&info_.name, "@", device.view());
    info_.device = device;
  }

  const SideInfo& info() const override { return info_; }
  Side* DeviceAwareForm() override { return side_.DeviceAwareForm(); }

  Sources Locate(const Batch& batch) override { return side_.Locate(batch); }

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
  return BadInput(side, " is held against itself, which checks nothing");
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

// The default side of the fallback's device if that can run here, and else the fallback.
absl::StatusOr<Side*> OpenDeviceOr(const SideName& fallback, Subject& subject) {
  for (const SideName& side : subject.Sides()) {
    if (!side.by_default || side.predicts || side.device != fallback.device) continue;
    if (absl::StatusOr<Side*> device = subject.OpenSide(side.name); device.ok()) return device;
  }
  absl::StatusOr<Side*> side = subject.OpenSide(fallback.name);
  if (side.ok()) return side;
  return Unavailable("if the op is for ", fallback.device.view(), ", ", fallback.name,
                     " could check it here, but ", side.status().message());
}

}  // namespace

void Subjects::AddValueDirs(const std::vector<std::string>& dirs) {
  worker_.value_dirs.insert(worker_.value_dirs.end(), dirs.begin(), dirs.end());
}

absl::StatusOr<Subject*> Subjects::OpenWorkerOnce() {
  if (!of_worker_) of_worker_ = OpenWorker(worker_);
  METAGATE_RETURN_IF_ERROR(of_worker_->status());
  return of_worker_->value().get();
}

absl::StatusOr<Subject*> Subjects::MainSubject() {
  if (worker_.command.empty())
    return options_.subject == options_.own_subject->name() ? options_.own_subject
                                                            : OpenWorkerOnce();
  METAGATE_ASSIGN_OR_RETURN(Subject * subject, OpenWorkerOnce());
  if (options_.subject.empty() || options_.subject == subject->name()) return subject;
  return BadInput(UnknownName("subject", options_.subject, {subject->name()}));
}

std::string Subjects::MainName() {
  if (worker_.command.empty() && !of_worker_) return options_.subject;
  const absl::StatusOr<Subject*> subject = MainSubject();
  return subject.ok() ? (*subject)->name() : options_.subject.empty() ? "worker" : options_.subject;
}

absl::StatusOr<Letters> Subjects::MainLetters() {
  if (worker_.command.empty() && !worker_.connection && options_.test_program.empty())
    return Letters::kFolded;
  METAGATE_ASSIGN_OR_RETURN(const Subject* subject, MainSubject());
  return subject->features().letters;
}

std::string Subjects::FullName(const std::string& side) {
  // The colon of "cuda:1" is no prefix.
  const size_t colon = side.find(':');
  const bool prefixed = colon != std::string::npos &&
                        side.find_first_not_of("0123456789", colon + 1) != std::string::npos;
  return prefixed || absl::StartsWith(side, "recorded:") ? side
                                                         : absl::StrCat(MainName(), ":", side);
}

absl::StatusOr<Side*> Subjects::OpenSubjectSide(const std::string& name) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(name, absl::MaxSplits(':', 1));
  const std::string own = options_.own_subject->name();
  if (parts.first == own) return options_.own_subject->OpenSide(parts.second);
  const std::string other = options_.subject == own ? worker_.subject : MainName();
  if (parts.first != other)
    return BadInput(UnknownName("subject", parts.first, {own, other, "recorded"}));
  METAGATE_ASSIGN_OR_RETURN(Subject * subject, OpenWorkerOnce());
  return subject->OpenSide(parts.second);
}

absl::StatusOr<Side*> Subjects::OpenSide(const std::string& name) {
  const std::string full = FullName(name);
  const std::string key = CanonicalSide(full);
  if (const auto found = sides_.find(key); found != sides_.end()) return found->second.get();
  if (absl::string_view path = full; absl::ConsumePrefix(&path, "recorded:")) {
    METAGATE_ASSIGN_OR_RETURN(const Subject* subject, MainSubject());
    METAGATE_ASSIGN_OR_RETURN(std::unique_ptr<Side> recording,
                              OpenRecording(std::string(path), subject));
    return (sides_[key] = std::move(recording)).get();
  }
  const size_t at = full.find('@');
  METAGATE_ASSIGN_OR_RETURN(Side * side, OpenSubjectSide(full.substr(0, at)));
  if (at == std::string::npos) return side;
  const std::string device = full.substr(at + 1);
  if (!side->info().predicts) {
    return BadInput(side->info().name, " is a real side; only a meta side takes @DEVICE");
  }
  if (device.empty() ||
      (absl::StartsWith(full, "native:") && device != "cpu" && device != "cuda")) {
    return BadInput(UnknownName("device", device, {"cpu", "cuda"}));
  }
  return (sides_[key] = std::make_unique<TargetedSide>(*side, Symbol(device))).get();
}

absl::Status Subjects::AddSides(bool predicts, ChosenSides& chosen) {
  std::vector<std::string> names = predicts ? options_.meta : options_.real;
  const bool named = !names.empty();
  std::vector<std::string> required;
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
      if (side.required) required.push_back(side.name);
    }
  }
  if (names.empty()) {
    const std::vector<std::string>& others = predicts ? options_.real : options_.meta;
    if (predicts && others.size() == 1) return HeldAgainstItself(FullName(others[0]));
    return BadInput("no side is left for ", predicts ? "--meta" : "--real", "; name one");
  }
  std::vector<Side*>& sides = predicts ? chosen.meta : chosen.real;
  for (const std::string& name : names) {
    const absl::StatusOr<Side*> side = OpenSide(name);
    if (absl::IsInvalidArgument(side.status())) return side.status();
    if (side.ok()) {
      if (!Contains(sides, *side)) sides.push_back(*side);
      continue;
    }
    const std::string reason(side.status().message());
    chosen.not_run.push_back({.name = FullName(name),
                              .predicts = predicts,
                              .status = SideResult::kNotRun,
                              .reason = reason});
    if (named || Contains(required, name))
      chosen.incomplete.push_back(absl::StrCat(
          FullName(name), named ? " was named" : " is required", " but cannot run: ", reason));
  }
  return absl::OkStatus();
}

std::function<absl::StatusOr<Side*>()> Subjects::Fallback(const ChosenSides& chosen) {
  Subject* subject = MainSubject().value_or(nullptr);
  if (subject == nullptr || !(options_.real.empty() || options_.fall_back)) return nullptr;
  const std::vector<SideName> sides = subject->Sides();
  const auto fallback = std::ranges::find_if(sides, &SideName::fallback);
  const auto is_on_its_device = [&](const Side* side) {
    return side->info().device == fallback->device;
  };
  if (fallback == sides.end() || std::ranges::any_of(chosen.real, is_on_its_device)) return nullptr;
  return [subject, fallback = *fallback] { return OpenDeviceOr(fallback, *subject); };
}

// A library may register its ops and their fakes only where it sees the device that was recorded.
void Subjects::PredictWhereRecorded(ChosenSides& chosen) {
  Subject* subject = MainSubject().value_or(nullptr);
  if (subject == nullptr || chosen.real.empty() ||
      (worker_.imports.empty() && worker_.loads.empty()))
    return;
  for (const SideName& name : subject->Sides()) {
    const auto is_its_recording = [&](const Side* side) {
      return side->info().recorded && side->info().device == name.device;
    };
    if (!name.fallback || !std::ranges::all_of(chosen.real, is_its_recording)) continue;
    const absl::StatusOr<Side*> device = OpenDeviceOr(name, *subject);
    for (Side*& meta : chosen.meta) meta = device.ok() ? (*device)->Beside(meta) : meta;
  }
}

absl::StatusOr<ChosenSides> Subjects::OpenSides() {
  ChosenSides chosen;
  METAGATE_RETURN_IF_ERROR(AddSides(/*predicts=*/true, chosen));
  METAGATE_RETURN_IF_ERROR(AddSides(/*predicts=*/false, chosen));
  PredictWhereRecorded(chosen);
  for (const Side* meta : chosen.meta) {
    for (const Side* real : chosen.real) {
      if (IsSameSide(meta->info(), real->info())) return HeldAgainstItself(meta->info().name);
    }
  }
  return chosen;
}

}  // namespace metagate
