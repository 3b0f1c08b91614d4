#include "metagate/expectations/symptom.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "metagate/check/check.h"
#include "metagate/conditions/clause.h"
#include "metagate/result/compare.h"

namespace metagate {
namespace {

constexpr absl::string_view kRefusalSays = "the refusal says: ";

struct Symptom {
  enum Topic : uint8_t { kOutput, kPredicted, kReal, kRank, kDimension, kAmount, kRefusal };

  Topic topic;  // A group keeps only its first symptom of each.
  std::string words;
  bool tells_cause = false;  // Failures that differ in it probably have different causes.
};

bool IsRowMajor(const Tensor& tensor) {
  return conditions::LayoutOf(tensor).Has(conditions::Trait::kRowMajor);
}

// All the symptoms of one failure. Within a topic, those most likely to be the rule come first.
class SymptomList {
 public:
  SymptomList(const Op& op, Kind kind, const Difference& failure) : facts_(op, failure.call) {
    const auto& [call, predicted, real] = failure;
    if (kind == Kind::kCrash) {
      Add(Symptom::kReal, real.died() ? "the real side dies" : "the meta side dies", true);
    } else if (kind == Kind::kMissing) {
      const bool no_kernel = real.status == Outcome::kMissing;
      Add(Symptom::kReal, no_kernel ? "the real side lacks the op" : "the meta side lacks the op");
    } else if (kind == Kind::kAccepts && HasNegativeSize(predicted)) {
      Add(Symptom::kPredicted, "a predicted size is negative", true);
    } else if (kind == Kind::kRejects || kind == Kind::kAccepts) {
      AddRefusal((real.ok() ? predicted : real).message);
    } else if (predicted.ok() && real.ok() && predicted.outputs.size() == real.outputs.size()) {
      AddOutputs(kind, predicted, real);
    }
  }

  std::vector<Symptom> Take() && { return std::move(symptoms_); }

 private:
  void Add(Symptom::Topic topic, std::string words, bool tells_cause = false) {
    symptoms_.push_back({topic, std::move(words), tells_cause});
  }

  // Runs of its first words, without those that quote a number. One check may word its start in
  // two ways, as "too many values to unpack" and "not enough values to unpack" are.
  void AddRefusal(absl::string_view message) {
    std::vector<absl::string_view> words =
        absl::StrSplit(message, absl::ByAnyChar(" \n\t()[],:;"), absl::SkipEmpty());
    std::erase_if(words, [](auto word) { return std::ranges::any_of(word, absl::ascii_isdigit); });
    const auto add = [&](size_t from, size_t count, bool tells_cause) {
      const auto run = absl::MakeSpan(words).subspan(from, count);
      Add(Symptom::kRefusal, absl::StrCat(kRefusalSays, absl::StrJoin(run, " ")), tells_cause);
    };
    if (words.empty()) return;
    add(0, 4, true);
    for (size_t from = 1; from <= 3 && from + 3 <= words.size(); ++from) add(from, 3, true);
    for (size_t count = 3; count > 0; --count) add(0, count, false);
  }

  // The tensor symptoms are those of the first output that is wrong.
  void AddOutputs(Kind kind, const Outcome& predicted, const Outcome& real) {
    std::vector<size_t> wrong;
    for (size_t i = 0; i < real.outputs.size(); ++i) {
      if ((CompareOutputs(predicted.outputs[i], real.outputs[i], /*exact_strides=*/false) &
           Bit(kind)) != 0)
        wrong.push_back(i);
    }
    if (wrong.empty()) return;
    if (wrong.size() == 1 && real.outputs.size() > 1) {
      Add(Symptom::kOutput, absl::StrCat("only output ", wrong[0], " is wrong"));
      if (wrong[0] + 1 == real.outputs.size())
        Add(Symptom::kOutput, "only the last output is wrong");
    }
    const Output& said = predicted.outputs[wrong[0]];
    const auto* said_tensor = said.value.As<Tensor>();
    const auto* real_tensor = real.outputs[wrong[0]].value.As<Tensor>();
    if (said_tensor == nullptr || real_tensor == nullptr) return;
    if (kind == Kind::kDtype) {
      AddDtype(Symptom::kPredicted, "the predicted dtype is ", said_tensor->dtype);
      AddDtype(Symptom::kReal, "the real dtype is ", real_tensor->dtype);
    } else if (kind == Kind::kShape) {
      AddShapes(said_tensor->sizes, real_tensor->sizes);
    } else if (kind == Kind::kStrides) {
      AddStrides(*said_tensor, *real_tensor);
    } else if (kind == Kind::kOffset && said_tensor->offset == 0) {
      Add(Symptom::kPredicted, "the predicted offset is 0");
    } else if (kind == Kind::kAlias) {
      Add(Symptom::kPredicted,
          said.alias ? "the prediction is an alias" : "the prediction is no alias", true);
    }
  }

  // Adds `words` with the name of each tensor argument that `matches`.
  void AddMatches(Symptom::Topic topic, absl::string_view words, bool tells_cause,
                  absl::FunctionRef<bool(const Tensor&)> matches) {
    for (const auto& [name, value, operand] : facts_.arguments()) {
      const List* list = value->As<List>();
      const auto* tensor =
          (list != nullptr && !list->empty() ? list->front() : *value).As<Tensor>();
      if (tensor == nullptr || !matches(*tensor)) continue;
      Add(topic, absl::StrCat(words, PrintName(name), list != nullptr ? "[0]" : ""), tells_cause);
    }
  }

