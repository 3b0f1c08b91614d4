#include "metagate/core/observes.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "metagate/core/text.h"

namespace metagate {
namespace {

struct Observable {
  absl::string_view name;
  bool Observes::* field;
};
constexpr Observable kObservables[] = {{"values", &Observes::values},
                                       {"writes", &Observes::writes},
                                       {"aliases", &Observes::aliases},
                                       {"launches", &Observes::launches}};

}  // namespace

std::vector<std::string> Names(Observes observes) {
  std::vector<std::string> names;
  for (const auto& [name, field] : kObservables) {
    if (observes.*field) names.emplace_back(name);
  }
  return names;
}

absl::StatusOr<Observes> ParseObserves(absl::Span<const std::string> names) {
  Observes observes = {false, false, false, false};
  for (const std::string& name : names) {
    const std::string plain = absl::AsciiStrToLower(absl::StripAsciiWhitespace(name));
    const Observable* found = std::ranges::find(kObservables, plain, &Observable::name);
    if (found == std::end(kObservables)) {
      return BadInput(UnknownName("thing to observe", plain, Names({true, true, true, true})));
    }
    observes.*found->field = true;
  }
  return observes;
}

}  // namespace metagate
