#include "metagate/core/case.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/strings/match.h"
#include "metagate/core/notation.h"

namespace metagate {
namespace {

// Equal for doubles that print the same.
uint64_t CanonicalBits(double number) {
  return std::isnan(number) ? ~uint64_t{0} : std::bit_cast<uint64_t>(number);
}

template <typename V, typename Visit>
void VisitTensors(V& value, const Visit& visit) {
  if (auto* tensor = value.template As<Tensor>()) {
    visit(*tensor);
  } else if (auto* list = value.template As<List>()) {
    for (auto& element : *list) VisitTensors(element, visit);
  }
}

// Stored files hold sums of these hashes, so nothing here may change, the order of Value's
// alternatives included.
class StableHash {
 public:
  uint64_t value() const { return state_ ^ (state_ >> 29); }

  void Add(uint64_t word) {
    state_ = (state_ ^ word) * 0x9E3779B97F4A7C15;
    state_ ^= state_ >> 32;
  }
  void Add(int64_t number) { Add(static_cast<uint64_t>(number)); }
  void Add(bool flag) { Add(static_cast<uint64_t>(flag)); }
  void Add(double number) { Add(CanonicalBits(number)); }
  void Add(None /*none*/) {}
  void Add(Word word) { AddText(word.name.view()); }
  void Add(const std::string& text) { AddText(text); }
  void Add(std::complex<double> number) {
    Add(number.real());
    Add(number.imag());
  }
  void Add(Dtype dtype) {
    if (IsStandard(dtype)) return Add(static_cast<uint64_t>(dtype));
    AddText(Name(dtype));
  }
  void Add(const Tensor& tensor) {
    Add(tensor.dtype);
    Add(uint64_t{tensor.sizes.size()});
    for (const int64_t size : tensor.sizes) Add(size);
    for (const int64_t stride : tensor.strides) Add(stride);
    Add(tensor.offset);
    AddText(tensor.device.view());
    AddText(tensor.values.view());
    Add(int64_t{tensor.storage});
    if (tensor.requires_grad) Add(true);
    if (tensor.constant) AddText("=");
    if (tensor.hidden_rank) AddText("*");
    for (const auto& [dim, symbol] : tensor.symbols) Add(int64_t{symbol} << 8 | dim);
  }
  void Add(const List& list) {
    Add(uint64_t{list.size()});
    for (const Value& element : list) AddValue(element);
  }
  void AddValue(const Value& value) {
    Add(uint64_t{value.index()});
    std::visit([this](const auto& alternative) { Add(alternative); },
               static_cast<const Value::variant&>(value));
  }
  void AddText(absl::string_view text) {
    uint64_t word = text.size();
    for (const char c : text) word = (word ^ static_cast<unsigned char>(c)) * 0x100000001B3;
    Add(word);
  }
  void AddArguments(const Case& call) {
    for (const Argument& argument : call.args) {
      AddText(argument.keyword.view());
      AddValue(argument.value);
    }
    for (const Setting& setting : call.with) {
      Add(static_cast<uint64_t>(setting.check));
      AddValue(setting.value);
    }
  }