  void AddDtype(Symptom::Topic topic, absl::string_view words, Dtype dtype) {
    const bool tells_cause = topic == Symptom::kPredicted;
    AddMatches(topic, absl::StrCat(words, "that of "), tells_cause,
               [&](const Tensor& argument) { return argument.dtype == dtype; });
    if (const auto common = facts_.OfCommonDtype(); common && common->dtype == dtype)
      Add(topic, absl::StrCat(words, "the common dtype"), tells_cause);
    Add(topic, absl::StrCat(words, Name(dtype)), tells_cause);
  }

  void AddShapes(const Dims& predicted, const Dims& real) {
    AddMatches(Symptom::kPredicted, "the predicted shape is that of ", true,
               [&](const Tensor& argument) { return argument.sizes == predicted; });
    if (predicted.size() != real.size()) {
      const bool low = predicted.size() < real.size();
      Add(Symptom::kRank, absl::StrCat("the predicted rank is too ", low ? "low" : "high"), true);
      return;
    }
    Add(Symptom::kRank, "the predicted rank is right");
    std::vector<int> wrong;
    std::set<int64_t> excesses;
    for (int d = 0; d < real.size(); ++d) {
      if (predicted[d] == real[d] || predicted[d] == kUnknown) continue;
      wrong.push_back(d);
      excesses.insert(predicted[d] - real[d]);
    }
    if (wrong.size() == 1) {
      for (const int d : {wrong[0] - static_cast<int>(real.size()), wrong[0]})
        Add(Symptom::kDimension, absl::StrCat("only size ", d, " is wrong"), true);
    }
    if (wrong.empty() || (*excesses.begin() < 0) != (*excesses.rbegin() < 0)) return;
    const std::string words =
        absl::StrCat("the predicted size is too ", *excesses.begin() < 0 ? "small" : "large");
    if (excesses.size() == 1 && std::abs(*excesses.begin()) == 1)
      Add(Symptom::kAmount, words + " by 1");
    Add(Symptom::kAmount, words);
  }

  // One rule for strides can follow now this argument and now that, so these tell no causes apart.
  void AddStrides(const Tensor& predicted, const Tensor& real) {
    if (IsRowMajor(predicted)) Add(Symptom::kPredicted, "the prediction is row-major");
    AddMatches(
        Symptom::kPredicted, "the prediction has the dimension order of ", false,
        [&](const Tensor& argument) { return !conditions::OrdersDiffer(argument, predicted); });
    if (IsRowMajor(real)) Add(Symptom::kReal, "the real result is row-major");
  }

  conditions::CaseFacts facts_;
  std::vector<Symptom> symptoms_;
};

bool HasSymptom(const std::vector<Symptom>& symptoms, absl::string_view words) {
  return std::ranges::any_of(symptoms, [&](const Symptom& symptom) {
    return absl::EqualsIgnoreCase(symptom.words, words);
  });
}

// The fewest groups, found greedily, whose members share a symptom that tells a cause; none if that
// takes more than `most`.
std::vector<SymptomGroup> SplitBySymptom(const std::vector<std::vector<Symptom>>& symptoms,
                                         std::vector<size_t> left, size_t most) {
  std::vector<SymptomGroup> groups;
  while (!left.empty()) {
    std::map<absl::string_view, std::vector<size_t>> having;
    for (const size_t i : left) {
      for (const Symptom& symptom : symptoms[i]) {
        if (symptom.tells_cause) having[symptom.words].push_back(i);
      }
    }
    if (having.empty() || groups.size() == most) return {};
    const auto& [words, members] =
        *std::ranges::max_element(having, {}, [](const auto& row) { return row.second.size(); });
    groups.push_back({members});
    std::erase_if(left,
                  [&](size_t i) { return std::ranges::binary_search(groups.back().members, i); });
  }
  return groups;
}

}  // namespace

bool ShowsSymptoms(const Op& op, Kind kind, const Difference& failure,
                   absl::Span<const std::string> symptoms) {
  if (symptoms.empty()) return true;
  std::vector<Symptom> own = SymptomList(op, kind, failure).Take();
  for (const Fault& fault : FindFaults({op, failure.call, failure.predicted, failure.real})) {
    if (fault.kind == kind && fault.weight != Fault::kRefuted)
      own.push_back({Symptom::kReal, fault.symptom});
  }
  return std::ranges::all_of(symptoms, [&](const std::string& words) {
    // A recording may leave messages out.
    return HasSymptom(own, words) || (own.empty() && absl::StartsWith(words, kRefusalSays));
  });
}

std::vector<SymptomGroup> GroupBySymptoms(const Op& op, Kind kind,
                                          absl::Span<const Difference* const> failures) {
  if (failures.empty()) return {};
  std::vector<std::vector<Symptom>> symptoms;
  for (const Difference* failure : failures)
    symptoms.push_back(SymptomList(op, kind, *failure).Take());
  std::vector<size_t> all(failures.size());
  std::iota(all.begin(), all.end(), 0);
  // Many groups more likely mean one rule that no symptom states. A refusal states its own.
  const bool refusal = kind == Kind::kRejects || kind == Kind::kAccepts;
  std::vector<SymptomGroup> groups = SplitBySymptom(symptoms, all, refusal ? 6 : 2);
  if (groups.empty()) groups.push_back({all});

  for (SymptomGroup& group : groups) {
    std::set<Symptom::Topic> told;
    for (const Symptom& symptom : symptoms[group.members[0]]) {
      const auto has = [&](size_t i) { return HasSymptom(symptoms[i], symptom.words); };
      if (told.contains(symptom.topic) || !std::ranges::all_of(group.members, has)) continue;
      told.insert(symptom.topic);
      group.symptoms.push_back(symptom.words);
    }
  }
  return groups;
}

}  // namespace metagate
