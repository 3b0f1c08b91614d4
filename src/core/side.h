#ifndef METAGATE_CORE_SIDE_H_
#define METAGATE_CORE_SIDE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "metagate/core/case.h"
#include "metagate/core/observes.h"
#include "metagate/core/outcome.h"

namespace metagate {

class Profiler;

struct SideInfo {
  std::string name;  // "SUBJECT:cpu", or "recorded:FILE".
  // The device that a real side computes on, or that a meta side was told to predict for, as in
  // `native:meta@cuda`. Empty for a meta side that follows the batch's target.
  Symbol device;
  bool predicts = false;  // A meta side.
  bool isolated = false;  // It runs in a worker that the engine can replace with a fresh one.
  bool recorded = false;
  std::string version;   // Of the subject.
  std::string hardware;  // In words: the GPU's name, or "emulated on the host".
  std::string origin;    // For a recording: the side that made it, if its headers say.
  int other_data = 0;    // The highest Batch::other_data that it knows.
  CheckSet checks = 0;   // Those that it can take part in.
  Observes observes;
  int most_jobs = 0;  // If above 0, its device has room for no more at once.
};

struct Batch {
  absl::Span<const Case> cases;
  Symbol target = CpuDevice();  // The device that a meta side predicts for.
  // Whether refusals need their messages. Without, a side may leave them empty and save the time.
  bool messages = true;
  // Batches with different `job`s may run at the same time; those of one job never do.
  int job = 0;
  // Batches with different `generation`s must not affect each other: an isolated side starts a
  // fresh worker when a job's generation changes.
  int64_t generation = 0;
  Profiler* profiler = nullptr;
  // An isolated real side keeps a worker to itself, so that what its kernel damages cannot be
  // blamed on another side.
  bool apart = false;
  // From 1, a real side fills the inputs with other data than usual.
  int other_data = 0;
  // Of these checks, a side takes part in those that watch every call: see CheckRow.
  CheckSet checks = 0;
  // The answers only steer a sampler, so a side may leave out remarks and refuse sooner.
  bool probing = false;
  // If above 0, an isolated real side gives a plain case no more seconds than this.
  double timeout = 0;
  // An isolated side tries a case again that dies or runs out of time. With kBrief it does not try
  // the second, and with kLast it believes both at once.
  enum Try : uint8_t { kFirst, kBrief, kLast } attempt = kFirst;
  // A real side says, as far as it can, whether the kernel leaves its arguments by even one
  // element, and gives a digest of what it computed.
  bool evidence = false;
  // A worker adds the time that the cases took, less that in which it waited for a processor.
  double* own_seconds = nullptr;
};

// Where an op's functions are, as FILE:LINE; empty where that is not known.
struct Sources {
  std::string meta;
  std::string kernel;
  std::string backward;
  // The lines of the meta function that no case reached, if the side can follow it.
  std::optional<std::vector<std::string>> unreached;
};

// One way to get an answer for a case.
class Side {
 public:
  virtual ~Side() = default;

  virtual const SideInfo& info() const = 0;

  // Overwrites outcomes[i] with the answer to batch.cases[i]. Whatever an op does is an outcome; an
  // error means that the side itself cannot go on, and ends the run.
  virtual absl::Status Run(const Batch& batch, absl::Span<Outcome> outcomes) = 0;

  // For a meta side, of the op that the batch's cases call.
  virtual Sources Locate(const Batch& /*batch*/) { return {}; }

  // For a meta side that cannot be told its target device: one that runs the same meta functions
  // and can. The checker asks it whether a wrong prediction is right for another device.
  virtual Side* DeviceAwareForm() { return nullptr; }

  // For a real side: the meta side as it is held against this one. A side that needs a process of
  // its own gives the one that answers there, where the same ops and devices exist.
  virtual Side* Beside(Side* meta) { return meta; }
};

// Whether it computes on another device than the CPU.
bool IsOnAccelerator(const Side* side);

// One name for a side however it is spelled: a recording's path is resolved, from `folder` if that
// is given.
std::string CanonicalSide(absl::string_view name, const std::string& folder = "");

// Runs the batch's cases at `positions`, and leaves the other outcomes as they are. The gate
// runs every case through this, or through RunAll.
absl::Status RunSome(Side& side, Batch batch, absl::Span<const size_t> positions,
                     absl::Span<Outcome> outcomes);

// Asks the sides in turn about each case, until one accepts it. Failing that the outcome is the
// first answer, and failing that `missing` or `not-applicable`. `skipped` keeps a case from a side.
absl::StatusOr<std::vector<Outcome>> RunOnAny(
    absl::Span<Side* const> sides, Batch batch,
    absl::FunctionRef<bool(const Side& side, size_t position)> skipped);

absl::StatusOr<std::vector<Outcome>> RunAll(Side& side, const Batch& batch);

}  // namespace metagate

#endif  // METAGATE_CORE_SIDE_H_
