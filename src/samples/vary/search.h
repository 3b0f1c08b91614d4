#ifndef METAGATE_SAMPLES_VARY_SEARCH_H_
#define METAGATE_SAMPLES_VARY_SEARCH_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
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

// Whether the string parameter seems to name a file, an address or a command. No value is made up
// for one, since the kernel would act on it.
bool NamesAResource(const BoundCall& call, int index);

// Well-known values of string parameters, first those that suit this one's name or its value
// `like`.
std::vector<std::string> UsualStrings(const Parameter& parameter, absl::string_view like);

// The words of a kernel's refusal, which often lists what it takes; quoted ones come first.
std::vector<std::string> WordsOfRefusal(absl::string_view message);

// Other values that the kernel takes for the string parameter `index` of the valid call.
std::vector<Value> FindStrings(const BoundCall& call, int index, Prober& prober);

}  // namespace metagate::vary

#endif  // METAGATE_SAMPLES_VARY_SEARCH_H_
