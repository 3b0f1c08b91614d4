#ifndef METAGATE_GATE_TRIAGE_SIGNS_H_
#define METAGATE_GATE_TRIAGE_SIGNS_H_

#include "metagate/core/outcome.h"
#include "metagate/samples/relations.h"

// The evidence that a call is invalid which takes no further call.
namespace metagate {

// A call, and what the kernel said to it.
struct Answered {
  const vary::BoundCall& call;
  const Outcome& real;
};

// In eager code.
bool BackwardRaises(const Outcome& real);

// Whether a call that was made of an example shows that the kernel needs this relation, which it
// breaks.
bool ShowsASlip(const Answered& example, const Answered& made, const Relation& relation);

}  // namespace metagate

#endif  // METAGATE_GATE_TRIAGE_SIGNS_H_
