#include "metagate/gate/run/op_cases.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "metagate/core/status.h"

namespace metagate {
namespace {

// The fingerprints seen so far. In 64 tables, growing one at a time, the peak stays near 12 bytes
// each.
class SeenCases {
 public:
  bool Insert(uint64_t fingerprint) {
    return tables_[fingerprint % std::size(tables_)].insert(fingerprint).second;
  }

 private:
  absl::flat_hash_set<uint64_t> tables_[64];
};

}  // namespace

absl::Status OpCases::Add(std::vector<Part> parts, Visit visit) {
  SeenCases seen;
  METAGATE_RETURN_IF_ERROR(
      Replay([&](size_t /*index*/, const Case& call) { seen.Insert(Fingerprint(call)); }));
  size_t position = size_ + repeats_.Count();
  for (Part& part : parts) {
    SampledPart& sampled = parts_.emplace_back(SampledPart{std::move(part)});
    METAGATE_RETURN_IF_ERROR(sampled.emit([&](const Case& call, absl::Span<const Symbol> traits) {
      if (seen.Insert(Fingerprint(call))) {
        sampled.members.Insert(size_);
        visit(size_++, sampled, call, traits);
      } else {
        repeats_.Insert(position);
      }
      ++position;
    }));
  }
  return absl::OkStatus();
}

absl::Status OpCases::Replay(absl::FunctionRef<void(size_t index, const Case& call)> visit) const {
  size_t position = 0;
  size_t index = 0;
  for (const SampledPart& sampled : parts_) {
    METAGATE_RETURN_IF_ERROR(
        sampled.emit([&](const Case& call, absl::Span<const Symbol> /*traits*/) {
          if (!repeats_.Contains(position++)) visit(index++, call);
        }));
  }
  if (index == size_) return absl::OkStatus();
  return absl::InternalError("the sampler gave other cases when it was asked again");
}

absl::StatusOr<std::vector<Case>> OpCases::Collect(const CaseSet& set) const {
  std::vector<Case> cases;
  METAGATE_RETURN_IF_ERROR(Replay([&](size_t index, const Case& call) {
    if (set.Contains(index)) cases.push_back(call);
  }));
  return cases;
}

CaseSet OpCases::Of(Part::Origin origin) const {
  CaseSet cases;
  for (const SampledPart& sampled : parts_) {
    if (sampled.origin == origin) cases |= sampled.members;
  }
  return cases;
}

bool OpCases::Has(Part::Origin origin) const {
  return std::ranges::any_of(parts_, [&](const SampledPart& s) { return s.origin == origin; });
}

}  // namespace metagate
