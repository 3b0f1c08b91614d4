#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/samples/vary/bound_call.h"
#include "metagate/testing/function_side.h"
#include "metagate/testing/setup.h"

namespace metagate::binding {
namespace {

int PositionalCount(const Function& function) {
  return static_cast<int>(std::ssize(function.parameters) - std::ssize(function.form.keywords));
}

std::string NameAt(const LibraryOp& op, int position) {
  if (position < std::ssize(op.parameters)) return op.parameters[position];
  if (position < 2 && (op.ufunc || !HasNamespace(op.name))) return position == 0 ? "lhs" : "rhs";
  return absl::StrCat("arg", position);
}

// Examples that do not parse are reported by the test that runs them.
std::map<Symbol, std::vector<Case>> ExamplesByName(const LibraryOp& op) {
  std::map<Symbol, std::vector<Case>> examples;
  for (const std::string& text : op.examples) {
    if (absl::StatusOr<Case> call = ParseCase(text, LettersOf(op)); call.ok())
      examples[call->op].push_back(*call);
  }
  return examples;
}

// An op without names has declared nothing, and one whose writes cannot be seen would seem never
// to write.
bool CanHoldToSchema(const LibraryOp& op) {
  const auto writes_unseen = [](const Function& kernel) {
    return !kernel.shows_contents &&
           std::ranges::any_of(kernel.parameters, std::identity(), &Parameter::mutated);
  };
  return !op.parameters.empty() && std::ranges::none_of(op.kernels, [&](const auto& side) {
    return std::ranges::any_of(Named(op, side.second), writes_unseen);
  });
}

bool IsName(const std::string& name) {
  const absl::StatusOr<Case> call = ParseCase(absl::StrCat("my::op(", name, "=0)"));
  return call.ok() && call->args.size() == 1 && call->args[0].keyword.view() == name;
}

}  // namespace

std::vector<Function> Named(const LibraryOp& op, std::vector<Function> functions) {
  for (Function& function : functions) {
    const int positional = PositionalCount(function);
    for (int i = 0; i < std::ssize(function.parameters); ++i) {
      Parameter& parameter = function.parameters[i];
      parameter.keyword_only = i >= positional;
      const std::string name =
          parameter.keyword_only ? function.form.keywords[i - positional] : NameAt(op, i);
      parameter.name = Symbol(name);
      parameter.required = true;
      parameter.mutated |= (function.form.inplace && i == 0) || Contains(op.written, name) ||
                           (parameter.keyword_only && name == "out");
      parameter.returned = parameter.mutated || Contains(op.viewed, name);
    }
  }
  return functions;
}

std::vector<Function> AllFunctions(const LibraryOp& op) {
  std::vector<Function> all;
  for (const auto& [side, kernels] : op.kernels)
    all.insert(all.end(), kernels.begin(), kernels.end());
  all.insert(all.end(), op.meta.begin(), op.meta.end());
  return Named(op, std::move(all));
}

std::vector<Schema> DeriveSchemas(const LibraryOp& op) {
  const std::vector<Function> functions = AllFunctions(op);
  std::vector<Schema> schemas;
  for (const auto& [name, examples] : ExamplesByName(op)) {
    const auto function = std::ranges::find_if(functions, [&](const Function& candidate) {
      return std::ranges::all_of(examples, [&](const Case& c) { return Takes(candidate, c); });
    });
    if (function == functions.end()) continue;
    Schema& schema = schemas.emplace_back(Schema{name, function->parameters});
    schema.builtin = !CanHoldToSchema(op);  // That is, checked only on request.
    const Case& first = examples.front();
    for (int i = 0; i < std::ssize(first.args); ++i) {
      Parameter& parameter = schema.parameters[FindParameter(schema.parameters, first.args[i], i)];
      const List* list = first.args[i].value.As<List>();
      if (parameter.type != Parameter::kOther || (list != nullptr && list->empty())) continue;
      // One that takes any Value is varied as what the example passes.
      parameter.type = vary::TypeOf(first.args[i].value);
      parameter.list |= list != nullptr;
    }
  }
  return schemas;
}

absl::Status CheckParameterNames(const LibraryOp& op) {
  if (op.parameters.empty() && op.written.empty() && op.viewed.empty()) return absl::OkStatus();
  if (op.ufunc)
    return BadInput("a ufunc's operands are lhs and rhs, and it writes only its target");
  for (const std::string& name : op.parameters) {
    if (!IsName(name)) return BadInput(Excerpt(name), " cannot be a parameter's name");
  }
  int most = 0;
  std::vector<std::string> tensors;
  for (const Function& function : AllFunctions(op)) {
    most = std::max(most, PositionalCount(function));
    std::set<Symbol> names;
    for (const Parameter& parameter : function.parameters) {
      if (!names.insert(parameter.name).second)
        return BadInput("two parameters are named ", parameter.name.view());
      if (parameter.type == Parameter::kTensor && !Contains(tensors, parameter.name.view()))
        tensors.push_back(parameter.name.str());
    }
  }
  if (most != std::ssize(op.parameters)) {
    return BadInput("Parameters gives ", Counted(std::ssize(op.parameters), "name"), ", but ",
                    op.name, " takes ", Counted(most, "positional parameter"));
  }
  for (const auto* names : {&op.written, &op.viewed}) {
    for (const std::string& name : *names) {
      if (!Contains(tensors, name)) return BadInput(UnknownName("tensor parameter", name, tensors));
    }
  }
  const Op derived = {.schemas = DeriveSchemas(op)};
  for (const auto& [name, examples] : ExamplesByName(op)) {
    if (FindSchema(derived, examples.front()) != nullptr) continue;
    return BadInput("no one function takes every example of ", name.view(),
                    "; call another overload by another name, such as ", op.name, ".other");
  }
  return absl::OkStatus();
}

}  // namespace metagate::binding
