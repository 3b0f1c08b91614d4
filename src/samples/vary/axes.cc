#include "metagate/samples/vary/axes.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <utility>

#include "metagate/core/contains.h"
#include "metagate/core/limits.h"

namespace metagate::vary {
namespace {

// Every place of the call that holds a size, the tensors' first.
std::vector<Place> Places(const BoundCall& call) {
  std::vector<Place> places;
  for (const Slot slot : TensorSlots(call)) {
    for (int dim = 0; dim < TensorAt(call, slot)->rank(); ++dim) places.push_back({slot, dim});
  }
  for (int i = 0; i < call.size(); ++i) {
    const Parameter& parameter = call.parameter(i);
    if (parameter.type != Parameter::kInt) continue;
    const List* list = call.values[i].As<List>();
    for (int element = -1; element < (list != nullptr ? std::ssize(*list) : 0); ++element) {
      const int64_t size = SizeAt(call, {{i, element}});
      if (size > (NamesDimensions(parameter) ? 5 : 0) && size <= kMaxElements) {
        places.push_back({{i, element}});
      }
    }
  }
  return places;
}

Axis Join(Axis axis, const Axis& more) {
  for (const Link& link : more) {
    if (std::ranges::count(axis, link.place, &Link::place) == 0) axis.push_back(link);
  }
  return axis;
}

// Groups of places whose sizes might be multiples or parts of `size`, or lie a fixed step from it.
std::vector<Axis> RelatedSizes(const BoundCall& call, const std::vector<Place>& places,
                               int64_t size) {
  constexpr int kMostGroups = 12;
  Axis multiples;
  Axis parts;
  std::vector<Axis> scaled;
  std::vector<Axis> shifted;
  const auto add = [&](std::vector<Axis>& groups, const Link& link) {
    const auto group = std::ranges::find_if(groups, [&](const Axis& axis) {
      return SizeAt(call, axis[0].place) == SizeAt(call, link.place);
    });
    if (group != groups.end()) {
      group->push_back(link);
    } else if (groups.size() < kMostGroups) {
      groups.push_back({link});
    }
  };
  for (const Place place : places) {
    const int64_t other = SizeAt(call, place);
    if (other == size || other == 0 || size == 0) continue;
    if (other % size == 0 || size % other == 0) {
      const Link link = other > size ? Link{place, other / size} : Link{place, 1, size / other};
      add(scaled, link);
      if (other > 1) (other > size ? multiples : parts).push_back(link);
    }
    add(shifted, {place, 1, 1, other - size});
  }
  std::ranges::stable_sort(shifted, {}, [](const Axis& axis) { return std::abs(axis[0].plus); });
  std::vector<Axis> groups = scaled;
  groups.insert(groups.end(), {multiples, parts, Join(multiples, parts)});
  groups.insert(groups.end(), shifted.begin(), shifted.end());
  // As the height and width of the gradient of a pooling, which are equal but not coupled.
  for (const std::vector<Axis>* some : {&scaled, &shifted}) {
    for (const Axis& group : *some) {
      for (int i = 0; group.size() > 1 && i < std::min<int>(group.size(), 4); ++i) {
        groups.push_back({group[i]});
      }
    }
  }
  return groups;
}

bool SamePlaces(const Axis& a, const Axis& b) {
  return a.size() == b.size() && Join(a, b).size() == a.size();
}

}  // namespace

std::vector<Axis> GuessAxes(const BoundCall& call, Place anchor) {
  constexpr int kMostPaired = 8;
  const std::vector<Place> places = Places(call);
  const int64_t size = SizeAt(call, anchor);
  const auto from_right = [&](Place place) {
    return place.dim < 0 ? 0 : TensorAt(call, place.slot)->rank() - place.dim;
  };
  const auto equal_where = [&](absl::FunctionRef<bool(Place)> keep) {
    Axis axis = {{anchor}};
    for (const Place place : places) {
      if (place != anchor && SizeAt(call, place) == size && keep(place)) axis.push_back({place});
    }
    return axis;
  };
  const Axis right = equal_where([&](Place p) { return from_right(p) == from_right(anchor); });
  const Axis tensors = equal_where([](Place p) { return p.dim >= 0; });
  const Axis all = equal_where([](Place) { return true; });
  const int paired = std::min<int>(all.size(), kMostPaired);
  std::vector<Axis> guesses = {
      {{anchor}}, right, equal_where([&](Place p) { return p.dim == anchor.dim; })};
  for (int i = 1; i < paired; ++i) guesses.push_back({all[0], all[i]});
  for (int i = 1; i < paired; ++i) guesses.push_back(Join(right, {all[i]}));
  guesses.insert(guesses.end(),
                 {equal_where([&](Place p) { return p.slot != anchor.slot; }), tensors, all});
  for (const Axis& related : RelatedSizes(call, places, size)) {
    for (const Axis* equal : {&tensors, &all, &right}) guesses.push_back(Join(*equal, related));
    guesses.push_back(Join({{anchor}}, related));
  }
  for (int i = 1; i < paired; ++i) {
    for (int j = 1; j < i; ++j) guesses.push_back({all[0], all[j], all[i]});
  }
  std::vector<Axis> distinct;
  for (Axis& guess : guesses) {
    if (!Contains(distinct, guess)) distinct.push_back(std::move(guess));
  }
  return distinct;
}

int64_t SizeAt(const BoundCall& call, Place place) {
  if (place.dim >= 0) {
    const Tensor* tensor = TensorAt(call, place.slot);
    return tensor != nullptr && place.dim < tensor->rank() ? tensor->sizes[place.dim] : -1;
  }
  const Value* value = ValueAt(call, place.slot);
  return value != nullptr && value->As<int64_t>() != nullptr ? *value->As<int64_t>() : -1;
}

BoundCall WithSize(const BoundCall& call, const Axis& axis, int64_t size) {
  BoundCall changed = call;
  for (const Link& link : axis) {
    if (SizeAt(call, link.place) < 0) continue;
    const int64_t linked = (size * link.times + link.over - 1) / link.over + link.plus;
    if (linked < 0) return call;
    if (link.place.dim < 0) {
      *ValueAt(changed, link.place.slot) = linked;
      continue;
    }
    changed = Resized(std::move(changed), {link.place.slot},
                      [&](Dims& sizes) { sizes[link.place.dim] = linked; });
  }
  return changed;
}

Axis EqualSizes(const BoundCall& call, int64_t size) {
  Axis axis;
  for (const Place place : Places(call)) {
    if (place.dim >= 0 && SizeAt(call, place) == size) axis.push_back({place});
  }
  return axis;
}

std::vector<Axis> FindAxes(const BoundCall& call, int effort, Prober& prober) {
  constexpr int kMostAxes = 24;
  std::vector<Axis> axes;
  const auto add = [&](const Axis& axis) {
    if (std::ranges::none_of(axes, [&](const Axis& had) { return SamePlaces(had, axis); })) {
      axes.push_back(axis);
    }
  };
  Axis covered;
  for (const Slot slot : MainSlots(call)) {
    for (int dim = 0; dim < TensorAt(call, slot)->rank() && axes.size() < kMostAxes; ++dim) {
      const Place anchor{slot, dim};
      if (std::ranges::count(covered, anchor, &Link::place) > 0) continue;
      const int64_t size = SizeAt(call, anchor);
      std::vector<Axis> guesses = GuessAxes(call, anchor);
      if (guesses.size() > effort) guesses.resize(effort);
      // Doubling keeps a size a multiple of whatever it had to be a multiple of.
      Alternatives alternatives;
      for (const Axis& guess : guesses) {
        BoundCall alternative = WithSize(call, guess, std::max<int64_t>(2 * size, 2));
        if (!CheckLimits(ToCase(alternative)).ok()) break;
        alternatives.push_back(std::move(alternative));
      }
      const int found = prober.FirstValid({alternatives})[0];
      const Axis axis = found >= 0 ? guesses[found] : Join({{anchor}}, EqualSizes(call, size));
      add(axis);
      // A size of 1 that follows a larger one may well be free too.
      for (const Link& link : axis) {
        if (found >= 0 && link.over == 1) covered.push_back(link);
      }
    }
  }
  for (const int64_t size : DistinctSizes(call)) add(EqualSizes(call, size));
  return axes;
}

BoundCall Shrink(BoundCall call, Prober& prober) {
  constexpr int64_t kSmallEnough = 2048;
  constexpr int kMostGuesses = 16;
  Dims sizes = DistinctSizes(call);
  std::ranges::sort(sizes, std::greater<>());
  int64_t smallest = 3;
  for (const int64_t size : sizes) {
    if (LargestTensor(call) <= kSmallEnough || size <= 4) break;
    const Axis equal = EqualSizes(call, size);
    if (equal.empty()) continue;
    std::vector<Axis> guesses = GuessAxes(call, equal[0].place);
    std::erase_if(guesses,
                  [&](const Axis& guess) { return Join(guess, equal).size() > guess.size(); });
    if (guesses.size() > kMostGuesses) guesses.resize(kMostGuesses);
    while (Contains(DistinctSizes(call), smallest)) ++smallest;
    Alternatives alternatives;
    for (const int64_t small : Dims{smallest, 8, 16, 32, 128, 256, size / 8, size / 2}) {
      if (small >= size || small < 2) continue;
      for (const Axis& guess : guesses) {
        BoundCall alternative = WithSize(call, guess, small);
        if (alternative.values != call.values) alternatives.push_back(std::move(alternative));
      }
    }
    if (const int found = prober.FirstValid({alternatives}, /*for_all_sides=*/true)[0]; found >= 0)
      call = alternatives[found];
  }
  return call;
}

}  // namespace metagate::vary
