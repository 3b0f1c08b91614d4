#include "metagate/gate/triage/evidence_finder.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/gate/triage/signs.h"

namespace metagate {
namespace {

using vary::BoundCall;
using vary::Place;
using vary::Slot;

std::vector<int64_t> ElementsOfOutputs(const Outcome& outcome) {
  std::vector<int64_t> counts;
  for (const Output& output : outcome.outputs) {
    if (const Tensor* tensor = output.value.As<Tensor>()) counts.push_back(Elements(*tensor));
  }
  return counts;
}

bool HasWrongValues(const Outcome& real) {
  return real.Find<remark::LayoutMatters>() || real.Find<remark::Unwritten>();
}

Case InRowMajor(Case call) {
  ForEachMutableTensor(call, [](Tensor& each) { each.strides = DefaultStrides(each.sizes); });
  return call;
}

// The flags, the strings and the optionals that are left out, which may change what sizes mean.
std::string ModeOf(const BoundCall& call) {
  std::string mode;
  for (const Value& value : call.values) {
    const bool counts = value.As<bool>() || value.As<std::string>() || value.As<None>();
    absl::StrAppend(&mode, counts ? ToString(value) : "", ",");
  }
  return mode;
}

enum class IntUse : uint8_t {
  kUnknown,
  kSaysWhatToMake,  // The output follows it, and a larger one is refused or seen to do no harm.
  kTakenOnTrust,    // With a larger one the kernel leaves its arguments, or dies.
};

class EvidenceFinder {
 public:
  EvidenceFinder(const OpContext& context, const OpRun& run, size_t pair)
      : context_(context), run_(run), pair_(pair) {}

  // Adds those of the cases that are invalid. The pair's kernel has taken them all.
  absl::Status AddInvalid(const CaseSet& suspects, const CaseSet& differing, OpRun& run) {
    METAGATE_ASSIGN_OR_RETURN(
        const std::vector<Case> examples,
        run_.cases.Collect((run_.cases.Of(Part::kExample) & run_.pairs[pair_].real_ok).Spread(1)));
    if (examples.empty()) return absl::OkStatus();
    example_ = vary::Bind(context_.op(), examples[0]);
    METAGATE_ASSIGN_OR_RETURN(const auto usual, AskForEvidence(context_, pair_, examples));
    usual_ = usual[0];
    METAGATE_ASSIGN_OR_RETURN(const std::vector<Case> cases, run_.cases.Collect(suspects));
    METAGATE_ASSIGN_OR_RETURN(const auto said, AskForEvidence(context_, pair_, cases));
    const std::vector<size_t> indices = suspects.Members();
    std::vector<std::vector<Excess>> used(cases.size());
    for (size_t i = 0; i < cases.size(); ++i) {
      const Departure departure = run_.relations->Of(cases[i]);
      const BoundCall call = vary::Bind(context_.op(), cases[i]);
      const bool leaves = said[i].Find<remark::Outside>() && !usual_.Find<remark::Outside>();
      if (leaves) run.outside.Insert(indices[i]);
      bool invalid = leaves && !departure.keeps_all();
      Outcome real = said[i];
      AddWhatChecksSaw(indices[i], real);
      if (!invalid && !departure.broken.empty() && HasWrongValues(real)) {
        METAGATE_ASSIGN_OR_RETURN(invalid, LeavesInRowMajor(cases[i]));
      }
      for (const Relation* relation : departure.broken) {
        if (relation->topic == Relation::kSizeInInt) {
          METAGATE_ASSIGN_OR_RETURN(const IntUse use, UseOfInt(relation->second.slot));
          invalid |= use != IntUse::kSaysWhatToMake;
        }
        invalid |= ShowsASlip({example_, usual_}, {call, real}, *relation);
        if (invalid || !differing.Contains(indices[i])) continue;
        if (departure.firm && call.signature->op == example_.signature->op) {
          METAGATE_ASSIGN_OR_RETURN(invalid, ExplainsAFailedCheck(*relation, real));
        }
        if (invalid) continue;
        const std::optional<Excess> excess = ExcessOf(*relation, call);
        if (!excess) continue;
        METAGATE_ASSIGN_OR_RETURN(const auto ignores, Ignores(*excess, call, said[i]));
        invalid = ignores == true;
        if (invalid && !Contains(run.ignored, *excess)) run.ignored.push_back(*excess);
        if (ignores == false && relation->topic == Relation::kEqualSizes)
          used[i].push_back(*excess);
      }
      if (invalid) run.invalid.Insert(indices[i]);
    }
    // An added dimension of size 1 and a call with several slips may give no evidence,
    // so they go by the calls that break the same relations.
    for (size_t i = 0; i < cases.size(); ++i) {
      const Departure departure = run_.relations->Of(cases[i]);
      const BoundCall call = vary::Bind(context_.op(), cases[i]);
      for (const Relation* relation : departure.broken) {
        const auto excess = ExcessOf(*relation, call);
        if (excess && Contains(run.ignored, *excess) && !Contains(used[i], *excess))
          run.invalid.Insert(indices[i]);
      }
    }
    return absl::OkStatus();
  }

