#include "metagate/testing/function_side.h"

#include <algorithm>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "metagate/testing/crash_note.h"

namespace metagate::binding {
namespace {

// The case's values in the order of the function's parameters, if the function takes them.
std::optional<std::vector<const Value*>> MatchArguments(const Function& function,
                                                        const Case& call) {
  if (function.form.inplace != IsInplaceName(call.op.view())) return std::nullopt;
  if (call.args.size() != function.accepts.size()) return std::nullopt;
  std::vector<const Value*> values;
  for (const Argument& argument : call.args) {
    if (argument.keyword.empty()) values.push_back(&argument.value);
  }
  for (const std::string& keyword : function.form.keywords) {
    values.push_back(FindKeyword(call, Symbol(keyword)));
  }
  if (values.size() != function.accepts.size()) return std::nullopt;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == nullptr || !function.accepts[i](*values[i])) return std::nullopt;
  }
  return values;
}

std::optional<Alias> AliasOf(const Invocation::Returned& output, const Invocation& call,
                             const Form& form) {
  const auto passed = std::ranges::find_if(
      call.tensors, [&](const auto& tensor) { return tensor.identity == output.identity; });
  if (output.identity == nullptr || passed == call.tensors.end()) return std::nullopt;
  const size_t positional = call.values.size() - form.keywords.size();
  if (passed->parameter < positional) {
    return Alias{.position = static_cast<int>(passed->parameter), .element = passed->element};
  }
  return Alias{.keyword = Symbol(form.keywords[passed->parameter - positional]),
               .element = passed->element};
}

void SetThrown(Invocation::Stage stage, Outcome::Status refusal, absl::string_view what,
               Outcome& outcome) {
  if (stage == Invocation::kRunning) {
    outcome.SetStatus(refusal, what);
  } else if (stage == Invocation::kMakingArguments) {
    outcome.SetStatus(Outcome::kNotApplicable, absl::StrCat("Make threw: ", what));
  } else {
    outcome.SetStatus(Outcome::kCrashed, absl::StrCat("Describe threw: ", what));
  }
}

void SetReturned(Invocation& call, const Form& form, Outcome& outcome) {
  if (!call.status.ok()) {
    outcome.SetStatus(absl::IsUnimplemented(call.status) ? Outcome::kNoKernel : Outcome::kRejected,
                      call.status.message());
    return;
  }
  outcome.SetStatus(Outcome::kOk);
  for (Invocation::Returned& output : call.outputs) {
    if (Tensor* tensor = output.value.As<Tensor>()) {
      if (tensor->strides.size() != tensor->sizes.size()) {
        outcome.SetStatus(Outcome::kCrashed,
                          absl::StrCat("an output of rank ", tensor->rank(), " has ",
                                       tensor->strides.size(), " strides"));
        return;
      }
      if (tensor->device == call.device) tensor->device = Symbol();
      tensor->values = Symbol();
      tensor->storage = 0;
    }
    outcome.outputs.push_back({output.value, AliasOf(output, call, form)});
  }
}

class FunctionSide final : public Side {
 public:
  FunctionSide(SideInfo info, absl::Span<const Function> functions)
      : info_(std::move(info)), functions_(functions) {}

  const SideInfo& info() const override { return info_; }

  absl::Status Run(const Batch& batch, absl::Span<Outcome> outcomes) override {
    CrashNote note;
    for (size_t i = 0; i < batch.cases.size(); ++i) {
      note.Set(info_.name, batch.cases[i]);
      Answer(batch.cases[i], info_.predicts ? batch.target : info_.device, outcomes[i]);
    }
    return absl::OkStatus();
  }

 private:
  void Answer(const Case& source, Symbol device, Outcome& outcome) const {
    if (functions_.empty()) {
      outcome.SetStatus(Outcome::kMissing, info_.predicts ? "no meta function is registered"
                                                          : "no kernel is registered");
      return;
    }
    for (const Function& function : functions_) {
      std::optional<std::vector<const Value*>> values = MatchArguments(function, source);
      if (!values) continue;
      Invocation call = {.values = *std::move(values), .device = device};
      try {
        function.invoke(call);
        SetReturned(call, function.form, outcome);
      } catch (const NoKernelError& error) {
        SetThrown(call.stage, Outcome::kNoKernel, error.what(), outcome);
      } catch (const std::exception& error) {
        SetThrown(call.stage, Outcome::kRejected, error.what(), outcome);
      } catch (...) {
        SetThrown(call.stage, Outcome::kRejected, "an exception of unknown type", outcome);
      }
      return;
    }
    outcome.SetStatus(Outcome::kRejected, "no registered function takes these arguments");
  }

  SideInfo info_;
  absl::Span<const Function> functions_;
};

}  // namespace

bool Takes(const Function& function, const Case& call) {
  return MatchArguments(function, call).has_value();
}

std::unique_ptr<Side> MakeFunctionSide(SideInfo info, absl::Span<const Function> functions) {
  return std::make_unique<FunctionSide>(std::move(info), functions);
}

}  // namespace metagate::binding
