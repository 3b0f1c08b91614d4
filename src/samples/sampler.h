#ifndef METAGATE_SAMPLES_SAMPLER_H_
#define METAGATE_SAMPLES_SAMPLER_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "metagate/core/op.h"
#include "metagate/core/outcome.h"

namespace metagate {

// Takes one case. `traits` name what a variation changed, such as "x permuted" or "dim negated";
// the report lists those that no valid case had.
using CaseSink = absl::FunctionRef<void(const Case& call, absl::Span<const Symbol> traits)>;

// A named run of one op's cases.
struct Part {
  enum Origin : uint8_t {
    kFixed,      // From a suite, the same on every run.
    kRandom,     // Depends on the seed.
    kExample,    // Given as valid.
    kVariation,  // Made from an example, and perhaps invalid.
    kListed,     // Exactly what the user asked for this time.
    kWitness,    // Stored in an expectation.
    kCheck,      // Made by a check from the op's other cases.
  };

  std::string name;  // Expectations store it.
  Origin origin = kFixed;
  // Streams the cases. It may be called more than once, and gives the same cases in the same order.
  std::function<absl::Status(CaseSink)> emit;
  // Whether a correct op may refuse every case, as one that takes no scalars does those with
  // scalars.
  bool may_all_be_refused = false;
  bool reduced = false;     // It has fewer cases than in the op's default run.
  std::string why_empty;    // For the report, should it have no case.
  std::vector<Case> seeds;  // Of variations: the examples as they were made small.
};

// A part of these cases.
inline Part MakePart(std::string name, Part::Origin origin, std::vector<Case> cases) {
  return {
      .name = std::move(name), .origin = origin, .emit = [cases = std::move(cases)](CaseSink sink) {
        for (const Case& call : cases) sink(call, {});
        return absl::OkStatus();
      }};
}

// Asks the real side about some cases, for a sampler that needs to know which are valid.
using Probe = absl::FunctionRef<absl::StatusOr<std::vector<Outcome>>(absl::Span<const Case>)>;

// The message of a `not-applicable` answer to a probe that keeps the case out of the run.
inline constexpr absl::string_view kLeftOut = "left out";

// Gives the cases of one op, perhaps none. It is called from several threads, once for each op.
// kNotFound means that it has no valid call of the op to start from: the runner reports `missing`,
// with the error's message as advice.
using Sampler = std::function<absl::StatusOr<std::vector<Part>>(const Op&, Probe)>;

}  // namespace metagate

#endif  // METAGATE_SAMPLES_SAMPLER_H_