 private:
  // A kernel that copies a strided input runs past that copy, where nothing watches.
  absl::StatusOr<bool> LeavesInRowMajor(const Case& call) const {
    const std::vector<Case> calls = {InRowMajor(ToCase(example_)), InRowMajor(call)};
    if (calls[1] == call) return false;
    METAGATE_ASSIGN_OR_RETURN(const auto said, AskForEvidence(context_, pair_, calls));
    return !said[0].Find<remark::Outside>() && said[1].Find<remark::Outside>();
  }

  // What the kernel does with an int that equals a size of the example.
  absl::StatusOr<IntUse> UseOfInt(Slot slot) {
    const auto [known, is_new] = uses_of_ints_.try_emplace(slot.parameter, IntUse::kUnknown);
    const Value* value = ValueAt(example_, slot);
    if (!is_new || value == nullptr || !value->As<int64_t>() || !usual_.ok()) return known->second;
    const int64_t size = *value->As<int64_t>();
    std::vector<Case> calls;
    for (const int64_t other : {2 * size, size + 1, size / 2}) {
      BoundCall call = example_;
      *ValueAt(call, slot) = other;
      calls.push_back(ToCase(call));
    }
    METAGATE_ASSIGN_OR_RETURN(const auto said, AskForEvidence(context_, pair_, calls));
    const bool watched =
        usual_.Find<remark::Digest>() && !IsOnAccelerator(&context_.sides().RealOf(pair_));
    const auto is_harmless = [&](const Outcome& larger) {
      return larger.refused() || (watched && larger.ok() && !larger.Find<remark::Outside>());
    };
    const auto follows = [&](const Outcome& other) {
      return other.ok() && ElementsOfOutputs(other) != ElementsOfOutputs(usual_);
    };
    const auto is_harmful = [&](const Outcome& larger) { return watched && !is_harmless(larger); };
    if (is_harmless(said[0]) && is_harmless(said[1]) && std::ranges::any_of(said, follows))
      known->second = IntUse::kSaysWhatToMake;
    if (is_harmful(said[0]) && is_harmful(said[1]) && !usual_.Find<remark::Outside>())
      known->second = IntUse::kTakenOnTrust;
    return known->second;
  }

  // Evidence is asked of the plain call, but the case may be under a check.
  void AddWhatChecksSaw(size_t index, Outcome& real) const {
    for (size_t pair = 0; pair < run_.pairs.size(); ++pair) {
      const PairRun& sets = run_.pairs[pair];
      if (&context_.sides().RealOf(pair) == &context_.sides().RealOf(pair_) &&
          sets.under_checks.Contains(index) && sets.seen.contains(index))
        std::ranges::copy(sets.seen.at(index).real.remarks, std::back_inserter(real.remarks));
    }
  }

  // Whether wrong values come of a dtype that the kernel takes on trust, or a backward that raises
  // of an int or of indices that must fit a size.
  absl::StatusOr<bool> ExplainsAFailedCheck(const Relation& relation, const Outcome& real) {
    if (HasWrongValues(real)) return TakesDtypeOnTrust(relation);
    if (!BackwardRaises(real) || relation.topic != Relation::kEqualSizes) return false;
    if (relation.second.dim < 0) {
      METAGATE_ASSIGN_OR_RETURN(const IntUse use, UseOfInt(relation.second.slot));
      return use != IntUse::kSaysWhatToMake;
    }
    return IndicesMustFit(relation);
  }

