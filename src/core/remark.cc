#include "metagate/core/remark.h"

#include <algorithm>
#include <utility>

#include "metagate/core/text.h"

namespace metagate {
namespace {

// In the order of the variant: each one's name, and how many fields it has.
constexpr std::pair<const char*, int> kRemarkForms[] = {
    {"writes", 1},   {"resizes", 2}, {"shares", 2},         {"range", 3},     {"follows_data", 2},
    {"fixes", 3},    {"guards", 3},  {"layout_matters", 1}, {"unwritten", 3}, {"fails", 3},
    {"unjudged", 1}, {"launch", 1},  {"notes", 1},          {"refuses", 2},   {"calls", 1},
    {"keeps", 1},    {"outside", 2}, {"lists", 1},          {"digest", 1},    {"mentions", 1}};

// Makes `remark` one of the form at `index`, unless it is, and visits its fields in order.
template <size_t I = 0>
void VisitFields(size_t index, Remark& remark, const auto& visit) {
  if constexpr (I + 1 < std::size(kRemarkForms)) {
    if (index != I) return VisitFields<I + 1>(index, remark, visit);
  }
  auto& fields = remark.index() == I ? std::get<I>(remark) : remark.emplace<I>();
  if constexpr (kRemarkForms[I].second == 1) {
    auto& [a] = fields;
    visit(a);
  } else if constexpr (kRemarkForms[I].second == 2) {
    auto& [a, b] = fields;
    visit(a), visit(b);
  } else {
    auto& [a, b, c] = fields;
    visit(a), visit(b), visit(c);
  }
}

}  // namespace

absl::string_view Name(const Remark& remark) { return kRemarkForms[remark.index()].first; }

List DetailsOf(Remark remark) {
  List details;
  VisitFields(remark.index(), remark, [&]<typename T>(const T& field) {
    if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      details.insert(details.end(), field.begin(), field.end());
    } else if constexpr (std::is_same_v<T, std::optional<int64_t>>) {
      details.push_back(field ? Value(*field) : None{});
    } else {
      details.emplace_back(field);
    }
  });
  while (!details.empty() && details.back() == Value(std::string())) details.pop_back();
  return details;
}

absl::StatusOr<Remark> MakeRemark(absl::string_view name, List details) {
  const auto* form = std::ranges::find_if(
      kRemarkForms, [&](const auto& row) { return absl::EqualsIgnoreCase(name, row.first); });
  if (form == std::end(kRemarkForms)) {
    std::vector<std::string> known;
    for (const auto& [each, fields] : kRemarkForms) known.emplace_back(each);
    return BadInput(UnknownName("remark", name, known));
  }
  Remark remark;
  auto next = details.begin();
  VisitFields(form - kRemarkForms, remark, [&]<typename T>(T& field) {
    if (next == details.end()) return;
    if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      while (next != details.end() && next->As<std::string>())
        field.push_back(*next++->As<std::string>());
    } else if constexpr (std::is_same_v<T, std::optional<int64_t>>) {
      if (next->As<int64_t>()) field = *next->As<int64_t>();
      if (field || next->As<None>()) ++next;
    } else if constexpr (std::is_same_v<T, Value>) {
      field = *next++;
    } else if (next->As<T>()) {
      field = *next++->As<T>();
    }
  });
  if (next == details.end()) return remark;
  return BadInput("these are not the details of ", form->first);
}

bool operator==(const Remark& a, const Remark& b) {
  return a.index() == b.index() && DetailsOf(a) == DetailsOf(b);
}

}  // namespace metagate
