#ifndef METAGATE_EXPECTATIONS_COVER_TABLE_H_
#define METAGATE_EXPECTATIONS_COVER_TABLE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "metagate/conditions/learn/fact_table.h"
#include "metagate/expectations/expectation.h"

namespace metagate {

// Covers, for many entries and many cases at once. A condition costs as much as the cases have
// distinct values, and a stored case one look-up.
class CoverTable {
 public:
  CoverTable(const Op& op, absl::Span<const Expectation* const> entries);

  // The first case added has position 0 in a CaseSet.
  void Add(const Case& call);

  CaseSet CoverOf(const Expectation& entry) const;

  // The positions of cases that the entries store.
  std::optional<size_t> IndexOf(const Case& stored) const;
  CaseSet Find(absl::Span<const Case> stored) const;

 private:
  std::optional<conditions::FactTable> facts_;                  // If an entry has a condition.
  absl::flat_hash_map<uint64_t, std::vector<size_t>> indices_;  // By fingerprint.
  size_t size_ = 0;
};

}  // namespace metagate

#endif  // METAGATE_EXPECTATIONS_COVER_TABLE_H_
