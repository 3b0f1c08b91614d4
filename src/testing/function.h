#ifndef METAGATE_TESTING_FUNCTION_H_
#define METAGATE_TESTING_FUNCTION_H_

#include <algorithm>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "metagate/core/case.h"
#include "metagate/core/op.h"
#include "metagate/testing/adapter.h"

namespace metagate {

// Which calls of an op a function serves.
struct Form {
  bool inplace = false;               // `op_(...)`.
  std::vector<std::string> keywords;  // The names of its last parameters, such as "out".
};

// Calls a user's function, whatever its signature, with the values of a case.
namespace binding {

// One call, and what is known of it so far: an exception means something else at each stage.
struct Invocation {
  enum Stage : uint8_t { kMakingArguments, kRunning, kDescribingOutputs };
  using Storage = absl::Span<const std::byte>;  // Empty if only its address is known.
  struct Returned {
    Value value;
    Storage storage;
    bool moves_data = false;  // As TensorAdapter::kViewsMoveData.
  };
  struct State {
    Tensor description;
    std::string contents;  // Empty if the adapter does not show them.
  };
  struct Passed {
    Storage storage;
    size_t parameter;
    int element;  // Or -1 if the parameter is no list.
    State before;
    State after;
  };

  std::vector<const Value*> values;  // One for each parameter.
  Symbol device;
  bool predicts = false;  // It is a meta function.
  bool observes = false;  // The arguments' states are wanted.
  bool sees_contents = true;
  absl::Span<const Dtype> dtypes;  // These two are the library's.
  bool strides = true;

