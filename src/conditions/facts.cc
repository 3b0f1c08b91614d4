#include "metagate/conditions/facts.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"

namespace metagate::conditions {
namespace {

const Value& NoneValue() {
  static const Value* const kNone = new Value();
  return *kNone;
}

std::optional<Dims> BroadcastShape(Operands operands) {
  Dims shape;
  for (const Value* operand : operands) {
    const auto* tensor = operand->As<Tensor>();
    if (tensor == nullptr) continue;
    if (shape.size() < tensor->sizes.size()) {
      shape.insert(shape.begin(), tensor->sizes.size() - shape.size(), 1);
    }
    auto size = shape.end() - tensor->rank();
    for (const int64_t own : tensor->sizes) {
      if (*size == 1) *size = own;
      if (own != 1 && own != *size) return std::nullopt;
      ++size;
    }
  }
  return shape;
}

// Whether a step along the dimension reaches another element.
bool Moves(const Tensor& tensor, int dim) {
  return tensor.sizes[dim] > 1 && tensor.strides[dim] != 0;
}

// The dimensions that move, innermost first.
absl::InlinedVector<int, 6> MovingDimensions(const Tensor& tensor) {
  absl::InlinedVector<int, 6> dims;
  for (int dim = 0; dim < tensor.rank(); ++dim) {
    if (Moves(tensor, dim)) dims.push_back(dim);
  }
  std::ranges::sort(dims, [&](int a, int b) {
    return std::pair(tensor.strides[a], b) < std::pair(tensor.strides[b], a);
  });
  return dims;
}

Facts ShapeFacts(const Dims& sizes) {
  Facts facts = {.sizes = sizes};
  facts.Set(Trait::kTensor);
  facts.Set(sizes.empty() ? Trait::kZeroDim : Trait::kRanked);
  facts.Set(Trait::kEmpty, Contains(sizes, 0));
  facts.Set(Trait::kSizeOneDimension, Contains(sizes, 1));
  return facts;
}

void AddDtype(Dtype dtype, Facts& facts) {
  facts.dtype = dtype;
  const Category category = CategoryByName(dtype);
  facts.Set(Trait::kBool, category == Category::kBool);
  facts.Set(Trait::kInteger, category == Category::kInteger);
  facts.Set(Trait::kFloating, category == Category::kFloating);
  facts.Set(Trait::kComplex, category == Category::kComplex);
}

Facts Together(const PromotionRule* rule, Operands operands) {
  Facts facts;
  const Tensor* first = nullptr;
  for (const Value* operand : operands) {
    facts.Set(Trait::kDifferInCategory, CategoryByName(DtypeOfOperand(*operand)) !=
                                            CategoryByName(DtypeOfOperand(*operands[0])));
    const auto* tensor = operand->As<Tensor>();
    if (tensor == nullptr) continue;
    if (first == nullptr) first = tensor;
    facts.Set(Trait::kDifferInDtype, tensor->dtype != first->dtype);
    facts.Set(Trait::kDifferInRank, tensor->rank() != first->rank());
    facts.Set(Trait::kDifferInShape, tensor->sizes != first->sizes);
    facts.Set(Trait::kDifferInStrides, tensor->strides != first->strides);
    facts.Set(Trait::kDifferInOrder, tensor != first && OrdersDiffer(*first, *tensor));
  }
  facts.Set(Trait::kBroadcast, BroadcastShape(operands).has_value());
  facts.Set(Trait::kPromoteByPriority,
            rule == nullptr && CommonDtype(operands, true) != CommonDtype(operands, false));
  return facts;
}

bool CanBeOperand(const Value& value) { return value.As<Tensor>() != nullptr || IsScalar(value); }

void AppendOperands(const Value& value, absl::InlinedVector<const Value*, 4>& operands) {
  if (CanBeOperand(value)) operands.push_back(&value);
  if (const auto* list = value.As<List>()) {
    for (const Value& element : *list) {
      if (CanBeOperand(element)) operands.push_back(&element);
    }
  }
}

bool HoldsTensor(const Value& value) {
  const auto* list = value.As<List>();
  return list == nullptr ? value.As<Tensor>() != nullptr : std::ranges::any_of(*list, HoldsTensor);
}

}  // namespace

Facts LayoutOf(const Tensor& tensor) {
  Facts facts = ShapeFacts(tensor.sizes);
  const auto dims = MovingDimensions(tensor);
  bool overlapping = false;
  bool gapped = false;
  uint64_t extent = 1;
  for (const int dim : dims) {
    const auto stride = static_cast<uint64_t>(tensor.strides[dim]);
    overlapping = overlapping || stride < extent;
    gapped = gapped || stride > extent;
    extent = stride * static_cast<uint64_t>(tensor.sizes[dim]);
  }
  const bool expanded = std::ranges::count_if(tensor.sizes, [](int64_t n) { return n > 1; }) >
                        static_cast<int64_t>(dims.size());
  const bool permuted = !std::ranges::is_sorted(dims, std::greater());
  const bool empty = facts.Has(Trait::kEmpty);
  const bool dense = empty || !(gapped || overlapping || expanded);
  const bool row_major = empty || (dense && !permuted);
  facts.Set(Trait::kRowMajor, row_major);
  facts.Set(Trait::kChannelsLast, dense && !row_major &&
                                      (tensor.rank() == 4 || tensor.rank() == 5) && dims[0] == 1 &&
                                      std::is_sorted(dims.begin() + 1, dims.end(), std::greater()));
  facts.Set(Trait::kPermuted, permuted && !empty);
  facts.Set(Trait::kGapped, gapped && !empty);
  facts.Set(Trait::kExpanded, expanded && !empty);
  facts.Set(Trait::kOverlapping, overlapping && !empty);
  facts.Set(Trait::kDense, dense);
  facts.Set(Trait::kOffset, tensor.offset != 0);
  facts.Set(Trait::kDefaultStrides, tensor.strides == DefaultStrides(tensor.sizes));
  facts.Set(Trait::kDeviceMark, !tensor.device.empty());
  facts.Set(Trait::kSharedStorage, tensor.storage != 0);
  return facts;
}

// Whether two dimensions that move in both tensors, aligned on the right, nest differently.
bool OrdersDiffer(const Tensor& a, const Tensor& b) {
  const int shift = b.rank() - a.rank();
  for (int i = std::max(0, -shift); i < a.rank(); ++i) {
    if (!Moves(a, i) || !Moves(b, i + shift)) continue;
    for (int j = i + 1; j < a.rank(); ++j) {
      if (Moves(a, j) && Moves(b, j + shift) &&
          (a.strides[i] < a.strides[j]) != (b.strides[i + shift] < b.strides[j + shift])) {
        return true;
      }
    }
  }
  return false;
}

Facts NumberFacts(double number) {
  Facts facts;
  if (std::isnan(number)) return facts;
  facts.number = number;
  facts.Set(Trait::kNumber);
  facts.Set(Trait::kNegative, number < 0);
  facts.Set(Trait::kPositive, number > 0);
  const double half = number / 2;
  if (number == std::floor(number))
    facts.Set(half == std::floor(half) ? Trait::kEven : Trait::kOdd);
  return facts;
}

CaseFacts::CaseFacts(const Op& op, const Case& call)
    : call_(call), node_(op.IsNode()), rule_(op.rule) {
  if (const Schema* schema = FindSchema(op, call)) {
    BindToSchema(*schema);
  } else {
    BindByPosition(op);
  }
  for (const Entry& argument : arguments_) {
    if (argument.operand) AppendOperands(*argument.value, operands_);
  }
  common_dtype_ = CommonDtype(rule_, operands_);
  broadcast_shape_ = BroadcastShape(operands_);
}

void CaseFacts::BindToSchema(const Schema& schema) {
  absl::InlinedVector<const Value*, 8> given(schema.parameters.size());
  for (int i = 0; i < call_.args.size(); ++i) {
    const int index = FindParameter(schema.parameters, call_.args[i], i);
    if (index >= 0) given[index] = &call_.args[i].value;
  }
  int position = 0;
  for (const Parameter& parameter : schema.parameters) {
    const Value* value = given[position];
    const bool out = parameter.keyword_only && parameter.mutated;
    has_out_ = has_out_ || (out && value != nullptr);
    if (parameter.mutated && target_ == nullptr) target_ = value;
    if (value == nullptr) {
      value = parameter.default_value ? &*parameter.default_value : &NoneValue();
    }
    arguments_.push_back(
        {{parameter.name, position++}, value, parameter.type == Parameter::kTensor && !out});
  }
}

void CaseFacts::BindByPosition(const Op& op) {
  static const Symbol kOperandNames[] = {Symbol("lhs"), Symbol("rhs")};
  static const Symbol kOut("out");
  static const Symbol kAlpha("alpha");
  static const Symbol kRoundingMode("rounding_mode");
  const bool binary = op.ufunc || !HasNamespace(call_.op.view());
  int position = 0;
  for (const Argument& argument : call_.args) {
    if (argument.keyword.empty()) {
      const bool named = binary && position < 2;
      arguments_.push_back({{named ? kOperandNames[position] : Symbol(), position},
                            &argument.value,
                            named || HoldsTensor(argument.value)});
      ++position;
    } else {
      const bool out = argument.keyword == kOut;
      if (out && HoldsTensor(argument.value)) {
        has_out_ = true;
        target_ = &argument.value;
      }
      arguments_.push_back(
          {{argument.keyword}, &argument.value, !out && HoldsTensor(argument.value)});
    }
  }
  if (position > 0 && IsInplaceName(call_.op.view())) target_ = &call_.args[0].value;
  if (!op.ufunc) return;
  for (const auto& [takes, name] :
       {std::pair(op.ufunc->out, kOut), std::pair(op.ufunc->alpha, kAlpha),
        std::pair(op.ufunc->rounding_modes, kRoundingMode)}) {
    if (takes && FindKeyword(call_, name) == nullptr) {
      arguments_.push_back({{name}, &NoneValue(), false});
    }
  }
}

const CaseFacts::Entry* CaseFacts::Find(ArgumentName name) const {
  for (const Entry& entry : arguments_) {
    if (name.name.empty() ? entry.name.position == name.position : entry.name.name == name.name) {
      return &entry;
    }
  }
  if (name.name.empty()) return nullptr;
  for (const Entry& entry : arguments_) {
    if (absl::EqualsIgnoreCase(entry.name.name.view(), name.name.view())) return &entry;
  }
  return nullptr;
}

Facts CaseFacts::OfValue(const Value& value, bool operand) const {
  Facts facts;
  if (const auto* tensor = value.As<Tensor>()) {
    facts = LayoutOf(*tensor);
    AddDtype(tensor->dtype, facts);
    facts.Set(Trait::kPromotable, common_dtype_.has_value());
    facts.Set(Trait::kHasCommonDtype, tensor->dtype == common_dtype_);
    facts.Set(Trait::kHoldsCommonDtype,
              common_dtype_ && CategoryByName(tensor->dtype) >= CategoryByName(*common_dtype_));
    facts.Set(Trait::kHasBroadcastShape, tensor->sizes == broadcast_shape_);
    facts.Set(Trait::kConstant, tensor->constant);
    facts.Set(Trait::kSymbolicSize, !tensor->symbols.empty());
    facts.Set(Trait::kHiddenRank, tensor->hidden_rank);
    for (const Value& number : node_ ? ShortValues(*tensor).value_or(List()) : List())
      facts.elements.push_back(OfValue(number, false));
  } else if (const auto* list = value.As<List>()) {
    facts.Set(Trait::kList);
    facts.Set(Trait::kEmpty, list->empty());
    for (const Value& element : *list) facts.elements.push_back(OfValue(element, operand));
  } else if (const auto* integer = value.As<int64_t>()) {
    facts = NumberFacts(static_cast<double>(*integer));
    facts.Set(Trait::kPythonInt);
  } else if (const auto* real = value.As<double>()) {
    facts = NumberFacts(*real);
    facts.Set(Trait::kPythonFloat);
  } else if (const auto* dtype = value.As<Dtype>()) {
    AddDtype(*dtype, facts);
  }
  facts.Set(Trait::kPythonBool, value.As<bool>() != nullptr);
  facts.Set(Trait::kPythonComplex, value.As<std::complex<double>>() != nullptr);
  facts.Set(Trait::kPythonScalar, IsScalar(value));
  facts.Set(Trait::kOperand, operand && CanBeOperand(value));
  const bool none = value.As<None>() != nullptr;
  facts.Set(none ? Trait::kNone : Trait::kGiven);
  if (!none && !facts.dtype && !HoldsTensor(value)) facts.text = ToString(value);
  return facts;
}

Facts CaseFacts::Of(const Entry& argument) const {
  return OfValue(*argument.value, argument.operand);
}

Facts CaseFacts::OfPair(const Entry& a, const Entry& b) const {
  absl::InlinedVector<const Value*, 4> both;
  AppendOperands(*a.value, both);
  AppendOperands(*b.value, both);
  Facts facts = Together(rule_, both);
  for (const auto& [one, other] : {std::pair(a.value, b.value), std::pair(b.value, a.value)}) {
    const auto* tensor = one->As<Tensor>();
    const auto* dtype = other->As<Dtype>();
    facts.Set(Trait::kDifferInDtype,
              tensor != nullptr && dtype != nullptr && tensor->dtype != *dtype);
  }
  return facts;
}

Facts CaseFacts::OfOperands() const { return Together(rule_, operands_); }

const std::vector<std::pair<Check, Trait>>& ChecksWithWords() {
  static const auto* const kChecks = [] {
    auto* checks = new std::vector<std::pair<Check, Trait>>;
    for (int i = 0, trait = static_cast<int>(Trait::kUnderCheck); i < kCheckCount; ++i) {
      if (*kCheckRows[i].words != 0)
        checks->emplace_back(static_cast<Check>(i), static_cast<Trait>(trait++));
    }
    return checks;
  }();
  return *kChecks;
}

Facts CaseFacts::OfCall() const {
  Facts facts;
  facts.Set(Trait::kInplace, IsInplaceName(call_.op.view()));
  facts.Set(Trait::kHasOut, has_out_);
  for (const auto& [check, trait] : ChecksWithWords())
    facts.Set(trait, Has(ChecksOf(call_), check));
  return facts;
}

Facts CaseFacts::OfOverload() const {
  const absl::string_view name = call_.op.view();
  const size_t dot = HasNamespace(name) ? name.find('.', name.find("::")) : absl::string_view::npos;
  const absl::string_view overload =
      dot == absl::string_view::npos ? "default" : name.substr(dot + 1);
  return {.text = absl::StrCat("\"", overload, "\"")};
}

std::optional<Facts> CaseFacts::OfTarget() const {
  if (target_ == nullptr) return std::nullopt;
  return OfValue(*target_, false);
}

std::optional<Facts> CaseFacts::OfCommonDtype() const {
  if (!common_dtype_) return std::nullopt;
  Facts facts;
  AddDtype(*common_dtype_, facts);
  return facts;
}

std::optional<Facts> CaseFacts::OfBroadcastShape() const {
  if (!broadcast_shape_) return std::nullopt;
  return ShapeFacts(*broadcast_shape_);
}

}  // namespace metagate::conditions
