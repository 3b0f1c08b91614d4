#ifndef METAGATE_SAMPLES_VARY_SEARCH_H_
#define METAGATE_SAMPLES_VARY_SEARCH_H_

#include <optional>

#include "metagate/samples/vary/prober.h"

namespace metagate::vary {

// The plainest call that the schema suggests, valid or not.
BoundCall GuessCall(const Schema& schema);

// Whether the kernel may be run on GuessCall's guess: it makes up no name of a file or the like.
bool IsSafeToGuess(const Schema& schema);

// A call of this overload that the kernel accepts, if one is among some `effort` guesses.
std::optional<BoundCall> SearchCall(const Schema& schema, int effort, Prober& prober);

// A valid call of this overload with the arguments of `sibling`, a valid call of another.
std::optional<BoundCall> BorrowCall(const Schema& schema, const BoundCall& sibling, Prober& prober);

}  // namespace metagate::vary

#endif  // METAGATE_SAMPLES_VARY_SEARCH_H_
