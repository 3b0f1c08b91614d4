#include <algorithm>
#include <array>
#include <limits>

#include "metagate/core/status.h"
#include "metagate/samples/edges.h"
#include "metagate/samples/vary/axes.h"
#include "metagate/samples/vary/change.h"
#include "metagate/samples/vary/explorer.h"

namespace metagate {
namespace vary {
namespace {

// One argument with another value.
struct Assignment {
  int parameter = -1;  // None for no change.
  Value value;
  int tier = 0;
};

BoundCall Assigned(BoundCall call, const Assignment& assignment) {
  if (assignment.parameter >= 0) call.values[assignment.parameter] = assignment.value;
  return call;
}

// The notable values of arguments that the kernel takes with no other change.
std::vector<Assignment> ValidAssignments(const BoundCall& seed, Prober& prober) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::vector<Assignment> all;
  for (int i = 0; i < seed.size(); ++i) {
    const Parameter& parameter = seed.parameter(i);
    const bool order = parameter.name.view() == "p" || NameHas(parameter, {"ord", "norm"});
    if (!parameter.list &&
        (parameter.type == Parameter::kScalar || (parameter.type == Parameter::kFloat && order)))
      all.insert(all.end(), {{i, kInfinity}, {i, -kInfinity, 1}});
  }
  Changes changes;
  AddArgumentChanges(seed, KnownValues(seed.size()), changes);
  for (const Change& change : changes) {
    const Alternatives calls = change.tier <= 1 ? change.apply(seed) : Alternatives();
    const int i = change.slot.parameter;
    if (!calls.empty() && seed.parameter(i).type != Parameter::kTensor)
      all.push_back({i, calls[0].values[i], change.tier});
  }
  Alternatives calls;
  for (const Assignment& assignment : all) calls.push_back(Assigned(seed, assignment));
  const std::vector<const Outcome*> outcomes = prober.Ask(calls);
  std::vector<Assignment> valid = {{.tier = -1}};
  for (size_t i = 0; i < all.size(); ++i) {
    if (outcomes[i]->ok() && outcomes[i]->outputs.size() <= 64) valid.push_back(all[i]);
  }
  return valid;
}

// The seed, and the seed with each axis at 0 and at 1, crossed with each two changed arguments.
Alternatives Corners(const BoundCall& seed, size_t most, Prober& prober) {
  constexpr size_t kMostAssignments = 64;
  std::vector<Assignment> assignments = ValidAssignments(seed, prober);
  if (assignments.size() == 1) return {};
  std::ranges::stable_sort(assignments, {}, &Assignment::tier);
  assignments.resize(std::min(assignments.size(), kMostAssignments));
  std::vector<std::pair<BoundCall, int>> corners;
  for (const Axis& axis : FindAxes(seed, 24, prober))
    corners.insert(corners.end(), {{WithSize(seed, axis, 0), 0}, {WithSize(seed, axis, 1), 1}});
  corners.emplace_back(seed, 1);

  std::vector<std::array<size_t, 4>> triples;  // A cost, and then indices.
  for (size_t b = 1; b < assignments.size(); ++b) {
    for (size_t a = 0; a < b; ++a) {
      if (assignments[a].parameter == assignments[b].parameter) continue;
      for (size_t c = 0; c < corners.size(); ++c) {
        const size_t cost = 1 + assignments[a].tier + assignments[b].tier + corners[c].second;
        triples.push_back({cost, b, a, c});
      }
    }
  }
  std::ranges::sort(triples);
  Alternatives calls;
  for (const auto& [cost, b, a, c] : absl::MakeSpan(triples).subspan(0, most))
    calls.push_back(Assigned(Assigned(corners[c].first, assignments[a]), assignments[b]));
  return calls;
}

// Among three or more tensors, each pair of the dtypes that two of them take alone or together.
Alternatives DtypePairs(const BoundCall& seed, size_t most, Prober& prober) {
  const std::vector<Slot> slots = MainSlots(seed);
  Alternatives calls;
  for (size_t j = slots.size(); j-- > 1 && slots.size() > 2;) {
    for (size_t i = j; i-- > 0 && calls.size() < most;) {
      const auto with = [&](Dtype first, Dtype second) {
        BoundCall call = seed;
        Retype(*TensorAt(call, slots[i]), first);
        Retype(*TensorAt(call, slots[j]), second);
        return call;
      };
      // A tensor that must keep its dtype, as a mask must, is in no pair.
      Alternatives both;
      for (const Dtype dtype : {Dtype::kF16, Dtype::kF64, Dtype::kI32, Dtype::kI64})
        both.push_back(with(dtype, dtype == Dtype::kF16 ? Dtype::kBF16 : dtype));
      if (prober.FirstValid({both})[0] < 0) continue;
      for (const Dtype first : kStandardDtypes) {
        for (const Dtype second : kStandardDtypes) calls.push_back(with(first, second));
      }
    }
  }
  calls.resize(std::min(calls.size(), most));
  return calls;
}

}  // namespace
}  // namespace vary

absl::StatusOr<std::vector<Case>> FindEdges(const Op& op, absl::Span<const Case> examples,
                                            const VariationOptions& options, Probe probe) {
  constexpr size_t kProbedAtOnce = 32;
  vary::Prober prober(probe);
  std::vector<vary::BoundCall> bound;
  for (const Case& example : examples) bound.push_back(vary::Bind(op, example));
  const std::vector<vary::BoundCall> seeds = vary::ChooseSeeds(bound, 2);
  std::vector<Case> cases;
  for (const vary::BoundCall& seed : seeds) {
    // Values are about the example's own sizes, so it is not made small for them.
    vary::Alternatives calls = vary::WithIndexEdges(seed, options.value_dirs);
    const size_t most = options.budget / 8 / seeds.size();
    const vary::BoundCall small = vary::Shrink(seed, prober);
    std::ranges::move(vary::Corners(small, most, prober), std::back_inserter(calls));
    std::ranges::move(vary::DtypePairs(small, 3 * most, prober), std::back_inserter(calls));
    for (size_t done = 0; done < calls.size() && !prober.exhausted(); done += kProbedAtOnce) {
      const auto some = absl::MakeConstSpan(calls).subspan(done, kProbedAtOnce);
      const std::vector<const Outcome*> outcomes = prober.Ask(some);
      for (size_t i = 0; i < some.size(); ++i) {
        if (outcomes[i]->ok()) cases.push_back(vary::ToCase(some[i]));
      }
    }
  }
  METAGATE_RETURN_IF_ERROR(prober.status());
  return cases;
}

}  // namespace metagate
