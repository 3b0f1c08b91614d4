#include "metagate/testing/function_side.h"

#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/driver/op_finder.h"
#include "metagate/samples/sampler.h"
#include "metagate/testing/cuda_watch.h"
#include "metagate/testing/isolation.h"

namespace metagate::binding {
namespace {

// The case's values in the order of the function's parameters, if the function takes them.
std::optional<std::vector<const Value*>> MatchArguments(const Function& function,
                                                        const Case& call) {
  if (function.form.inplace != IsInplaceName(call.op.view())) return std::nullopt;
  if (call.args.size() != function.accepts.size()) return std::nullopt;
  std::vector<const Value*> values(call.args.size());
  for (int i = 0; i < std::ssize(call.args); ++i) {
    const int index = FindParameter(function.parameters, call.args[i], i);
    if (index < 0 || values[index] != nullptr || !function.accepts[index](call.args[i].value))
      return std::nullopt;
    values[index] = &call.args[i].value;
  }
  return values;
}

bool BeginsIn(Invocation::Storage view, Invocation::Storage storage) {
  return view.data() != nullptr &&
         (view.data() == storage.data() ||
          (std::less()(storage.data(), view.data()) && std::less()(view.data(), storage.end())));
}

// Adds to the output's offset, if its adapter says that this is in its address.
std::optional<Alias> AliasOf(Invocation::Returned& output, const Invocation& call,
                             const Case& source) {
  for (const Invocation::Passed& passed : call.tensors) {
    if (!BeginsIn(output.storage, passed.storage)) continue;
    if (Tensor* tensor = output.value.As<Tensor>(); output.moves_data)
      tensor->offset += (output.storage.data() - passed.storage.data()) / ItemSize(tensor->dtype);
    int position = 0;
    while (&source.args[position].value != call.values[passed.parameter]) ++position;
    const Symbol keyword = source.args[position].keyword;
    return Alias{keyword.empty() ? position : -1, keyword, passed.element};
  }
  return std::nullopt;
}

void AddRemarks(const Invocation& call, const Function& function, Outcome& outcome) {
  for (const auto& [storage, parameter, element, before, after] : call.tensors) {
    std::string name = function.parameters[parameter].name.str();
    if (element >= 0) absl::StrAppend(&name, "[", element, "]");
    if (after.contents != before.contents) outcome.remarks.emplace_back(remark::Writes{name});
    const Tensor& now = after.description;
    if (now.sizes != before.description.sizes || now.strides != before.description.strides)
      outcome.remarks.emplace_back(
          remark::Resizes{name, Tensor{now.dtype, now.sizes, now.strides}});
  }
  // Views of one argument are covered by what is said of that.
  std::map<const std::byte*, int64_t> first_at;
  for (int64_t i = 0; i < std::ssize(call.outputs); ++i) {
    const std::byte* address = call.outputs[i].storage.data();
    if (address == nullptr || outcome.outputs[i].alias) continue;
    const auto [first, is_new] = first_at.try_emplace(address, i);
    if (!is_new) outcome.remarks.emplace_back(remark::Shares{i, first->second});
  }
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

void SetReturned(Invocation& call, const Case& source, Outcome& outcome) {
  if (!call.status.ok()) {
    outcome.SetStatus(absl::IsUnimplemented(call.status) ? Outcome::kNoKernel : Outcome::kRejected,
                      call.status.message());
    return;
  }
  outcome.SetStatus(Outcome::kOk);
  for (Invocation::Returned& output : call.outputs) {
    if (Tensor* tensor = output.value.As<Tensor>()) {
      if (!call.strides) {
        std::tie(tensor->strides, tensor->offset) = std::pair(DefaultStrides(tensor->sizes), 0);
        output.moves_data = false;
      }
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
    const std::optional<Alias> alias = AliasOf(output, call, source);
    outcome.outputs.push_back({output.value, alias});
  }
}

class FunctionSide final : public Side {
 public:
  FunctionSide(SideInfo info, Functions functions, absl::Span<const Dtype> dtypes, bool strides)
      : info_(std::move(info)),
        functions_(std::move(functions)),
        dtypes_(dtypes),
        strides_(strides) {}

  const SideInfo& info() const override { return info_; }

  absl::Status Run(const Batch& batch, absl::Span<Outcome> outcomes) override {
    std::optional<CrashNote> note;
    if (!info_.isolated) note.emplace();
    for (size_t i = 0; i < batch.cases.size(); ++i) {
      if (note) note->Set(info_.name, batch.cases[i]);
      try {
        if (info_.observes.launches) BeginCudaCase();
        Answer(batch.cases[i], batch, outcomes[i]);
        if (info_.observes.launches) EndCudaCase(outcomes[i]);
      } catch (const AdapterError& error) {
        return BadInput(info_.name, ": ", error.what());
      }
    }
    return absl::OkStatus();
  }

 private:
  void Answer(const Case& source, const Batch& batch, Outcome& outcome) const {
    auto op = functions_.find(std::string(PlainName(source.op.view())));
    // The in-place form of a ufunc with a namespace.
    if (op == functions_.end())
      op = functions_.find(std::string(absl::StripSuffix(source.op.view(), "_")));
    if (op == functions_.end() || op->second.empty()) {
      outcome.SetStatus(Outcome::kMissing, info_.predicts ? "no meta function is registered"
                                                          : "no kernel is registered");
      return;
    }
    if (!IsWithin(source, dtypes_, strides_))
      return outcome.SetStatus(Outcome::kNotApplicable, kLeftOut);
    for (const Function& function : op->second) {
      std::optional<std::vector<const Value*>> values = MatchArguments(function, source);
      if (!values) continue;
      Invocation call = {.values = *std::move(values),
                         .device = info_.predicts ? batch.target : info_.device,
                         .predicts = info_.predicts,
                         .observes = (batch.checks & info_.checks) != 0,
                         .sees_contents = info_.observes.writes,
                         .dtypes = dtypes_,
                         .strides = strides_};
      try {
        function.invoke(call);
        SetReturned(call, source, outcome);
        if (call.observes && outcome.ok()) AddRemarks(call, function, outcome);
      } catch (const AdapterError&) {
        throw;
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
  Functions functions_;
  absl::Span<const Dtype> dtypes_;
  bool strides_;
};

}  // namespace

bool Takes(const Function& function, const Case& call) {
  return MatchArguments(function, call).has_value();
}

bool IsWithin(const Case& call, absl::Span<const Dtype> dtypes, bool strides) {
  bool within = strides || !HasTensor(call, [](const Tensor& tensor) {
                  return tensor.offset != 0 || tensor.strides != DefaultStrides(tensor.sizes);
                });
  ForEachDtype(call, [&](Dtype dtype) { within &= Contains(dtypes, dtype); });
  return within;
}

std::unique_ptr<Side> MakeFunctionSide(SideInfo info, Functions functions,
                                       absl::Span<const Dtype> dtypes, bool strides) {
  return std::make_unique<FunctionSide>(std::move(info), std::move(functions), dtypes, strides);
}

}  // namespace metagate::binding