  // Whether one of the relation's sizes is that of indices, more of which make no more output.
  absl::StatusOr<bool> IndicesMustFit(const Relation& relation) {
    const auto [known, is_new] = indices_must_fit_.try_emplace(&relation, false);
    if (!is_new) return known->second;
    for (const Place place : {relation.first, relation.second}) {
      const Tensor* tensor = TensorAt(example_, place.slot);
      if (SizeAt(example_, place) < 0 ||
          (tensor->dtype != Dtype::kI32 && tensor->dtype != Dtype::kI64))
        continue;
      // The indices of a gather say what to make, and are as many as its rows only by chance.
      const BoundCall more =
          vary::Resized(example_, {place.slot}, [&](Dims& sizes) { ++sizes[place.dim]; });
      METAGATE_ASSIGN_OR_RETURN(const auto said, AskForEvidence(context_, pair_, {ToCase(more)}));
      return known->second =
                 !said[0].ok() || ElementsOfOutputs(said[0]) == ElementsOfOutputs(usual_);
    }
    return false;
  }

  // Whether the kernel has left an argument, or died, where only dtypes broke this relation.
  absl::StatusOr<bool> TakesDtypeOnTrust(const Relation& relation) const {
    const auto is_of_dtypes = [](const Relation* each) {
      return !each->firm || each->topic == Relation::kCategory ||
             each->topic == Relation::kEqualDtypes;
    };
    if (!relation.firm || !is_of_dtypes(&relation) || usual_.Find<remark::Outside>()) return false;
    METAGATE_ASSIGN_OR_RETURN(const std::vector<Case> harmful,
                              run_.cases.Collect(run_.outside | run_.died));
    return std::ranges::any_of(harmful, [&](const Case& call) {
      const Departure departure = run_.relations->Of(call);
      return Contains(departure.broken, &relation) &&
             std::ranges::all_of(departure.broken, is_of_dtypes);
    });
  }

  // The places of the relation's sizes in the call: the smaller, and then the larger.
  std::optional<std::pair<Place, Place>> Unequal(const Relation& relation,
                                                 const BoundCall& call) const {
    const auto first = FromTheEnd(example_, call, relation.first);
    const auto second = FromTheEnd(example_, call, relation.second);
    if (!first || !second) return std::nullopt;
    if (SizeAt(call, *first) < SizeAt(call, *second)) return std::pair(*first, *second);
    return std::pair(*second, *first);
  }

  std::optional<Excess> ExcessOf(const Relation& relation, const BoundCall& call) const {
    if (call.signature->op != example_.signature->op) return std::nullopt;
    if (relation.topic == Relation::kRank) {
      const Tensor* usual = TensorAt(example_, relation.first.slot);
      if (usual == nullptr || TensorAt(call, relation.first.slot)->rank() <= usual->rank())
        return std::nullopt;
      return Excess{&relation, relation.first.slot};
    }
    if (relation.topic == Relation::kWidth) {
      const Tensor *usual = TensorAt(example_, relation.first.slot),
                   *own = TensorAt(call, relation.first.slot);
      if (usual == nullptr || usual->rank() < 2 || own->sizes.back() <= usual->sizes.back())
        return std::nullopt;
      return Excess{&relation, relation.first.slot, ModeOf(call)};
    }
    if (relation.topic != Relation::kEqualSizes) return std::nullopt;
    const auto places = Unequal(relation, call);
    if (!places || places->second.dim < 0) return std::nullopt;
    return Excess{&relation, places->second.slot, ModeOf(call)};
  }

  // A kernel may count its dimensions from either end, and one that counts from the front may walk
  // the memory as if the excess were not there.
  BoundCall Without(const Excess& excess, BoundCall call, bool from_the_front) const {
    Tensor& own = *TensorAt(call, excess.slot);
    const int rank = TensorAt(example_, excess.slot)->rank();
    if (excess.relation->topic == Relation::kEqualSizes) {
      const auto [less, more] = *Unequal(*excess.relation, call);
      own.sizes[more.dim] = SizeAt(call, less);
    } else if (excess.relation->topic == Relation::kWidth) {
      own.sizes.back() = TensorAt(example_, excess.slot)->sizes.back();
    } else if (from_the_front) {
      own.sizes.resize(rank);
    } else {
      for (Dims* dims : {&own.sizes, &own.strides}) dims->erase(dims->begin(), dims->end() - rank);
    }
    if (from_the_front) own.strides = DefaultStrides(own.sizes);
    return call;
  }

