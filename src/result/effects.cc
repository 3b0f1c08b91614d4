#include "metagate/result/effects.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "metagate/result/compare.h"

namespace metagate {
namespace {

// A tensor among the arguments, with what the schema says of it.
struct Declared {
  std::string name;       // As remarks have it: "xs[1]".
  std::string parameter;  // "xs"
  Alias place;
  const Tensor* tensor;
  bool written;
  bool returned;
};

std::vector<Declared> DeclaredTensors(const Schema* schema, const Case& call) {
  std::vector<Declared> all;
  for (int i = 0; i < call.args.size(); ++i) {
    const auto& [keyword, value] = call.args[i];
    // A ufunc writes and returns its target.
    const bool target = keyword.view() == "out" || (i == 0 && IsInplaceName(call.op.view()));
    Parameter parameter{.name = keyword.empty() ? Symbol(i == 0 ? "lhs" : "rhs") : keyword,
                        .mutated = target,
                        .returned = target};
    if (schema != nullptr) {
      const int index = FindParameter(schema->parameters, call.args[i], i);
      if (index < 0) continue;
      parameter = schema->parameters[index];
    }
    const List* list = value.As<List>();
    for (int element = -1; element < (list != nullptr ? std::ssize(*list) : 0); ++element) {
      const auto* tensor = (element < 0 ? value : (*list)[element]).As<Tensor>();
      if (tensor == nullptr) continue;
      const std::string name = parameter.name.str();
      all.push_back({element < 0 ? name : absl::StrCat(name, "[", element, "]"),
                     name,
                     {keyword.empty() ? i : -1, keyword, element},
                     tensor,
                     parameter.mutated,
                     parameter.returned});
    }
  }
  return all;
}

const Remark* FindRemarkOn(const Outcome& outcome, Remark::Type type, const std::string& name) {
  const auto found = std::ranges::find_if(outcome.remarks, [&](const Remark& remark) {
    return remark.type == type && remark.Detail<std::string>(0) == name;
  });
  return found == outcome.remarks.end() ? nullptr : &*found;
}

std::vector<Remark> SharedOutputs(const Outcome& outcome) {
  std::vector<Remark> remarks = outcome.remarks;
  std::erase_if(remarks, [](const Remark& remark) { return remark.type != Remark::kShares; });
  return remarks;
}

class EffectJudge {
 public:
  EffectJudge(const Schema* schema, const Case& call, const Outcome& real,
              std::vector<Breach>& breaches)
      : tensors_(DeclaredTensors(schema, call)), real_(real), breaches_(breaches) {}

  void JudgeWrites(bool observed) {
    for (const Declared& argument : tensors_) {
      const bool writes = FindRemarkOn(real_, Remark::kWrites, argument.name) != nullptr;
      const bool resizes = FindRemarkOn(real_, Remark::kResizes, argument.name) != nullptr;
      if (!argument.written && (resizes || (writes && !SharesWith(argument, &Declared::written)))) {
        Blame(Kind::kMutation, resizes ? "the kernel resizes " : "the kernel writes ", argument,
              "the schema calls it read-only; declare it written, or work on a copy");
      } else if (argument.written && observed && argument.tensor->storage == 0 &&
                 (writes || resizes || Elements(*argument.tensor) > 0)) {
        breaches_.push_back({Kind::kMutation, "no case changes " + argument.parameter,
                             "the schema calls it written, so the compiler copies it back and "
                             "refuses an expanded one",
                             /*warns=*/true,
                             writes || resizes ? Breach::kRefuted : Breach::kTentative});
      }
    }
  }

  void JudgeAliases() {
    constexpr char kAdvice[] = "the schema promises new tensors; return a copy";
    for (const Output& output : real_.outputs) {
      if (!output.alias) continue;
      const auto argument = std::ranges::find(tensors_, *output.alias, &Declared::place);
      if (argument != tensors_.end() && !argument->returned &&
          !SharesWith(*argument, &Declared::returned))
        Blame(Kind::kSchema, "an output aliases ", *argument, kAdvice);
    }
    if (!SharedOutputs(real_).empty())
      breaches_.push_back({Kind::kSchema, "two outputs alias each other", kAdvice});
  }

  void JudgePrediction(const Outcome& predicted) {
    if (SharedOutputs(real_).empty() && !SharedOutputs(predicted).empty()) {
      breaches_.push_back(
          {Kind::kAlias, "two predicted outputs alias each other", "the kernel's outputs do not"});
    }
    for (const Declared& argument : tensors_) {
      const auto after = [&](const Outcome& outcome) {
        const Remark* remark = FindRemarkOn(outcome, Remark::kResizes, argument.name);
        const Tensor tensor = remark != nullptr ? remark->Detail<Tensor>(1) : *argument.tensor;
        return Output{Tensor{.sizes = tensor.sizes, .strides = tensor.strides}};
      };
      const KindSet kinds = CompareOutputs(after(predicted), after(real_), /*exact_strides=*/false);
      // A kernel that resizes what it should only read has that finding.
      if (kinds == 0 || (!argument.written && FindRemarkOn(real_, Remark::kResizes, argument.name)))
        continue;
      breaches_.push_back({Has(kinds, Kind::kShape) ? Kind::kShape : Kind::kStrides,
                           "the sides leave other sizes or strides in " + argument.parameter,
                           "resize it on both sides, or on neither"});
    }
  }

 private:
  // Which of two views of one storage is meant cannot be told, so a case that can tell goes first.
  void Blame(Kind kind, const std::string& deed, const Declared& argument, const char* advice) {
    const bool shared = argument.tensor->storage != 0;
    breaches_.push_back({kind, deed + "a shared storage", advice, /*warns=*/false,
                         shared ? Breach::kTentative : Breach::kRefuted});
    if (!shared) breaches_.push_back({kind, deed + argument.parameter, advice});
  }

  bool SharesWith(const Declared& argument, bool Declared::* trait) const {
    return argument.tensor->storage != 0 &&
           std::ranges::any_of(tensors_, [&](const Declared& other) {
             return other.*trait && other.tensor->storage == argument.tensor->storage;
           });
  }

  const std::vector<Declared> tensors_;
  const Outcome& real_;
  std::vector<Breach>& breaches_;
};

}  // namespace

void AddEffectBreaches(const Op& op, const Case& call, const Outcome& predicted,
                       const Outcome& real, Observed observed, std::vector<Breach>& breaches) {
  const Schema* schema = FindSchema(op, call);
  if (!real.ok() || (schema == nullptr ? !op.IsTrueUfunc() : schema->decomposes)) return;
  EffectJudge judge(schema, call, real, breaches);
  judge.JudgeWrites(observed.real && observed.writes && schema != nullptr);
  judge.JudgeAliases();
  if (observed.real && observed.predicted && predicted.ok()) judge.JudgePrediction(predicted);
  if (schema != nullptr && !schema->flaw.empty())
    breaches.push_back({Kind::kSchema, "the schema cannot be functionalised", schema->flaw});
}

}  // namespace metagate
