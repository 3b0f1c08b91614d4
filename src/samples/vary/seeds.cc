#include <algorithm>
#include <string>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"
#include "metagate/samples/vary/explorer.h"

namespace metagate::vary {
namespace {

// What a value is like, leaving out what a variation changes most readily.
std::string KindOf(const Value& value) {
  if (const Tensor* tensor = value.As<Tensor>()) {
    return absl::StrCat("rank ", tensor->rank(), " ", static_cast<int>(CategoryOf(tensor->dtype)));
  }
  if (const List* list = value.As<List>()) {
    return absl::StrCat(std::min<size_t>(list->size(), 4), " of ",
                        list->empty() ? "" : KindOf(list->front()));
  }
  return IsScalar(value) && value.As<bool>() == nullptr ? "number" : ToString(value);
}

std::vector<std::string> Features(const BoundCall& call) {
  const absl::string_view op = call.signature->op.view();
  std::vector<std::string> features = {std::string(op)};
  for (int i = 0; i < call.size(); ++i) {
    features.push_back(absl::StrCat(op, " ", i, " ", KindOf(call.values[i])));
  }
  return features;
}

// How well faults show on it: best with a few dimensions of distinct sizes above 1, and small.
int Promise(const BoundCall& call) {
  const Dims sizes = DistinctSizes(call);
  const Tensor* main = MainTensor(call);
  int promise =
      std::min<int>(std::ranges::count_if(sizes, [](int64_t size) { return size > 1; }), 3);
  if (main != nullptr) promise += std::min(main->rank(), 3);
  if (Contains(sizes, 0)) promise -= 6;
  if (Contains(sizes, 1)) promise -= 1;
  if (LargestTensor(call) > 4096) promise -= 2;
  return promise;
}

}  // namespace

std::vector<BoundCall> ChooseSeeds(const std::vector<BoundCall>& examples, int count) {
  std::vector<std::vector<std::string>> features;
  std::vector<int> promise;
  for (const BoundCall& example : examples) {
    features.push_back(Features(example));
    promise.push_back(Promise(example));
  }
  std::vector<BoundCall> seeds;
  absl::flat_hash_set<std::string> seen;
  while (seeds.size() < count) {
    int best = -1;
    std::tuple<bool, int> best_score;
    for (int i = 0; i < examples.size(); ++i) {
      const int fresh =
          std::ranges::count_if(features[i], [&](const auto& f) { return !seen.contains(f); });
      const std::tuple score(!seen.contains(features[i][0]), 2 * fresh + promise[i]);
      if (fresh > 0 && (best < 0 || score > best_score)) best = i, best_score = score;
    }
    if (best < 0) break;
    seeds.push_back(examples[best]);
    seen.insert(features[best].begin(), features[best].end());
  }
  return seeds;
}

KnownValues ValuesInExamples(const BoundCall& seed, const std::vector<BoundCall>& examples) {
  constexpr int kMostValues = 8;
  KnownValues known(seed.size());
  for (const BoundCall& example : examples) {
    if (example.signature->op != seed.signature->op) continue;
    for (int i = 0; i < std::min(seed.size(), example.size()); ++i) {
      const Value& value = example.values[i];
      if (seed.parameter(i).type != Parameter::kTensor &&
          seed.parameter(i).name == example.parameter(i).name && known[i].size() < kMostValues &&
          value != seed.values[i] && std::ranges::count(known[i], value) == 0) {
        known[i].push_back(value);
      }
    }
  }
  return known;
}

}  // namespace metagate::vary
