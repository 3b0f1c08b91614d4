#ifndef METAGATE_EXPECTATIONS_SYMPTOM_H_
#define METAGATE_EXPECTATIONS_SYMPTOM_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "metagate/core/op.h"
#include "metagate/result/kind.h"
#include "metagate/result/observer.h"

// A condition says where a fault shows, and its symptoms say how: "the predicted dtype is that of
// x". Expectations store these words, so a symptom's words and meaning never change.
namespace metagate {

// Whether the case fails with all these symptoms.
bool ShowsSymptoms(const Op& op, Kind kind, const Difference& failure,
                   absl::Span<const std::string> symptoms);

struct SymptomGroup {
  std::vector<size_t> members;  // Positions among the failures.
  std::vector<std::string> symptoms;
};

// Splits failures where their symptoms point to different causes, and gives each group's symptoms.
std::vector<SymptomGroup> GroupBySymptoms(const Op& op, Kind kind,
                                          absl::Span<const Difference* const> failures);

}  // namespace metagate

#endif  // METAGATE_EXPECTATIONS_SYMPTOM_H_
