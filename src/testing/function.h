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

#include "absl/status/statusor.h"
#include "metagate/core/case.h"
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
  struct Returned {
    Value value;
    const void* identity = nullptr;
  };
  struct Passed {
    const void* identity;
    size_t parameter;
    int element;  // Or -1 if the parameter is no list.
  };

  std::vector<const Value*> values;  // One for each parameter.
  Symbol device;

  Stage stage = kMakingArguments;
  std::vector<Passed> tensors;
  std::vector<Returned> outputs;
  absl::Status status;
};

struct Function {
  Form form;
  std::vector<bool (*)(const Value&)> accepts;  // One for each parameter.
  std::function<void(Invocation&)> invoke;
};

template <typename T, template <typename...> typename Template>
inline constexpr bool kIsA = false;
template <template <typename...> typename Template, typename... Arguments>
inline constexpr bool kIsA<Template<Arguments...>, Template> = true;

template <typename T>
concept PlainValue = std::same_as<T, bool> || std::same_as<T, std::string> ||
                     std::same_as<T, Dtype> || std::same_as<T, Word>;

template <typename T>
bool Accepts(const Value& value) {
  if constexpr (AdaptedTensor<T>) {
    return value.As<Tensor>() != nullptr;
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
    static_assert(std::same_as<T, Value>, "this parameter type needs a metagate::TensorAdapter");
    return true;
  }
}

// Requires Accepts<T>(value).
template <typename T>
T MakeArgument(const Value& value, Symbol device) {
  if constexpr (AdaptedTensor<T>) {
    Tensor description = *value.As<Tensor>();
    if (description.device.empty()) description.device = device;
    return TensorAdapter<T>::Make(description);
  } else if constexpr (PlainValue<T>) {
    return *value.As<T>();
  } else if constexpr (std::is_arithmetic_v<T>) {
    const int64_t* integer = value.As<int64_t>();
    return integer != nullptr ? static_cast<T>(*integer) : static_cast<T>(*value.As<double>());
  } else if constexpr (kIsA<T, std::complex>) {
    const auto* number = value.As<std::complex<double>>();
    return number != nullptr ? T(*number) : T(MakeArgument<typename T::value_type>(value, device));
  } else if constexpr (kIsA<T, std::optional>) {
    if (value.As<None>() != nullptr) return std::nullopt;
    return MakeArgument<typename T::value_type>(value, device);
  } else if constexpr (kIsA<T, std::vector>) {
    T elements;
    for (const Value& element : *value.As<List>()) {
      elements.push_back(MakeArgument<typename T::value_type>(element, device));
    }
    return elements;
  } else {
    return value;
  }
}

template <AdaptedTensor T>
const void* IdentityOf(const T& tensor) {
  if constexpr (requires { TensorAdapter<T>::Storage(tensor); }) {
    return TensorAdapter<T>::Storage(tensor);
  } else {
    return &tensor;
  }
}

template <typename T>
void NoteTensors(const T& argument, size_t parameter, int element, Invocation& call) {
  if constexpr (AdaptedTensor<T>) {
    call.tensors.push_back({IdentityOf(argument), parameter, element});
  } else if constexpr (kIsA<T, std::optional>) {
    if (argument) NoteTensors(*argument, parameter, element, call);
  } else if constexpr (kIsA<T, std::vector>) {
    for (size_t i = 0; i < argument.size(); ++i) {
      NoteTensors(argument[i], parameter, static_cast<int>(i), call);
    }
  }
}

template <typename T>
void AddOutputs(const T& result, Invocation& call) {
  if constexpr (AdaptedTensor<T>) {
    call.outputs.push_back({TensorAdapter<T>::Describe(result), IdentityOf(result)});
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
  } else if constexpr (std::is_integral_v<T> && !std::same_as<T, bool>) {
    call.outputs.push_back({static_cast<int64_t>(result)});
  } else {
    static_assert(std::is_constructible_v<Value, T>,
                  "this result type needs a metagate::TensorAdapter");
    call.outputs.push_back({result});
  }
}

// A function that returns no value has as its outputs the tensors that it takes by `T&`.
template <typename Parameter, typename T>
void AddIfMutable(const T& argument, Invocation& call) {
  if constexpr (AdaptedTensor<T> && std::same_as<Parameter, T&>) AddOutputs(argument, call);
}

// Arguments are copied where they can be, so that the memory they own outlives the call, and no
// output can be given the address of one that was freed.
template <typename Parameter, typename T>
decltype(auto) Pass(T& argument) {
  if constexpr (std::is_convertible_v<T&, Parameter>) {
    return argument;
  } else {
    return std::move(argument);
  }
}

template <typename Result, typename... Parameters, size_t... kIndex>
void Invoke(const std::function<Result(Parameters...)>& function, Invocation& call,
            std::index_sequence<kIndex...> /*unused*/) {
  std::tuple<std::remove_cvref_t<Parameters>...> arguments{
      MakeArgument<std::remove_cvref_t<Parameters>>(*call.values[kIndex], call.device)...};
  (NoteTensors(std::get<kIndex>(arguments), kIndex, -1, call), ...);
  call.stage = Invocation::kRunning;
  if constexpr (std::is_void_v<Result>) {
    function(Pass<Parameters>(std::get<kIndex>(arguments))...);
    call.stage = Invocation::kDescribingOutputs;
  } else {
    const auto& result = function(Pass<Parameters>(std::get<kIndex>(arguments))...);
    call.stage = Invocation::kDescribingOutputs;
    AddOutputs(result, call);
  }
  if constexpr (std::is_void_v<Result> || std::same_as<Result, absl::Status>) {
    (AddIfMutable<Parameters>(std::get<kIndex>(arguments), call), ...);
  }
}

template <typename Result, typename... Parameters>
Function MakeFunction(std::function<Result(Parameters...)> function, Form form) {
  return {.form = std::move(form),
          .accepts = {Accepts<std::remove_cvref_t<Parameters>>...},
          .invoke = [function = std::move(function)](Invocation& call) {
            Invoke(function, call, std::index_sequence_for<Parameters...>());
          }};
}

}  // namespace binding
}  // namespace metagate

#endif  // METAGATE_TESTING_FUNCTION_H_