 private:
  uint64_t state_ = 0x243F6A8885A308D3;
};

absl::string_view WithoutOverload(absl::string_view op) {
  const size_t separator = op.find("::");
  return separator == absl::string_view::npos ? op : op.substr(0, op.find('.', separator));
}

}  // namespace

bool operator==(const Value& a, const Value& b) {
  if (a.index() != b.index()) return false;
  if (const auto* number = a.As<double>())
    return CanonicalBits(*number) == CanonicalBits(*b.As<double>());
  if (const auto* number = a.As<std::complex<double>>()) {
    const std::complex<double> other = *b.As<std::complex<double>>();
    return CanonicalBits(number->real()) == CanonicalBits(other.real()) &&
           CanonicalBits(number->imag()) == CanonicalBits(other.imag());
  }
  return static_cast<const Value::variant&>(a) == static_cast<const Value::variant&>(b);
}

bool IsScalar(const Value& value) {
  return value.As<bool>() || value.As<int64_t>() || value.As<double>() ||
         value.As<std::complex<double>>();
}

const Value* FindKeyword(const Case& call, Symbol keyword) {
  for (const Argument& argument : call.args) {
    if (argument.keyword == keyword) return &argument.value;
  }
  return nullptr;
}

const Value* FindSetting(const Case& call, Check check) {
  const auto found = std::ranges::find(call.with, check, &Setting::check);
  return found == call.with.end() ? nullptr : &found->value;
}

Case With(Case call, Check check, Value value) {
  call.with.insert(std::ranges::upper_bound(call.with, check, {}, &Setting::check),
                   {check, std::move(value)});
  return call;
}

std::optional<DtypePair> OperandDtypes(const Case& call) {
  std::optional<DtypePair> pair;
  for (const Argument& argument : call.args) {
    const auto* list = argument.value.As<List>();
    const auto* tensor =
        (list != nullptr && !list->empty() ? list->front() : argument.value).As<Tensor>();
    if (tensor == nullptr || (pair && !argument.keyword.empty())) continue;
    if (pair) return DtypePair(pair->first, tensor->dtype);
    pair.emplace(tensor->dtype, tensor->dtype);
  }
  return pair;
}

bool HasTensor(const Case& call, absl::FunctionRef<bool(const Tensor&)> some) {
  bool has = false;
  ForEachTensor(call, [&](const Tensor& tensor) { has |= some(tensor); });
  return has;
}

bool HasEmptyTensor(const Case& call) {
  return HasTensor(call, [](const Tensor& each) { return Elements(each) == 0; });
}

Symbol InlineValues(const List& numbers) {
  std::string text = ToString(Value(numbers));
  std::erase(text, ' ');
  return Symbol(text);
}

List ValuesInLine(const Tensor& tensor) {
  if (tensor.values.empty()) return {};
  const Value values = ParseValue(tensor.values.view()).value_or(None{});
  return values.As<List>() != nullptr ? *values.As<List>() : List();
}

Dims InlineIntegers(const Tensor& tensor) {
  Dims integers;
  for (const Value& value : ValuesInLine(tensor)) {
    if (value.As<int64_t>()) integers.push_back(*value.As<int64_t>());
  }
  return integers;
}

std::optional<List> ShortValues(const Tensor& tensor) {
  constexpr int64_t kMostElements = 12;
  if (tensor.rank() > 1 || Elements(tensor) > kMostElements) return std::nullopt;
  if (tensor.values.empty() && !tensor.constant) return std::nullopt;
  const List values = ValuesInLine(tensor);
  return std::ssize(values) == Elements(tensor) ? std::optional(values) : std::nullopt;
}

void ForEachTensor(const Case& call, absl::FunctionRef<void(const Tensor&)> visit) {
  for (const Argument& argument : call.args) VisitTensors(argument.value, visit);
}

void ForEachMutableTensor(Case& call, absl::FunctionRef<void(Tensor&)> visit) {
  for (Argument& argument : call.args) VisitTensors(argument.value, visit);
}

bool IsMixedDevice(const Case& call) {
  return HasTensor(call, [](const Tensor& tensor) { return !tensor.device.empty(); });
}

bool HidesSizes(const Case& call) {
  return HasTensor(
      call, [](const Tensor& tensor) { return tensor.hidden_rank || !tensor.symbols.empty(); });
}

bool HasNamespace(absl::string_view op) { return absl::StrContains(op, "::"); }

bool IsInplaceName(absl::string_view op) {
  op = WithoutOverload(op);
  return absl::EndsWith(op, "_") && !absl::EndsWith(op, "__");
}

absl::string_view PlainName(absl::string_view op) {
  if (HasNamespace(op)) return WithoutOverload(op);
  if (IsInplaceName(op)) op.remove_suffix(1);
  return op;
}

uint64_t FingerprintArguments(const Case& call) {
  StableHash hash;
  hash.AddArguments(call);
  return hash.value();
}

uint64_t Fingerprint(const Case& call) {
  StableHash hash;
  hash.AddText(call.op.view());
  hash.AddArguments(call);
  return hash.value();
}

}  // namespace metagate
