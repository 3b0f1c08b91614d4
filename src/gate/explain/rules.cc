#include <algorithm>

#include "absl/strings/str_cat.h"
#include "metagate/conditions/condition.h"
#include "metagate/gate/explain/candidates.h"
#include "metagate/gate/steps.h"
#include "metagate/gate/triage/cause.h"

namespace metagate {
namespace rules {
namespace {

using Samples = std::vector<const Sample*>;

// With fewer cases than these, a rule or a branch of one may fit by chance.
constexpr size_t kLeastSamples = 16;
constexpr size_t kLeastInBranch = 4;

std::optional<Rule> FirstThatFits(Kind kind, const Schema& schema, const Samples& samples) {
  for (Rule& rule : Candidates(kind, schema, samples)) {
    if (std::ranges::all_of(samples, [&](const Sample* sample) { return rule.fits(*sample); }))
      return std::move(rule);
  }
  return std::nullopt;
}

// The conditions on which a kernel is likely to branch.
std::vector<std::string> Branches(Kind kind, const Schema& schema) {
  std::vector<std::string> branches;
  for (const Parameter& parameter : schema.parameters) {
    const auto add = [&](const char* words) {
      branches.push_back(absl::StrCat(parameter.name.view(), " is ", words));
    };
    if (parameter.optional) add("given");
    if (parameter.type == Parameter::kBool) add("True");
    if (parameter.type != Parameter::kTensor) continue;
    if (kind == Kind::kDtype) {
      for (const char* words : {"bool or an integer", "bool", "f16 or bf16", "f64", "complex"})
        add(words);
    }
    if (kind == Kind::kStrides) add("channels-last");
  }
  return branches;
}

// "size 1 is ...", for the first size that the example gets wrong.
std::string SizeRule(const Schema& schema, const Samples& samples, const Tensor& predicted,
                     const Tensor& real) {
  if (predicted.rank() != real.rank()) return "";
  const int dim = std::ranges::mismatch(predicted.sizes, real.sizes).in1 - predicted.sizes.begin();
  if (dim == real.rank()) return "";
  for (const int index : {dim, dim - real.rank()}) {
    const std::string formula =
        FindFormula(schema, samples, [&](const Sample& sample) -> std::optional<int64_t> {
          const Tensor& result = sample.Result();
          if (index >= result.rank() || index < -result.rank()) return std::nullopt;
          return result.sizes[(index + result.rank()) % result.rank()];
        });
    if (!formula.empty()) return absl::StrCat("size ", index, " is ", formula);
  }
  return "";
}

std::string BranchingRule(const Op& op, Kind kind, const Schema& schema, const Samples& samples,
                          absl::Span<const Case* const> cases) {
  for (const std::string& words : Branches(kind, schema)) {
    const absl::StatusOr<Condition> branch = Condition::Parse(words);
    Samples parts[2];
    for (size_t i = 0; branch.ok() && i < samples.size(); ++i)
      parts[branch->Holds(op, *cases[i]) ? 0 : 1].push_back(samples[i]);
    if (std::min(parts[0].size(), parts[1].size()) < kLeastInBranch) continue;
    const std::optional<Rule> inside = FirstThatFits(kind, schema, parts[0]);
    const std::optional<Rule> outside =
        inside ? FirstThatFits(kind, schema, parts[1]) : std::nullopt;
    if (outside) return absl::StrCat(inside->words, " if ", words, ", else ", outside->words);
  }
  return "";
}

}  // namespace
}  // namespace rules

std::string FindRule(const Op& op, Kind kind, const Difference& example,
                     absl::Span<const std::pair<Case, Outcome>> results) {
  const Schema* schema = FindSchema(op, example.call);
  const int wrong = FirstWrongOutput(kind, example.predicted, example.real);
  if (schema == nullptr || !example.real.ok() || (wrong < 0 && kind != Kind::kCount)) return "";
  // The example may have been made since the others ran.
  const std::pair<Case, Outcome> own[] = {{example.call, example.real}};
  std::vector<rules::Sample> all;
  std::vector<const Case*> cases;
  bool several = false;
  for (const auto some : {absl::MakeConstSpan(own), results}) {
    for (const auto& [call, outcome] : some) {
      if (call.op != example.call.op) continue;
      const bool has_it = wrong >= 0 && wrong < outcome.outputs.size();
      if (wrong >= 0 && !(has_it && outcome.outputs[wrong].value.As<Tensor>())) return "";
      all.push_back({{op, call}, &outcome, has_it ? &outcome.outputs[wrong] : nullptr});
      cases.push_back(&call);
      several |= outcome.outputs.size() > 1;
    }
  }
  rules::Samples samples;
  for (const rules::Sample& sample : all) samples.push_back(&sample);
  if (samples.size() < rules::kLeastSamples) return "";
  if (kind == Kind::kCount) {
    if (example.predicted.outputs.size() == example.real.outputs.size()) return "";
    const std::string formula = rules::FindFormula(
        *schema, samples, [](auto& sample) { return std::ssize(sample.outcome->outputs); });
    return formula.empty() ? "" : "the number of outputs is " + formula;
  }

  std::string words;
  const auto* predicted = example.predicted.outputs[wrong].value.As<Tensor>();
  if (const auto rule = rules::FirstThatFits(kind, *schema, samples))
    words = absl::StrCat(rule->constant ? "always " : "", rule->words);
  if (words.empty() && kind == Kind::kShape && predicted != nullptr)
    words = rules::SizeRule(*schema, samples, *predicted, all[0].Result());
  if (words.empty()) words = rules::BranchingRule(op, kind, *schema, samples, cases);
  return words.empty() || !several ? words : absl::StrCat("output ", wrong, ": ", words);
}

}  // namespace metagate
