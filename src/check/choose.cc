#include "metagate/check/choose.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "metagate/conditions/facts.h"
#include "metagate/core/case_set.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"

namespace metagate {
namespace {

std::vector<std::string> FeaturesOf(const Case& call, int aspects) {
  std::vector<std::string> features = {call.op.str()};
  const auto add = [&](Aspect aspect, const auto&... words) {
    if ((aspects & aspect) != 0) features.push_back(absl::StrCat(int{aspect}, " ", words...));
  };
  int n = 0;
  ForEachTensor(call, [&](const Tensor& tensor) {
    add(kDtypes, ++n, Name(tensor.dtype));
    // A size of 0 or 1 can hide a fault, so it does not stand for its rank or its layout.
    const bool slight = std::ranges::any_of(tensor.sizes, [](int64_t size) { return size < 2; });
    add(kShapes, n, " rank ", tensor.rank(), slight ? " slight" : "");
    for (int dim = 0; dim < tensor.rank(); ++dim) {
      const int64_t size = tensor.sizes[dim];
      add(kShapes, n, " ", dim, " ", size < 2 ? size : size > 64 ? 4 : 2 + size % 2);
    }
    add(kLayouts, n, " ",
        slight ? uint64_t{Contains(tensor.sizes, 0)} : conditions::LayoutOf(tensor).traits);
  });
  add(kOtherArguments, n, " tensors");
  for (size_t i = 0; i < call.args.size(); ++i) {
    const auto& [keyword, value] = call.args[i];
    const List* list = value.As<List>();
    const auto* number = value.As<int64_t>();
    if (value.As<Tensor>() != nullptr) continue;
    add(kOtherArguments, i, keyword.view(), " ",
        list != nullptr      ? absl::StrCat(list->size())
        : number != nullptr  ? absl::StrCat(std::clamp<int64_t>(*number, -1, 2))
        : value.As<double>() ? "float"
                             : ToString(value));
  }
  return features;
}

}  // namespace

std::vector<Case> DiverseCases(absl::Span<const Case> cases, int aspects, size_t most) {
  if (cases.size() <= most) return {cases.begin(), cases.end()};
  std::vector<std::vector<std::string>> fresh;
  for (const Case& call : cases) fresh.push_back(FeaturesOf(call, aspects));
  std::vector<Case> chosen;
  CaseSet taken;
  for (size_t next = 0; chosen.size() < most && !fresh[next].empty();) {
    chosen.push_back(cases[next]);
    taken.Insert(next);
    const absl::flat_hash_set<std::string> seen(fresh[next].begin(), fresh[next].end());
    for (auto& features : fresh)
      std::erase_if(features, [&](const std::string& feature) { return seen.contains(feature); });
    next = std::ranges::max_element(fresh, {}, &std::vector<std::string>::size) - fresh.begin();
  }
  for (const size_t i :
       (CaseSet::FirstOf(cases.size()) - taken).Spread(most - chosen.size()).Members())
    chosen.push_back(cases[i]);
  return chosen;
}

std::vector<Case> CasesWith(absl::Span<const Case> cases,
                            absl::FunctionRef<bool(const Tensor&)> some) {
  std::vector<Case> found;
  std::ranges::copy_if(cases, std::back_inserter(found),
                       [&](const Case& call) { return HasTensor(call, some); });
  return found;
}

absl::Status CheckRun::RunDiverse(absl::Span<const Case> cases, int aspects, size_t most,
                                  const Value& setting) {
  constexpr size_t kMoreIfFailing = 6;
  for (const size_t count : {most, kMoreIfFailing * most}) {
    std::vector<Case> chosen = DiverseCases(cases, aspects, count);
    for (Case& call : chosen) call = With(std::move(call), which, setting);
    METAGATE_RETURN_IF_ERROR(Run(std::move(chosen)));
    if (Found(kItsOwn, /*with_warnings=*/false) == 0) break;
  }
  return absl::OkStatus();
}

}  // namespace metagate
