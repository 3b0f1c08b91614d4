#ifndef METAGATE_CHECK_SURVEY_H_
#define METAGATE_CHECK_SURVEY_H_

#include <array>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "metagate/check/case_set.h"
#include "metagate/check/op_cases.h"
#include "metagate/check/op_context.h"

namespace metagate {

// What one pair of sides made of one op's cases, a few bits a case.
struct PairSurvey {
  std::array<CaseSet, kKindCount> differing;
  std::array<CaseSet, kKindCount> warning;  // Those of `differing` that only warn.
  CaseSet compared;
  CaseSet both_ok;
  CaseSet unrecorded;
  // The real side accepted no case. That is a `missing` of the op itself, which the sets hold as
  // one more case after the last.
  bool no_valid_sample = false;

  const CaseSet& Differing(Kind kind) const { return differing[static_cast<int>(kind)]; }
  const CaseSet& Warning(Kind kind) const { return warning[static_cast<int>(kind)]; }
  // The cases that could have differed in this way and did not. One that both sides refuse says
  // nothing of strides, and nor does one whose shape is wrong.
  CaseSet Passing(Kind kind) const;
  bool AnyDiffer() const;
};

struct Survey {
  OpCases cases;
  std::vector<PairSurvey> pairs;
  OpResult result;
  std::string advice;  // From a sampler that found no valid call.
  // For each lane of the panel, the cases that it was asked and those that its recording lacks.
  std::vector<int64_t> asked;
  std::vector<int64_t> unrecorded;
};

// The first pass: runs all of an op's cases on all sides.
absl::StatusOr<Survey> SurveyOp(OpContext& context);

// The per-op table's columns, in the order of OpResult::metrics.
std::vector<MetricColumn> MetricColumns(const RunOptions& options);

}  // namespace metagate

#endif  // METAGATE_CHECK_SURVEY_H_
