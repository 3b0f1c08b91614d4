#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "metagate/core/status.h"
#include "metagate/driver/check.h"
#include "metagate/driver/commands.h"

namespace metagate {
namespace {

absl::string_view CellText(const Outcome& outcome) {
  if (outcome.refused()) return "-";
  const Tensor* result = outcome.outputs.empty() ? nullptr : outcome.outputs[0].value.As<Tensor>();
  return result != nullptr ? Name(result->dtype) : "?";
}

absl::string_view CellMark(const OpResult& op, Dtype lhs, Dtype rhs) {
  const auto cell = std::ranges::find_if(
      op.grid, [&](const GridCell& c) { return c.lhs == lhs && c.rhs == rhs; });
  if (cell == op.grid.end()) return "";
  return cell->failing > 0 ? "!" : cell->warning > 0 ? "~" : "";
}

absl::StatusOr<std::string> PromotionTable(const OpResult& op, Side& real,
                                           const std::vector<Dtype>& dtypes) {
  size_t width = 6;
  for (const Dtype dtype : dtypes) width = std::max(width, Name(dtype).size() + 2);
  std::vector<Case> cases;
  for (const Dtype lhs : dtypes) {
    for (const Dtype rhs : dtypes)
      cases.push_back({Symbol(op.op), {{{}, MakeTensor(lhs, {5})}, {{}, MakeTensor(rhs, {5})}}});
  }
  METAGATE_ASSIGN_OR_RETURN(const auto outcomes, RunAll(real, {.cases = cases, .messages = false}));

  std::string text = absl::StrCat(op.op, " of ranked tensors on ", real.info().name,
                                  "; lhs down, rhs across\n\n", std::string(width, ' '));
  for (const Dtype rhs : dtypes) absl::StrAppendFormat(&text, "%-*s", width, Name(rhs));
  const Outcome* outcome = outcomes.data();
  for (const Dtype lhs : dtypes) {
    absl::StripTrailingAsciiWhitespace(&text);
    absl::StrAppendFormat(&text, "\n%-*s", width, Name(lhs));
    for (const Dtype rhs : dtypes)
      absl::StrAppendFormat(&text, "%-*s ", width - 1,
                            absl::StrCat(CellText(*outcome++), CellMark(op, lhs, rhs)));
  }
  absl::StripTrailingAsciiWhitespace(&text);
  text += "\n\n- refused";
  // Ranked or 0-dim; a tensor against a Python scalar counts on the diagonal.
  const auto any = [&](int64_t GridCell::* count) {
    return std::ranges::any_of(op.grid, [&](const GridCell& cell) { return cell.*count > 0; });
  };
  if (any(&GridCell::failing))
    text += "   ! the sides disagree on these dtypes, ranked, 0-dim or against a scalar";
  if (any(&GridCell::warning)) text += "   ~ a warning";
  return text + "\n\n";
}

}  // namespace

absl::StatusOr<int> RunTable(const Options& options) {
  Options table_options = options;
  table_options.ops = options.operands;
  table_options.suites = {"mixed-dtype"};
  PreparedCheck check(table_options);
  METAGATE_RETURN_IF_ERROR(check.Prepare());
  if (check.run().plan.ops.size() != 1 || !check.run().plan.ops[0].ufunc)
    return BadInput("table takes one op with two tensor operands");
  const absl::StatusOr<Result> result = check.Run();
  if (result.ok() && !result->ops.empty()) {
    METAGATE_ASSIGN_OR_RETURN(const std::string text,
                              PromotionTable(result->ops[0], *check.chosen().real[0],
                                             check.run().plan.subject->Dtypes()));
    METAGATE_RETURN_IF_ERROR(Print(text));
  }
  return check.Conclude(result);
}

}  // namespace metagate
