#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/driver/check.h"
#include "metagate/driver/commands.h"
#include "metagate/gate/run/op_context.h"

namespace metagate {
namespace {

struct Answer {
  std::string side;
  std::string outcome;
};

absl::StatusOr<std::vector<Answer>> ChosenAnswers(const RunOptions& run, const Case& call) {
  Job job{.sides = SidePairs(run.plan.meta, run.plan.real, run.policy.exact_strides),
          .generation = -1};
  SidePairs& sides = job.sides;
  const OpContext context(run, run.plan.ops[0], job);
  METAGATE_RETURN_IF_ERROR(sides.Judge(
      context.op(), context.MakeBatch({&call, 1}, /*messages=*/true), context.Skipped({call})));
  std::vector<Answer> answers;
  for (const SidePairs::Answers& said : sides.answers()) {
    const SideInfo& info = said.side->info();
    const bool retargeted = info.device.empty() && said.target != CpuDevice();
    // A side that has no part in the case's checks was not asked.
    if (!call.with.empty() && said.outcomes[0] == Outcome{.status = Outcome::kNotApplicable})
      continue;
    answers.push_back({retargeted ? absl::StrCat(info.name, "@", said.target.view()) : info.name,
                       ToString(said.outcomes[0])});
  }
  return answers;
}

// The subject's sides that a check leaves out unless they are named.
absl::Status AddOtherAnswers(Subjects& subjects, const Case& call, std::vector<Answer>& answers) {
  METAGATE_ASSIGN_OR_RETURN(const Subject* subject, subjects.MainSubject());
  for (const SideName& name : subject->Sides()) {
    if (name.by_default || name.fallback) continue;
    const absl::StatusOr<Side*> side = subjects.OpenSide(name.name);
    if (!side.ok()) continue;
    METAGATE_ASSIGN_OR_RETURN(const auto said, RunAll(**side, {.cases = {&call, 1}}));
    answers.push_back(
        {(*side)->info().name, absl::StrCat(ToString(said[0]), "    (not in the verdict)")});
  }
  return absl::OkStatus();
}

absl::StatusOr<Result> Explain(const Options& options, const Case& call, PreparedCheck& check) {
  METAGATE_RETURN_IF_ERROR(check.Prepare(&call));
  METAGATE_ASSIGN_OR_RETURN(Result result, check.Run());
  RunOptions run = check.run();
  if (std::ranges::any_of(result.sides, &SideResult::fallback)) {
    METAGATE_ASSIGN_OR_RETURN(run.plan.real.emplace_back(), run.plan.fallback());
  }
  METAGATE_ASSIGN_OR_RETURN(std::vector<Answer> answers, ChosenAnswers(run, call));
  if (options.meta.empty() && options.real.empty() && options.expect.empty() && call.with.empty())
    METAGATE_RETURN_IF_ERROR(AddOtherAnswers(check.subjects(), call, answers));
  for (const SideResult& side : check.chosen().not_run)
    answers.push_back({side.name, "not run: " + side.reason});
  size_t width = 0;
  for (const Answer& answer : answers) width = std::max(width, answer.side.size());
  std::string text = ToString(call) + "\n";
  for (const Answer& answer : answers)
    absl::StrAppendFormat(&text, "  %-*s  %s\n", width, answer.side, answer.outcome);
  METAGATE_RETURN_IF_ERROR(PrintBeside(options.outputs, text + "\n"));
  return result;
}

}  // namespace

absl::StatusOr<int> RunExplain(const Options& options) {
  PreparedCheck check(options);
  METAGATE_ASSIGN_OR_RETURN(const Letters letters, check.subjects().MainLetters());
  // A line pasted from a recording will do.
  const absl::StatusOr<CaseLine> line = ParseCaseLine(options.operands[0], letters);
  if (!line.ok()) return BadInput("the case, column ", line.status().message());
  return check.Conclude(Explain(options, line->call, check));
}

}  // namespace metagate
