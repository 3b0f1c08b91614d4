#ifndef METAGATE_CORE_SUBJECT_H_
#define METAGATE_CORE_SUBJECT_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "metagate/core/op.h"
#include "metagate/core/side.h"

namespace metagate {

// A side that a subject knows of, whether or not it can run here.
struct SideName {
  std::string name;  // Without the subject's prefix.
  bool predicts = false;
  bool by_default = false;      // Used, where it can run, when the user names no side of its role.
  Symbol device = CpuDevice();  // Of a real side.
  std::string device_aware;     // See Side::DeviceAwareForm.
  CheckSet checks = 0;
  bool third = false;  // A finding of two other sides shows its answer too.
  // With default sides, it runs the ops that none of them can, unless one is of its device.
  bool fallback = false;
  Observes observes;
  bool required = false;  // A default side without which the run is incomplete.
};

// What a subject has. The engine asks this, and never the spelling of a name.
struct Features {
  bool strides = true;  // Without, every tensor is row-major.
  bool devices = true;  // A real side may be any device, and a case may mix devices.
  Letters letters = Letters::kFolded;
};

// A program that shows one finding without metagate.
struct Reproducer {
  std::string file_name;
  std::string text;
};

// The cases that a subject brings for one of its ops.
struct OwnCases {
  std::vector<Case> cases;
  bool exact = false;  // They are not examples, and so are not varied.
};

// A library of ops under test. Its methods may be called from several threads.
class Subject {
 public:
  virtual ~Subject() = default;

  virtual std::string name() const = 0;
  virtual std::string version() const = 0;
  virtual Features features() const { return {}; }

  // The binary ufuncs, which are checked when no op is named. An op that only one side has is
  // listed.
  virtual std::vector<Op> Ufuncs() const = 0;

  // The other ops whose plain names match a name or glob such as `mylib::*`; perhaps none.
  virtual absl::StatusOr<std::vector<Op>> FindOps(absl::string_view /*pattern*/) {
    return std::vector<Op>();
  }

  // The plain names of those that it knows of without further work.
  virtual std::vector<std::string> NamesOfOps(absl::string_view /*pattern*/) { return {}; }

  // Names or globs of the other ops that are checked when none is named, from CasesOf.
  virtual std::vector<std::string> DefaultOps() const { return {}; }
  virtual absl::StatusOr<OwnCases> CasesOf(const Op& /*op*/) { return OwnCases(); }

  // The dtypes of its suite `mixed-dtype`.
  virtual std::vector<Dtype> Dtypes() const {
    return {kStandardDtypes.begin(), kStandardDtypes.end()};
  }
  // What it has declared that it lacks, in words, for the report.
  virtual std::vector<std::string> Lacks() const { return {}; }
  // The names of the dtypes that it has beyond the standard 13.
  virtual std::vector<std::string> OtherDtypes() const { return {}; }

  virtual std::vector<SideName> Sides() const = 0;

  // The side `name`, without prefix or `@device`; the subject owns it. kInvalidArgument if there is
  // no such side; kUnavailable, with the reason alone as its message, if it cannot run here.
  virtual absl::StatusOr<Side*> OpenSide(absl::string_view name) = 0;

  // A standalone program that runs the case on these two sides of this subject, prints both
  // answers, and exits non-zero while they differ in the way that `kind` names.
  virtual std::optional<Reproducer> Reproduce(const Case& /*call*/, const SideInfo& /*meta*/,
                                              const SideInfo& /*real*/,
                                              absl::string_view /*kind*/) {
    return std::nullopt;
  }

  // What the case does to a compiled program on that side's device: the name of an Impact
  // (result/result.h), and a detail.
  virtual std::pair<std::string, std::string> TryCompiled(const Case& /*call*/,
                                                          const SideInfo& /*real*/) {
    return {"", "this subject has no compiler to try"};
  }
};

}  // namespace metagate

#endif  // METAGATE_CORE_SUBJECT_H_
