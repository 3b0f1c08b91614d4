#ifndef METAGATE_RESULT_CAUSE_H_
#define METAGATE_RESULT_CAUSE_H_

#include <string>
#include <vector>

#include "metagate/result/observer.h"

// What the outcomes of one case tell of why they differ.
namespace metagate {

// Whether a meta function's own check refused the call, as opposed to an accident.
bool RefusesOnPurpose(const Outcome& predicted);

// The lines that led to its refusal as FILE:LINE, the one that raised first.
std::vector<std::string> RaisedAt(const Outcome& predicted);

// Equal for the refusals of one check, whatever sizes and dtypes they quote.
std::string RefusalKey(const Outcome& refusal);

// The position of the first output that is wrong in this way, or -1.
int FirstWrongOutput(Kind kind, const Outcome& predicted, const Outcome& real);

// Failures of one kind whose keys differ have different causes.
std::string CauseKey(Kind kind, const Outcome& predicted, const Outcome& real);

}  // namespace metagate

#endif  // METAGATE_RESULT_CAUSE_H_
