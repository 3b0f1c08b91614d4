#include "metagate/expectations/cover_table.h"

#include <vector>

namespace metagate {

CoverTable::CoverTable(const Op& op, absl::Span<const Expectation* const> entries) {
  std::vector<conditions::Source> sources;
  for (const Expectation* entry : entries) {
    conditions::AddSourcesOf(entry->when, sources);
    for (const std::vector<Case>* cases : {&entry->cases, &entry->witnesses, &entry->passing}) {
      for (const Case& call : *cases) indices_.try_emplace(Fingerprint(call));
    }
  }
  if (!sources.empty()) facts_.emplace(op, sources);
}

void CoverTable::Add(const Case& call) {
  if (facts_) facts_->Add(call);
  if (!indices_.empty()) {
    if (const auto at = indices_.find(Fingerprint(call)); at != indices_.end())
      at->second.push_back(size_);
  }
  ++size_;
}

CaseSet CoverTable::CoverOf(const Expectation& entry) const {
  CaseSet cover = facts_ ? facts_->Where(entry.when) : CaseSet::FirstOf(size_);
  if (!entry.cases.empty()) cover &= Find(entry.cases);
  return cover - Find(entry.passing);
}

std::optional<size_t> CoverTable::IndexOf(const Case& stored) const {
  const std::vector<size_t>& indices = indices_.at(Fingerprint(stored));
  return indices.empty() ? std::nullopt : std::optional(indices[0]);
}

CaseSet CoverTable::Find(absl::Span<const Case> stored) const {
  CaseSet found;
  for (const Case& call : stored) {
    for (const size_t index : indices_.at(Fingerprint(call))) found.Insert(index);
  }
  return found;
}

}  // namespace metagate
