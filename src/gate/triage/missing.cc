// PyTorch runs a kernel that is registered for every device on tensors that have no data.

#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/gate/run/op_context.h"
#include "metagate/gate/steps.h"

namespace metagate {

bool LeaveToEagerCode(const Schema& schema, OpRun& run) {
  if (!run.relations || run.relations->HasExampleOf(schema.name) || schema.flaw.empty())
    return false;
  const std::string note =
      absl::StrCat(schema.name.view(), " cannot be compiled, and no example calls it");
  if (!Contains(run.result.notes, note)) run.result.notes.push_back(note);
  return true;
}

absl::Status BlameMissingMeta(const OpContext& context, OpRun& run) {
  CaseSet missing;
  for (const PairRun& sets : run.pairs)
    missing |= sets.differing[Kind::kMissing] - sets.warning[Kind::kMissing] - sets.under_checks;
  if (missing.empty() || !context.op().IsCustom()) return absl::OkStatus();
  METAGATE_ASSIGN_OR_RETURN(const std::vector<Case> calls, run.cases.Collect(missing));
  const std::vector<Symbol> overloads = Mapped(calls, &Case::op);
  CaseSet unpredicted, eager;
  METAGATE_RETURN_IF_ERROR(run.cases.Replay([&](size_t index, const Case& call) {
    if (!Contains(overloads, call.op)) return;
    unpredicted.Insert(index);
    const Schema* schema = FindSchema(context.op(), call);
    if (schema != nullptr && LeaveToEagerCode(*schema, run)) eager.Insert(index);
  }));
  for (PairRun& sets : run.pairs) {
    for (const Kind kind : {Kind::kCrash, Kind::kRejects})
      sets.Withdraw(kind, unpredicted & sets.real_ok);
    for (const Kind kind : {Kind::kMissing, Kind::kSchema}) sets.Withdraw(kind, eager);
  }
  return absl::OkStatus();
}

}  // namespace metagate
