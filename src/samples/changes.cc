#include "metagate/samples/changes.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/core/notation.h"
#include "metagate/samples/reduce.h"
#include "metagate/samples/vary/bound_call.h"

namespace metagate {
namespace {

using vary::BoundCall;

void AddChanges(const std::string& name, const Value& was, const Value& is,
                std::vector<std::string>& changes) {
  if (was == is) return;
  const auto add = [&](absl::string_view what, const auto& from, const auto& to) {
    if (from != to) changes.push_back(absl::StrCat(name, what, " ", from, " → ", to));
  };
  const List *old_list = was.As<List>(), *list = is.As<List>();
  if (old_list != nullptr && list != nullptr && old_list->size() == list->size()) {
    for (size_t i = 0; i < list->size(); ++i)
      AddChanges(absl::StrCat(name, "[", i, "]"), (*old_list)[i], (*list)[i], changes);
    return;
  }
  const Tensor *from = was.As<Tensor>(), *to = is.As<Tensor>();
  if (from == nullptr || to == nullptr) return add("", ToString(was), ToString(is));
  const auto tuple = [](const Dims& dims) {
    return absl::StrCat("[", absl::StrJoin(dims, ","), "]");
  };
  const size_t before = changes.size();
  add(".dtype", Name(from->dtype), Name(to->dtype));
  if (from->rank() != to->rank()) add(".shape", tuple(from->sizes), tuple(to->sizes));
  for (int dim = 0; dim < to->rank() && from->rank() == to->rank(); ++dim)
    add(absl::StrCat(".size(", dim, ")"), from->sizes[dim], to->sizes[dim]);
  if (from->strides != DefaultStrides(from->sizes) || to->strides != DefaultStrides(to->sizes))
    add(".stride()", tuple(from->strides), tuple(to->strides));
  add(".storage_offset()", from->offset, to->offset);
  if (from->values != to->values) changes.push_back("the values of " + name);
  if (changes.size() == before) add("", ToString(was), ToString(is));
}

}  // namespace

std::string ChangesFrom(const Op& op, absl::Span<const Case> examples, const Case& call) {
  constexpr size_t kMostChanges = 6;
  if (examples.empty()) return "";
  const auto distance = [&](const Case& each) { return DistanceFrom(op, {&each, 1}, call); };
  const BoundCall example = vary::Bind(op, *std::ranges::min_element(examples, {}, distance));
  const BoundCall bound = vary::Bind(op, call);
  if (example.signature->op != call.op)
    return absl::StrCat("the overload ", example.signature->op.view(), " → ", call.op.view());
  std::vector<std::string> changes;
  for (int i = 0; i < std::min(bound.size(), example.size()); ++i)
    AddChanges(bound.parameter(i).name.str(), example.values[i], bound.values[i], changes);
  if (changes.size() > kMostChanges) {
    changes[kMostChanges - 1] = absl::StrCat("and ", changes.size() - kMostChanges + 1, " more");
    changes.resize(kMostChanges);
  }
  return absl::StrJoin(changes, ", ");
}

}  // namespace metagate
