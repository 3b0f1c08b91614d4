#ifndef METAGATE_GATE_TRIAGE_CAUSE_H_
#define METAGATE_GATE_TRIAGE_CAUSE_H_

#include <string>
#include <vector>

#include "metagate/core/op.h"
#include "metagate/result/observer.h"

// When two differences have the same cause. Cases are parted by their fault's symptom or else by
// CauseKey; an op's findings are joined by their fix; and reports fold those with one CauseOf.
namespace metagate {

// Whether a meta function's own check refused the call, as opposed to an accident.
bool RefusesOnPurpose(const Outcome& predicted);

// The lines that led to its exception as FILE:LINE, the one that raised first.
std::vector<std::string> RaisedAt(const Outcome& outcome);

// Equal for the refusals of one check, whatever sizes and dtypes they quote.
std::string RefusalKey(const Outcome& refusal);

// The position of the first output that is wrong in this way, or -1.
int FirstWrongOutput(Kind kind, const Outcome& predicted, const Outcome& real);

// Failures of one kind whose keys differ have different causes.
std::string CauseKey(Kind kind, const Outcome& predicted, const Outcome& real);

// Finding::cause. Ufuncs share their code, but other ops have one cause only if they have one meta
// function.
std::string CauseOf(const Op& op, const Finding& finding, const std::optional<Difference>& example);

// One of an op's findings, with what may show that another has the same fix.
struct Joinable {
  Finding finding;
  // The wrong output, and the lines of the meta function that the example takes to it. Empty if
  // that is not known.
  std::string path;
};

// Makes one finding of those of one kind that the same rule of the kernel explains, however many
// conditions they took. Those that no rule explains are joined if they have the same example or the
// same path, as are all wrong shapes of unusual calls. Their other examples are kept in the note.
std::vector<Finding> JoinedByFix(std::vector<Joinable> findings);

}  // namespace metagate

#endif  // METAGATE_GATE_TRIAGE_CAUSE_H_