  // Whether the values of this tensor change the example's result.
  absl::StatusOr<bool> Reads(Slot slot) {
    const auto [known, is_new] = reads_.try_emplace({slot.parameter, slot.element}, false);
    if (!is_new) return known->second;
    BoundCall refilled = example_;
    TensorAt(refilled, slot)->values = Symbol("[1,0,0,1,1]");
    METAGATE_ASSIGN_OR_RETURN(const auto said, AskForEvidence(context_, pair_, {ToCase(refilled)}));
    return known->second = !ComputeTheSame(said[0], usual_);
  }

  // Whether the kernel walks the memory as if the rows had the example's width. One that only
  // ignores further columns may mean to, and one width may give the same by chance.
  absl::StatusOr<bool> MissesItsRows(const Excess& excess) {
    const auto [known, is_new] = misses_rows_.try_emplace(excess.relation, false);
    if (!is_new) return known->second;
    for (const int times : {1, 2}) {
      const BoundCall wider = vary::Resized(
          example_, {excess.slot}, [&](Dims& sizes) { sizes.back() = times * sizes.back() + 1; });
      METAGATE_ASSIGN_OR_RETURN(
          const auto said,
          AskForEvidence(context_, pair_,
                         {ToCase(wider), ToCase(Without(excess, wider, /*from_the_front=*/true)),
                          ToCase(Without(excess, wider, /*from_the_front=*/false))}));
      if (!ComputeTheSame(said[0], said[1]) || !said[2].ok() || ComputeTheSame(said[0], said[2]))
        return false;
    }
    return known->second = true;
  }

  // Whether the call computes the same without the excess, if that can be told.
  absl::StatusOr<std::optional<bool>> Ignores(const Excess& excess, const BoundCall& call,
                                              const Outcome& real) {
    const std::vector<int64_t> counts = ElementsOfOutputs(real);
    if (!real.Find<remark::Digest>() || (!counts.empty() && std::ranges::max(counts) == 0))
      return std::nullopt;
    if (excess.relation->topic == Relation::kWidth) {
      METAGATE_ASSIGN_OR_RETURN(const bool misses, MissesItsRows(excess));
      return misses ? std::optional(true) : std::nullopt;
    }
    if (const Relation& relation = *excess.relation; !relation.firm) {
      // An int that is not named like a size may state one all the same.
      if (relation.second.dim >= 0) return std::nullopt;
      METAGATE_ASSIGN_OR_RETURN(const IntUse use, UseOfInt(relation.second.slot));
      if (use != IntUse::kTakenOnTrust) return std::nullopt;
    }
    // A kernel that ignores the whole tensor, or computes nothing, shows nothing of the part.
    METAGATE_ASSIGN_OR_RETURN(const bool reads, Reads(excess.slot));
    if (!reads) return std::nullopt;
    bool differs = true;
    for (const bool from_the_front : {false, true}) {
      const BoundCall less = Without(excess, call, from_the_front);
      if (Elements(*TensorAt(less, excess.slot)) == Elements(*TensorAt(call, excess.slot))) {
        differs = false;
        continue;
      }
      METAGATE_ASSIGN_OR_RETURN(const auto said, AskForEvidence(context_, pair_, {ToCase(less)}));
      if (ComputeTheSame(said[0], real)) return true;
      const auto* digest = said[0].Find<remark::Digest>();
      differs &= digest != nullptr && !said[0].Find<remark::Outside>() &&
                 digest->value != real.Find<remark::Digest>()->value;
    }
    return differs ? std::optional(false) : std::nullopt;
  }

  const OpContext& context_;
  const OpRun& run_;
  const size_t pair_;
  BoundCall example_;
  Outcome usual_;
  std::map<int, IntUse> uses_of_ints_;         // By parameter.
  std::map<std::pair<int, int>, bool> reads_;  // By slot.
  std::map<const Relation*, bool> misses_rows_;
  std::map<const Relation*, bool> indices_must_fit_;
};

}  // namespace

absl::Status FindEvidence(OpContext& context, size_t pair, const CaseSet& suspects,
                          const CaseSet& differing, OpRun& run) {
  METAGATE_RETURN_IF_ERROR(EvidenceFinder(context, run, pair).AddInvalid(suspects, differing, run));
  // An invalid call may have damaged the worker, and so have spoilt the evidence against others.
  const CaseSet left = (suspects & differing & run.unusual) - run.invalid;
  if (left.empty() || run.invalid.empty()) return absl::OkStatus();
  context.ReplaceWorkers();
  return EvidenceFinder(context, run, pair).AddInvalid(left, differing, run);
}

}  // namespace metagate
