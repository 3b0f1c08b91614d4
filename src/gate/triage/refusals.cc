// A meta function may be stricter than its kernel, but must not keep a working feature from
// programs.

#include <algorithm>
#include <set>

#include "metagate/core/status.h"
#include "metagate/gate/run/op_context.h"
#include "metagate/gate/steps.h"
#include "metagate/gate/triage/cause.h"

namespace metagate {
namespace {

using vary::BoundCall;

class RefusalJudge {
 public:
  RefusalJudge(const OpContext& context, const PairRun& sets, size_t pair)
      : context_(context), pair_(pair) {
    for (const auto& [call, outcome] : sets.results)
      taken_.push_back(vary::Bind(context.op(), call));
  }

  // Whether the call is one that both sides take but for a flag, which changes the output. A string
  // does not count, since a kernel often knows modes that its op does not offer.
  absl::StatusOr<bool> RefusesAFeature(const BoundCall& call) const {
    for (const BoundCall& other : taken_) {
      const int changed = OnlyChange(call, other);
      if (changed < 0 || call.parameter(changed).type != Parameter::kBool) continue;
      METAGATE_ASSIGN_OR_RETURN(const auto said,
                                AskForEvidence(context_, pair_, {ToCase(call), ToCase(other)}));
      return said[0].ok() && said[1].ok() && !ComputeTheSame(said[0], said[1]);
    }
    return false;
  }

  // Whether the call has only other sizes than the example, of which a larger one is the same in
  // every call that both sides take, though the kernel makes use of all of it.
  absl::StatusOr<bool> RefusesAPinnedSize(const BoundCall& call, const BoundCall& example) const {
    if (!DiffersInSizesAlone(call, example)) return false;
    if (WidensATuple(call, example)) return false;
    for (const vary::Slot slot : MainSlots(example)) {
      for (int dim = 0; dim < TensorAt(example, slot)->rank(); ++dim) {
        const vary::Place place{slot, dim};
        const int64_t pinned = SizeAt(example, place);
        const auto varies = [&](const BoundCall& other) {
          const Tensor* tensor = other.size() == example.size() ? TensorAt(other, slot) : nullptr;
          return tensor != nullptr && tensor->rank() == TensorAt(example, slot)->rank() &&
                 SizeAt(other, place) != pinned;
        };
        // Twice the size is a multiple of whatever it must be a multiple of.
        if (pinned < 2 || SizeAt(call, place) != 2 * pinned || std::ranges::any_of(taken_, varies))
          continue;
        BoundCall narrowed = call;
        TensorAt(narrowed, slot)->sizes[dim] = pinned;
        METAGATE_ASSIGN_OR_RETURN(
            const auto said, AskForEvidence(context_, pair_, {ToCase(call), ToCase(narrowed)}));
        if (said[0].ok() && !said[0].Find<remark::Outside>() && !ComputeTheSame(said[0], said[1]))
          return true;
      }
    }
    return false;
  }

 private:
  // The one parameter in which the calls differ, or -1.
  static int OnlyChange(const BoundCall& a, const BoundCall& b) {
    if (a.signature->op != b.signature->op || a.size() != b.size()) return -1;
    const auto [first, second] = std::ranges::mismatch(a.values, b.values);
    if (first == a.values.end() || !std::equal(first + 1, a.values.end(), second + 1)) return -1;
    return static_cast<int>(first - a.values.begin());
  }

  // Rows of two or three, as points and colours are, belong to what an op is for.
  static bool WidensATuple(const BoundCall& call, const BoundCall& example) {
    return std::ranges::any_of(MainSlots(example), [&](vary::Slot slot) {
      const Dims& usual = TensorAt(example, slot)->sizes;
      return usual.size() > 1 && usual.back() <= 3 &&
             TensorAt(call, slot)->sizes.back() > usual.back();
    });
  }

  static bool DiffersInSizesAlone(BoundCall call, const BoundCall& example) {
    if (call.signature->op != example.signature->op || call.size() != example.size()) return false;
    for (const vary::Slot slot : TensorSlots(call)) {
      const Tensor* own = TensorAt(example, slot);
      if (own != nullptr && own->rank() == TensorAt(call, slot)->rank())
        vary::Resize(*TensorAt(call, slot), own->sizes);
    }
    return call.values == example.values;
  }

  const OpContext& context_;
  const size_t pair_;
  std::vector<BoundCall> taken_;
};

}  // namespace

absl::Status WeighRefusals(OpContext& context, OpRun& run) {
  const Op& op = context.op();
  if (!run.relations || !op.IsCustom()) return absl::OkStatus();
  METAGATE_ASSIGN_OR_RETURN(std::vector<Case> examples,
                            run.cases.Collect(run.cases.Of(Part::kExample).Spread(8)));
  for (const Part& part : run.cases.parts())
    examples.insert(examples.end(), part.seeds.begin(), part.seeds.end());
  for (size_t pair = 0; pair < run.pairs.size(); ++pair) {
    PairRun& sets = run.pairs[pair];
    const CaseSet strict = sets.warning[Kind::kRejects] - run.invalid - sets.under_checks;
    if (strict.empty()) continue;
    const RefusalJudge judge(context, sets, pair);
    CaseSet harmful;
    for (const auto& [index, seen] : sets.seen) {
      if (!strict.Contains(index)) continue;
      const BoundCall call = vary::Bind(op, seen.call);
      METAGATE_ASSIGN_OR_RETURN(bool harms, judge.RefusesAFeature(call));
      for (const Case& example : examples) {
        if (harms || run.unusual.Contains(index)) break;
        METAGATE_ASSIGN_OR_RETURN(harms, judge.RefusesAPinnedSize(call, vary::Bind(op, example)));
      }
      if (harms) harmful.Insert(index);
    }
    // All that the same check refuses has that cause.
    std::set<std::string> checks;
    for (const size_t index : harmful.Members())
      checks.insert(RefusalKey(sets.seen.at(index).predicted));
    for (const auto& [index, seen] : sets.seen) {
      if (strict.Contains(index) && !run.unusual.Contains(index) &&
          checks.contains(RefusalKey(seen.predicted)))
        harmful.Insert(index);
    }
    sets.warning[Kind::kRejects] -= harmful;
  }
  return absl::OkStatus();
}

}  // namespace metagate
