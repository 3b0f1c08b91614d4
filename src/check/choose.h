#ifndef METAGATE_CHECK_CHOOSE_H_
#define METAGATE_CHECK_CHOOSE_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "metagate/core/side.h"
#include "metagate/result/kind.h"
#include "metagate/samples/variations.h"

// What a check has to choose its cases with.
namespace metagate {

struct Fault;

// One check's turn with one op: the op's valid cases, and a way to run more.
class CheckRun {
 public:
  enum Among : uint8_t { kItsOwn, kExamples, kUnderChecks, kAll };

  CheckRun(const Op& op, Check which) : op(op), which(which) {}
  virtual ~CheckRun() = default;

  virtual absl::Status Run(std::vector<Case> cases) = 0;
  // Runs a diverse few of the cases under the check. Where some fail it runs more, so that their
  // condition is no accident.
  absl::Status RunDiverse(absl::Span<const Case> cases, int aspects, size_t most,
                          const Value& setting = None{});
  // Finds which of the cases are valid, without judging them.
  virtual absl::StatusOr<std::vector<Outcome>> Probe(absl::Span<const Case> cases) = 0;
  virtual void ReplaceWorkers() = 0;

  // The kinds of difference that the op has shown so far among these cases.
  virtual KindSet Found(Among among, bool with_warnings) const = 0;
  // Those that fail for these arguments, under any check.
  virtual KindSet FoundIn(const Case& call) const = 0;
  // Takes back this fault of its own cases.
  virtual void Forget(const Fault& fault) = 0;
  // The sides' remarks on the cases under any check.
  virtual const std::vector<std::pair<Case, Remark>>& Remarks() const = 0;
  // Plain cases whose prediction leaves something unknown.
  virtual absl::StatusOr<std::vector<Case>> CasesWithUnknowns(size_t most) const = 0;
  // Whether a meta side gave no outputs for one of its cases that the kernel took.
  virtual bool LacksAPrediction() const = 0;

  const Op& op;
  const Check which;
  CheckSet checks = 0;  // All that the op gets.
  absl::Span<Side* const> real;
  // Null unless it may change the arguments of a case too, as a variation does.
  const VariationOptions* variations = nullptr;
  bool predicts_unknown_size = false;
  // Plain cases that the kernel takes and no meta side refuses, the user's own first. Never empty.
  std::vector<Case> valid;
  std::vector<Case> examples;  // The user's own among them.
  std::string note;            // For CheckResult.
};

// What a check's verdict may hang on.
enum Aspect : uint8_t { kDtypes = 1, kShapes = 2, kLayouts = 4, kOtherArguments = 8 };
inline constexpr int kAllAspects = kDtypes | kShapes | kLayouts | kOtherArguments;

// At most `most` of the cases: the first, then those that add most that is new in these aspects,
// and then an even spread of the rest.
std::vector<Case> DiverseCases(absl::Span<const Case> cases, int aspects, size_t most);

// Those of the cases that have such a tensor.
std::vector<Case> CasesWith(absl::Span<const Case> cases,
                            absl::FunctionRef<bool(const Tensor&)> some);

// Finds out whether the kernel insists on the sizes that the traces under these checks fixed.
absl::Status RunFixedSizes(CheckRun& check, CheckSet under);

}  // namespace metagate

#endif  // METAGATE_CHECK_CHOOSE_H_
