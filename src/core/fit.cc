#include <algorithm>

#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/core/limits.h"
#include "metagate/core/notation.h"
#include "metagate/core/op.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"

namespace metagate {
namespace {

constexpr absl::string_view kTypeWords[] = {
    "a tensor", "an int",  "a float",  "a bool",          "a complex number", "a number",
    "a string", "a dtype", "a layout", "a memory format", "a device",         "anything"};

// Lenient where a framework converts: a tensor of one element may stand for a number, and a number
// for an enumeration.
bool Converts(const Value& value, const Parameter& parameter, bool optional) {
  const Parameter::Type type = parameter.type;
  if (type == Parameter::kOther) return true;
  if (value.As<None>()) return optional || type == Parameter::kTensor || type == Parameter::kBool;
  if (value.As<List>()) return false;
  if (value.As<std::string>()) return type == Parameter::kString || type == Parameter::kDevice;
  switch (type) {
    case Parameter::kString:
      return false;
    case Parameter::kTensor:
      return value.As<Tensor>() || (IsScalar(value) && !parameter.tensors_only);
    case Parameter::kBool:
    case Parameter::kComplex:
    case Parameter::kScalar:
      return true;
    case Parameter::kFloat:
      return !value.As<std::complex<double>>();
    default:
      return !value.As<std::complex<double>>() && !value.As<double>();
  }
}

bool Takes(const Parameter& parameter, const Value& value) {
  if (!parameter.list || parameter.type == Parameter::kOther) {
    return Converts(value, parameter, parameter.optional);
  }
  if (const auto* list = value.As<List>()) {
    return std::ranges::all_of(*list, [&](const Value& element) {
      return Converts(element, parameter, parameter.optional_elements);
    });
  }
  if (value.As<None>()) return parameter.optional;
  // One number stands for all those of `int[2]`, and a tensor for a list of its elements.
  return (parameter.length > 0 || value.As<Tensor>()) && parameter.type != Parameter::kTensor &&
         Converts(value, parameter, false);
}

// What keeps the call from fitting; empty if it does.
std::string Misfit(const Schema& schema, const Case& call) {
  const std::vector<Parameter>& parameters = schema.parameters;
  const auto positional = std::ranges::count(parameters, false, &Parameter::keyword_only);
  std::vector<bool> given(parameters.size());
  for (int i = 0; i < call.args.size(); ++i) {
    const auto& [keyword, value] = call.args[i];
    const int index = FindParameter(parameters, call.args[i], i);
    if (index < 0 && keyword.empty())
      return absl::StrCat("it takes at most ", Counted(positional, "positional argument"));
    if (index < 0) {
      const auto names = Mapped(parameters, [](const Parameter& each) { return each.name.str(); });
      return UnknownName("keyword", keyword.view(), names);
    }
    const Parameter* parameter = &parameters[index];
    const absl::string_view name = parameter->name.view();
    if (given[index]) return absl::StrCat(name, " is given twice");
    given[index] = true;
    if (!Takes(*parameter, value)) {
      return absl::StrCat(name, " takes ", parameter->list ? "a list, each element " : "",
                          kTypeWords[parameter->type], ", not ", Excerpt(ToString(value)));
    }
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].required && !given[i]) {
      return absl::StrCat(parameters[i].name.view(), " is not given");
    }
  }
  return "";
}

// A ufunc has no schema, and its operands may go by keyword under names that only it knows.
std::string UfuncMisfit(const Op& op, const Case& call) {
  if (!op.ufunc || !op.keywords || call.args.size() < 2 || !call.args[1].keyword.empty()) return "";
  std::vector<std::string> known = *op.keywords;
  if (op.ufunc->out) known.emplace_back("out");
  if (op.ufunc->alpha) known.emplace_back("alpha");
  if (op.ufunc->rounding_modes) known.emplace_back("rounding_mode");
  for (const auto& [keyword, value] : call.args) {
    if (!keyword.empty() && !Contains(known, keyword.view())) {
      return UnknownName("keyword", keyword.view(), known);
    }
  }
  return "";
}

}  // namespace

absl::Status CheckFit(const Op& op, const Case& call) {
  if (op.IsTrueUfunc()) METAGATE_RETURN_IF_ERROR(CheckUfuncLimits(call));
  std::string misfit;
  if (op.schemas.empty()) {
    misfit = UfuncMisfit(op, call);
  } else if (const Schema* schema = FindSchema(op, call)) {
    misfit = Misfit(*schema, call);
  } else {
    // With no default overload, the plain name calls whichever takes the arguments.
    const auto fits = [&](const Schema& each) { return Misfit(each, call).empty(); };
    if (call.op != op.name || std::ranges::none_of(op.schemas, fits))
      misfit = "no overload takes it";
  }
  bool marked = HidesSizes(call);
  ForEachTensor(call, [&](const Tensor& tensor) { marked |= tensor.constant; });
  if (marked && !op.IsNode()) misfit = "only a graph's node has constants, symbols or hidden ranks";
  if (misfit.empty()) return absl::OkStatus();
  return BadInput("the call does not fit ", call.op.view(), ": ", misfit);
}

}  // namespace metagate
