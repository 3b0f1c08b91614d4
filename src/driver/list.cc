#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "metagate/core/status.h"
#include "metagate/driver/commands.h"
#include "metagate/driver/plan.h"

namespace metagate {
namespace {

// In the order of Promotion.
constexpr absl::string_view kPromotionWords[] = {
    "no declared promotion", "common dtype", "integers to float",
    "always bool",           "to complex",   "to double"};

std::string OpWords(const Op& op) {
  std::vector<absl::string_view> words;
  if (op.ufunc) {
    words.push_back(kPromotionWords[static_cast<int>(op.ufunc->promotion)]);
    if (op.ufunc->inplace) words.emplace_back("in place");
    if (op.ufunc->out) words.emplace_back("out=");
    if (op.ufunc->alpha) words.emplace_back("alpha=");
    if (op.ufunc->rounding_modes) words.emplace_back("rounding_mode=");
  }
  for (const Schema& schema : op.schemas) words.push_back(schema.name.view());
  return absl::StrJoin(words, ", ");
}

std::string SideWords(const SideName& name, const absl::StatusOr<Side*>& side) {
  if (!side.ok()) return absl::StrCat("cannot run here: ", side.status().message());
  const std::string& hardware = (*side)->info().hardware;
  return absl::StrCat(name.by_default ? "runs by default"
                      : name.fallback ? "runs what no default side can"
                                      : "runs when named",
                      hardware.empty() ? "" : "; ", hardware);
}

}  // namespace

absl::StatusOr<int> RunList(const Options& options) {
  Subjects subjects(options);
  METAGATE_ASSIGN_OR_RETURN(const PlannedRun planned,
                            MakePlan(options, subjects, [] { return true; }));
  METAGATE_ASSIGN_OR_RETURN(const Subject* subject, subjects.MainSubject());
  std::string text = absl::StrCat("ops of ", subject->name(), " ", subject->version(), " (",
                                  planned.run.plan.ops.size(), ")\n");
  for (const Op& op : planned.run.plan.ops)
    absl::StrAppendFormat(&text, "  %-40s %s\n", op.name.view(), OpWords(op));
  text += "\nsides\n";
  for (const SideName& name : subject->Sides()) {
    absl::StrAppendFormat(&text, "  %-22s %s  %s\n", subjects.FullName(name.name),
                          name.predicts ? "meta" : "real",
                          SideWords(name, subjects.OpenSide(name.name)));
  }
  text += "\nsuites\n";
  for (const SuiteInfo& suite : Suites())
    absl::StrAppendFormat(&text, "  %-12s %s\n", suite.name, suite.summary);
  METAGATE_RETURN_IF_ERROR(Print(text));
  return 0;
}

}  // namespace metagate
