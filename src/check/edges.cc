#include "metagate/samples/edges.h"

#include <algorithm>

#include "metagate/check/check.h"
#include "metagate/core/status.h"

// Plain calls with index values at their edges, with corners of sizes, and with one long size.
namespace metagate {
namespace {

absl::Status ChooseEdges(CheckRun& check) {
  if (check.variations == nullptr) return absl::OkStatus();
  const auto probe = [&](absl::Span<const Case> cases) { return check.Probe(cases); };
  METAGATE_ASSIGN_OR_RETURN(std::vector<Case> cases,
                            FindEdges(check.op, check.examples, *check.variations, probe));
  METAGATE_RETURN_IF_ERROR(check.Run(std::move(cases)));
  // Only a worker of its own keeps a long case from taking all the memory or time.
  if (!std::ranges::all_of(check.real, [](Side* side) { return side->info().isolated; })) {
    check.note = "no long dimension was tried, since the kernel is not isolated";
    return absl::OkStatus();
  }
  const bool for_launches =
      std::ranges::all_of(check.real, [](Side* side) { return side->info().observes.launches; });
  METAGATE_ASSIGN_OR_RETURN(cases, FindLongCases(check.op, check.examples, for_launches, probe));
  return check.Run(std::move(cases));
}

}  // namespace

CheckSpec EdgesCheck() {
  return {.any_sides = true, .for_builtin = true, .for_libraries = true, .choose = ChooseEdges};
}

}  // namespace metagate
