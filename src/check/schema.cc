#include <algorithm>

#include "absl/strings/str_cat.h"
#include "metagate/check/check.h"
#include "metagate/result/compare.h"

// What a call wrote and what its outputs share, against what was declared and what was predicted.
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

// The outcome's remark of this type on the argument, or null.
template <typename T>
const T* RemarkOn(const Outcome& outcome, const Declared& argument) {
  for (const Remark& each : outcome.remarks) {
    if (const T* typed = each.As<T>(); typed && typed->argument == argument.name) return typed;
  }
  return nullptr;
}

class EffectJudge {
 public:
  EffectJudge(const Schema* schema, const Case& call, const Outcome& real,
              std::vector<Fault>& faults)
      : tensors_(DeclaredTensors(schema, call)), real_(real), faults_(faults) {}

  void JudgeWrites(bool observed) {
    for (const auto& [argument, deed] : real_.All<remark::Outside>()) {
      if (deed != "writes") continue;
      faults_.push_back({Kind::kMutation, "the kernel writes outside " + argument,
                         "that memory is another tensor's; keep to the sizes and strides"});
    }
    for (const Declared& argument : tensors_) {
      const bool writes = RemarkOn<remark::Writes>(real_, argument) != nullptr;
      const bool resizes = RemarkOn<remark::Resizes>(real_, argument) != nullptr;
      if (!argument.written && (resizes || (writes && !SharesWith(argument, &Declared::written)))) {
        Blame(Kind::kMutation, resizes ? "the kernel resizes " : "the kernel writes ", argument,
              "the schema calls it read-only; declare it written, or work on a copy");
      } else if (argument.written && observed && argument.tensor->storage == 0 &&
                 (writes || resizes || Elements(*argument.tensor) > 0)) {
        faults_.push_back({Kind::kMutation, "no case changes " + argument.parameter,
                           "the schema calls it written, so the compiler copies it back and "
                           "refuses an expanded one",
                           writes || resizes ? Fault::kRefuted : Fault::kTentative, kNeverWritten});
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
    if (real_.Find<remark::Shares>())
      faults_.push_back({Kind::kSchema, "two outputs alias each other", kAdvice});
    if (real_.Find<remark::Keeps>()) {
      faults_.push_back({Kind::kSchema, "an output is memory that the op keeps",
                         "compiled code takes it for its own and overwrites it; return a copy"});
    }
  }

  void JudgePrediction(const Outcome& predicted) {
    if (!real_.Find<remark::Shares>() && predicted.Find<remark::Shares>()) {
      faults_.push_back(
          {Kind::kAlias, "two predicted outputs alias each other", "the kernel's outputs do not"});
    }
    for (const Declared& argument : tensors_) {
      const auto after = [&](const Outcome& outcome) {
        const auto* resized = RemarkOn<remark::Resizes>(outcome, argument);
        const Tensor tensor = resized != nullptr ? resized->to : *argument.tensor;
        return Output{Tensor{.sizes = tensor.sizes, .strides = tensor.strides}};
      };
      const KindSet kinds = CompareOutputs(after(predicted), after(real_), /*exact_strides=*/false);
      // A kernel that resizes what it should only read has that finding.
      if (kinds == 0 || (!argument.written && RemarkOn<remark::Resizes>(real_, argument))) continue;
      faults_.push_back({Has(kinds, Kind::kShape) ? Kind::kShape : Kind::kStrides,
                         "the sides leave other sizes or strides in " + argument.parameter,
                         "resize it on both sides, or on neither"});
    }
  }

 private:
  // Which of two views of one storage is meant cannot be told, so a case that can tell goes first.
  void Blame(Kind kind, const std::string& deed, const Declared& argument, const char* advice) {
    const bool shared = argument.tensor->storage != 0;
    faults_.push_back(
        {kind, deed + "a shared storage", advice, shared ? Fault::kTentative : Fault::kRefuted});
    if (!shared) faults_.push_back({kind, deed + argument.parameter, advice});
  }

  bool SharesWith(const Declared& argument, bool Declared::* trait) const {
    return argument.tensor->storage != 0 &&
           std::ranges::any_of(tensors_, [&](const Declared& other) {
             return other.*trait && other.tensor->storage == argument.tensor->storage;
           });
  }

  const std::vector<Declared> tensors_;
  const Outcome& real_;
  std::vector<Fault>& faults_;
};

void JudgeEffects(const Trial& trial, std::vector<Fault>& faults) {
  const Schema* schema = FindSchema(trial.op, trial.call);
  if (schema == nullptr ? !trial.op.IsTrueUfunc() : schema->decomposes) return;
  EffectJudge judge(schema, trial.call, trial.real, faults);
  judge.JudgeWrites(Has(trial.of_real, Check::kSchema) && trial.observes.writes &&
                    schema != nullptr);
  judge.JudgeAliases();
  if (Has(trial.of_real & trial.of_meta, Check::kSchema) && trial.predicted.ok())
    judge.JudgePrediction(trial.predicted);
  if (schema != nullptr && !schema->flaw.empty())
    faults.push_back({Kind::kSchema, "the schema cannot be functionalised", schema->flaw});
}

}  // namespace

CheckSpec SchemaCheck() {
  return {.kernel_alone = true,
          .for_libraries = true,
          .shows = kComparedKinds | Bit(Kind::kMutation) | Bit(Kind::kSchema) | Bit(Kind::kLaunch),
          .finds = Bit(Kind::kMutation) | Bit(Kind::kSchema),
          .judge = JudgeEffects};
}

}  // namespace metagate
