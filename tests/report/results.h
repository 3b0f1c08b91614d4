#ifndef METAGATE_TESTS_REPORT_RESULTS_H_
#define METAGATE_TESTS_REPORT_RESULTS_H_

#include <string>
#include <utility>
#include <vector>

#include "metagate/result/result.h"

// Results for the reports' tests.
namespace metagate {

inline Finding DtypeFinding(const std::string& op, FindingStatus status = FindingStatus::kFail) {
  return {.op = op,
          .kind = Kind::kDtype,
          .meta = "torch:meta",
          .real = "torch:cpu",
          .status = status,
          .cases = 24,
          .example = op + "(u8[], f16[])",
          .real_outcome = "f16[]",
          .predicted = "f32[]",
          .when = "rhs is 0-dim",
          .cause = "0-dim",
          .rerun = "metagate explain torch '" + op + "(u8[], f16[])'"};
}

// A run of these ops, each with 100 compared cases.
inline Result RunOf(const std::vector<std::string>& ops, std::vector<Finding> findings = {}) {
  Result result = {
      .selection = {.subject = "torch", .ops = ops, .suites = {"default"}},
      .sides = {{.name = "torch:meta", .predicts = true, .version = "2.14.1"},
                {.name = "torch:cpu", .version = "2.14.1"},
                {.name = "torch:cuda", .status = SideResult::kNotRun, .reason = "no CUDA device"}},
      .findings = std::move(findings)};
  for (const std::string& op : ops) {
    result.ops.push_back({op, {.cases = 100, .compared = 100, .both_refused = 10, .accepted = 90}});
    result.counts += result.ops.back().counts;
  }
  SortFindings(result.findings);
  return result;
}

// A result in which no field has its default, and every text starts with `text`.
inline Result ResultFullOf(const std::string& text) {
  const auto t = [&](const char* field) { return text + field; };
  const Counts counts = {9, 8, 2, 5, 1};
  Result result = {
      .selection =
          {t("subject"), {t("op")}, {t("other")}, {t("lacks")}, {t("suite")}, ~uint64_t{0}, 1, 2},
      .counts = counts,
      .sides = {{t("a"), t("label"), true, SideResult::kRan, "", t("version"), t("hardware")},
                {t("b"), "", false, SideResult::kRecorded, "", "", "", t("origin"), 3},
                {t("c"), "", false, SideResult::kNotRun, t("reason")}},
      .ops = {{t("op"),
               counts,
               {{Dtype::kU8, OtherDtype("float8_e4m3fn"), 5, 1, 2, 1, {t("example")}}},
               Reach{7, 6, {t("trait")}},
               {0.125, 3e20}}},
      .metrics = {{t("metric"), t("label"), t("a")}, {t("input")}},
      .sources = {{t("entry"), {t("op")}, t("why")}},
      .incomplete = {t("incomplete")},
      .seconds = 1.5};
  for (const FindingStatus status :
       {FindingStatus::kFail, FindingStatus::kWarn, FindingStatus::kXfail, FindingStatus::kXpass,
        FindingStatus::kStale, FindingStatus::kSkip}) {
    result.findings.push_back({t("op"), Kind::kStrides, t("a"), t("b"), status, 4, t("example"),
                               t("real"), t("predicted"), t("when"), 2, t("cause"), t("note"),
                               t("rerun"), t("fix"), t("reason"), t("link"), t("file:3")});
  }
  return result;
}

}  // namespace metagate

#endif  // METAGATE_TESTS_REPORT_RESULTS_H_
