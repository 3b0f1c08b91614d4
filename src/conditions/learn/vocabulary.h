#ifndef METAGATE_CONDITIONS_LEARN_VOCABULARY_H_
#define METAGATE_CONDITIONS_LEARN_VOCABULARY_H_

#include <vector>

#include "absl/types/span.h"
#include "metagate/conditions/learn/fact_table.h"

// Which clauses a learned condition may use, and at what cost. `holds` is left empty.
namespace metagate::conditions {

// The clauses worth trying about a source that takes these values.
std::vector<Literal> ProposeLiterals(const Source& source, absl::Span<const Facts* const> values,
                                     bool ufunc);

// Clauses that list the types of the `chosen` ones among a source's values.
std::vector<Literal> ProposeListings(const Source& source, absl::Span<const Facts* const> values,
                                     absl::Span<const Facts* const> chosen);

}  // namespace metagate::conditions

#endif  // METAGATE_CONDITIONS_LEARN_VOCABULARY_H_