  Stage stage = kMakingArguments;
  std::vector<Passed> tensors;
  std::vector<Returned> outputs;
  absl::Status status;
};

// An adapter does not do what it must. It ends the run, since no verdict would be true.
class AdapterError : public std::logic_error {
 public:
  using logic_error::logic_error;
};

// Calls `make`, and then `describe` for what it has made. Throws
// AdapterError if that is another tensor, or if only its dtype keeps it from being made.
void MakeFaithfully(const Tensor& description, const Invocation& call,
                    absl::FunctionRef<void(const Tensor&)> make,
                    absl::FunctionRef<Tensor()> describe);

struct Function {
  Form form;
  std::vector<Parameter> parameters;            // What its signature says; no names yet.
  std::vector<bool (*)(const Value&)> accepts;  // One for each parameter.
  bool shows_contents = false;                  // Of every tensor that it takes.
  std::function<void(Invocation&)> invoke;
};

template <typename T, template <typename...> typename Template>
inline constexpr bool kIsA = false;
template <template <typename...> typename Template, typename... Arguments>
inline constexpr bool kIsA<Template<Arguments...>, Template> = true;

template <typename T>
concept PlainValue = std::same_as<T, bool> || std::same_as<T, std::string> ||
                     std::same_as<T, Dtype> || std::same_as<T, Word>;

// What is made for a parameter, or kept of a result.
template <typename T>
using Owned = typename Owner<std::remove_cvref_t<T>>::Type;

// A type without the optionals and lists around it.
template <typename T>
struct Innermost : std::type_identity<T> {};
template <typename T>
  requires kIsA<T, std::optional> || kIsA<T, std::vector>
struct Innermost<T> : Innermost<typename T::value_type> {};

template <typename T>
using AdapterOf = TensorAdapter<typename Innermost<Owned<T>>::type>;

template <typename T>
inline constexpr bool kHoldsTensors = AdaptedTensor<typename Innermost<Owned<T>>::type>;

template <typename T>
inline constexpr bool kShowsContents = requires { &AdapterOf<T>::Contents; };

// `T&` or `T*`, but not const.
template <typename P>
inline constexpr bool kIsWritable =
    kHoldsTensors<P> && (std::is_lvalue_reference_v<P> || std::is_pointer_v<P>) &&
    !std::is_const_v<std::remove_pointer_t<std::remove_reference_t<P>>>;

template <typename T>
constexpr Parameter::Type ParameterType() {
  if constexpr (AdaptedValue<T>) return ValueAdapter<T>::kType;
  if (AdaptedTensor<T>) return Parameter::kTensor;
  if (std::same_as<T, bool>) return Parameter::kBool;
  if (std::is_integral_v<T>) return Parameter::kInt;
  if (std::is_floating_point_v<T>) return Parameter::kFloat;
  if (kIsA<T, std::complex>) return Parameter::kComplex;
  if (std::same_as<T, std::string>) return Parameter::kString;
  return std::same_as<T, Dtype> ? Parameter::kDtype : Parameter::kOther;
}

template <typename T>
Parameter DescribeParameter(Parameter parameter) {
  if constexpr (kIsA<T, std::optional>) {
    (parameter.list ? parameter.optional_elements : parameter.optional) = true;
    return DescribeParameter<typename T::value_type>(std::move(parameter));
  } else if constexpr (kIsA<T, std::vector>) {
    parameter.list = true;
    return DescribeParameter<typename T::value_type>(std::move(parameter));
  } else {
    parameter.type = ParameterType<T>();
    parameter.tensors_only = AdaptedTensor<T>;
    return parameter;
  }
}

template <typename T>
bool Accepts(const Value& value) {
  if constexpr (AdaptedTensor<T>) {
    return value.As<Tensor>() != nullptr;
  } else if constexpr (AdaptedValue<T>) {
    return ValueAdapter<T>::From(value).has_value();
  } else if constexpr (PlainValue<T>) {
    return value.As<T>() != nullptr;
  } else if constexpr (std::is_integral_v<T>) {
    return value.As<int64_t>() != nullptr && std::in_range<T>(*value.As<int64_t>());
  } else if constexpr (std::is_floating_point_v<T>) {
    return value.As<int64_t>() != nullptr || value.As<double>() != nullptr;
  } else if constexpr (kIsA<T, std::complex>) {
    return value.As<std::complex<double>>() != nullptr || Accepts<double>(value);
  } else if constexpr (kIsA<T, std::optional>) {
    return value.As<None>() != nullptr || Accepts<typename T::value_type>(value);
  } else if constexpr (kIsA<T, std::vector>) {
    const List* list = value.As<List>();
    return list != nullptr && std::ranges::all_of(*list, Accepts<typename T::value_type>);
  } else {
    static_assert(std::same_as<T, Value>,
                  "this parameter type needs a metagate::TensorAdapter or ValueAdapter");
    return true;
  }
}

// Requires Accepts<T>(value).
template <typename T>
T MakeArgument(const Value& value, const Invocation& call) {
  if constexpr (AdaptedTensor<T>) {
    Tensor description = *value.As<Tensor>();
    if (description.device.empty()) description.device = call.device;
    std::optional<T> made;
    const auto make = [&](const Tensor& wanted) {
      if constexpr (requires { &TensorAdapter<T>::MakeMeta; }) {
        if (call.predicts && wanted.device == call.device)
          return void(made.emplace(TensorAdapter<T>::MakeMeta(wanted)));
      }
      made.emplace(TensorAdapter<T>::Make(wanted));
    };
    MakeFaithfully(description, call, make, [&] { return TensorAdapter<T>::Describe(*made); });
    return *std::move(made);
  } else if constexpr (AdaptedValue<T>) {
    return *ValueAdapter<T>::From(value);
  } else if constexpr (PlainValue<T>) {
    return *value.As<T>();
  } else if constexpr (std::is_arithmetic_v<T>) {
    const int64_t* integer = value.As<int64_t>();
    return integer != nullptr ? static_cast<T>(*integer) : static_cast<T>(*value.As<double>());
  } else if constexpr (kIsA<T, std::complex>) {
    const auto* number = value.As<std::complex<double>>();
    return number != nullptr ? T(*number) : T(MakeArgument<typename T::value_type>(value, call));
  } else if constexpr (kIsA<T, std::optional>) {
    if (value.As<None>() != nullptr) return std::nullopt;
    return MakeArgument<typename T::value_type>(value, call);
  } else if constexpr (kIsA<T, std::vector>) {
    T elements;
    for (const Value& element : *value.As<List>()) {
      elements.push_back(MakeArgument<typename T::value_type>(element, call));
    }
    return elements;
  } else {
    return value;
  }
}

template <AdaptedTensor T>
Invocation::Storage StorageOf(const T& tensor) {
  const auto at = [](const void* address) {
    return Invocation::Storage(static_cast<const std::byte*>(address), 0);
  };
  if constexpr (!requires { TensorAdapter<T>::Storage(tensor); }) {
    return at(&tensor);
  } else if constexpr (std::is_pointer_v<decltype(TensorAdapter<T>::Storage(tensor))>) {
    return at(TensorAdapter<T>::Storage(tensor));
  } else {
    return TensorAdapter<T>::Storage(tensor);
  }
}

template <AdaptedTensor T>
Invocation::State StateOf(const T& tensor, const Invocation& call) {
  if (!call.observes) return {};
  Invocation::State state = {TensorAdapter<T>::Describe(tensor)};
  if constexpr (kShowsContents<T>) {
    if (!call.predicts && call.sees_contents) state.contents = TensorAdapter<T>::Contents(tensor);
  }
  return state;
}

// Calls visit(tensor, element) for each tensor of an argument.
template <typename T, typename Visit>
void VisitTensors(const T& argument, Visit visit, int element = -1) {
  if constexpr (AdaptedTensor<T>) {
    visit(argument, element);
  } else if constexpr (kIsA<T, std::optional>) {
    if (argument) VisitTensors(*argument, visit, element);
  } else if constexpr (kIsA<T, std::vector> && kHoldsTensors<T>) {
    for (size_t i = 0; i < argument.size(); ++i) {
      VisitTensors(argument[i], visit, static_cast<int>(i));
    }
  }
}

template <typename T>
void NoteBefore(const T& argument, size_t parameter, Invocation& call) {
  VisitTensors(argument, [&](const auto& tensor, int element) {
    const Invocation::State state = StateOf(tensor, call);
    call.tensors.push_back({StorageOf(tensor), parameter, element, state, state});
  });
}

// Nothing is left to see of an argument that was moved into the function.
template <typename P, typename T>
void NoteAfter(const T& argument, size_t parameter, Invocation& call) {
  if constexpr (std::is_convertible_v<T&, P>) {
    VisitTensors(argument, [&](const auto& tensor, int element) {
      for (Invocation::Passed& passed : call.tensors) {
        if (passed.parameter != parameter || passed.element != element) continue;
        passed.after = StateOf(tensor, call);
      }
    });
  }
}

template <typename P>
void TranslateException() {
  if constexpr (requires { AdapterOf<P>::TranslateException(); }) {
    AdapterOf<P>::TranslateException();
  }
}

template <typename T>
void AddOutputs(const T& result, Invocation& call) {
  if constexpr (AdaptedTensor<T>) {
    constexpr bool kMovesData = requires { TensorAdapter<T>::kViewsMoveData; };
    call.outputs.push_back({TensorAdapter<T>::Describe(result), StorageOf(result), kMovesData});
  } else if constexpr (std::same_as<T, absl::Status>) {
    call.status = result;
  } else if constexpr (kIsA<T, absl::StatusOr>) {
    call.status = result.status();
    if (result.ok()) AddOutputs(*result, call);
  } else if constexpr (kIsA<T, std::optional>) {
    result ? AddOutputs(*result, call) : AddOutputs(None(), call);
  } else if constexpr (kIsA<T, std::vector>) {
    for (const auto& element : result) AddOutputs(element, call);
  } else if constexpr (kIsA<T, std::tuple> || kIsA<T, std::pair>) {
    std::apply([&](const auto&... elements) { (AddOutputs(elements, call), ...); }, result);
  } else if constexpr (!std::same_as<Owned<T>, T>) {
    AddOutputs(Owned<T>(result), call);
  } else if constexpr (std::is_integral_v<T> && !std::same_as<T, bool>) {
    call.outputs.push_back({static_cast<int64_t>(result)});
  } else {
    static_assert(std::is_constructible_v<Value, T>,
                  "this result type needs a metagate::TensorAdapter");
    call.outputs.push_back({result});
  }
}

// A function that returns no value has as its outputs the tensors that it may write.
template <typename P, typename T>
void AddIfMutable(const T& argument, Invocation& call) {
  if constexpr (AdaptedTensor<T> && kIsWritable<P>) AddOutputs(argument, call);
}

// Arguments are copied where they can be, so that the memory they own outlives the call, and no
// output can be given the address of one that was freed.
template <typename P, typename T>
decltype(auto) Pass(T& argument) {
  if constexpr (std::is_convertible_v<T&, P>) {
    return argument;
  } else {
    return std::move(argument);
  }
}

template <typename Result, typename... Parameters, size_t... kIndex>
void Invoke(const std::function<Result(Parameters...)>& function, Invocation& call,
            std::index_sequence<kIndex...> /*unused*/) {
  std::tuple<Owned<Parameters>...> arguments{
      MakeArgument<Owned<Parameters>>(*call.values[kIndex], call)...};
  (NoteBefore(std::get<kIndex>(arguments), kIndex, call), ...);
  call.stage = Invocation::kRunning;
  if constexpr (std::is_void_v<Result>) {
    function(Pass<Parameters>(std::get<kIndex>(arguments))...);
    call.stage = Invocation::kDescribingOutputs;
  } else {
    const auto& result = function(Pass<Parameters>(std::get<kIndex>(arguments))...);
    call.stage = Invocation::kDescribingOutputs;
    AddOutputs(result, call);
  }
  (NoteAfter<Parameters>(std::get<kIndex>(arguments), kIndex, call), ...);
  if constexpr (std::is_void_v<Result> || std::same_as<Result, absl::Status>) {
    (AddIfMutable<Parameters>(std::get<kIndex>(arguments), call), ...);
  }
}

template <typename Result, typename... Parameters>
Function MakeFunction(std::function<Result(Parameters...)> function, Form form) {
  return {
      .form = std::move(form),
      .parameters = {DescribeParameter<Owned<Parameters>>({.mutated = kIsWritable<Parameters>})...},
      .accepts = {Accepts<Owned<Parameters>>...},
      .shows_contents = ((!kHoldsTensors<Parameters> || kShowsContents<Parameters>) && ...),
      .invoke = [function = std::move(function)](Invocation& call) {
        try {
          Invoke(function, call, std::index_sequence_for<Parameters...>());
        } catch (...) {
          (TranslateException<Parameters>(), ...);
          throw;
        }
      }};
}

}  // namespace binding
}  // namespace metagate

#endif  // METAGATE_TESTING_FUNCTION_H_
