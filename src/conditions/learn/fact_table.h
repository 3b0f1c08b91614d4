#ifndef METAGATE_CONDITIONS_LEARN_FACT_TABLE_H_
#define METAGATE_CONDITIONS_LEARN_FACT_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "metagate/conditions/condition.h"
#include "metagate/core/case_set.h"

// The clauses from which causes are made, and the cases for which each holds.
namespace metagate::conditions {

struct Literal {
  Clause clause;
  // How much it asks of a reader and how likely it is to fit by chance; a plain one costs 10.
  int cost = 0;
  // Whether it is general enough to bound cases that nothing separates.
  bool broad = false;
  CaseSet holds;
};

// The sources, besides its arguments, that a learned condition of the op may be about.
std::vector<Source> SourcesToLearnFrom(const Op& op);

void AddSourcesOf(const Condition& condition, std::vector<Source>& sources);

// The facts of one op's cases. Each distinct value is stored once, and a case as their numbers.
class FactTable {
 public:
  // It can evaluate clauses about the op's arguments, and about these sources.
  FactTable(const Op& op, absl::Span<const Source> sources);

  void Add(const Case& call);
  size_t size() const { return size_; }

  // The clauses that tell some of the cases from others; of those that hold for the same cases, the
  // cheapest.
  std::vector<Literal> Literals() const;

  // For each argument, a clause that lists the types or values that it has in these cases.
  // `holds` is left empty.
  std::vector<Literal> Listings(absl::Span<const size_t> cases) const;

  CaseSet Evaluate(const Clause& clause) const;
  CaseSet Where(const Condition& condition) const;

  // Clauses read best in the order of this number.
  int ReadingOrder(const Source& source) const;

 private:
  struct Column {
    Source source;
    absl::flat_hash_map<Facts, uint32_t> numbers;  // From 1.
    std::vector<uint32_t> cases;                   // 0 where a case lacks the source.
  };

  void AddColumn(const Source& source);

  const Op& op_;
  std::vector<Column> columns_;
  size_t size_ = 0;
};

// The vocabulary: the clauses worth trying about a source that takes these values, with their
// costs. `holds` is left empty.
std::vector<Literal> ProposeLiterals(const Source& source, absl::Span<const Facts* const> values,
                                     bool ufunc);

// Clauses that list the types of the `chosen` ones among a source's values.
std::vector<Literal> ProposeListings(const Source& source, absl::Span<const Facts* const> values,
                                     absl::Span<const Facts* const> chosen);

}  // namespace metagate::conditions

#endif  // METAGATE_CONDITIONS_LEARN_FACT_TABLE_H_
