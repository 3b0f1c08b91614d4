#include "metagate/gate/explain/candidates.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/result/compare.h"
#include "metagate/samples/arrangement.h"

namespace metagate::rules {
namespace {

using Rules = std::vector<Rule>;
using Parameters = std::vector<const Parameter*>;

// Each two of the first few, and then all.
std::vector<Parameters> Subsets(const Parameters& tensors) {
  std::vector<Parameters> subsets;
  for (size_t j = 1; j < std::min<size_t>(tensors.size(), 6); ++j) {
    for (size_t i = 0; i < j; ++i) subsets.push_back({tensors[i], tensors[j]});
  }
  if (tensors.size() > 2 || (tensors.size() == 1 && tensors[0]->list)) subsets.push_back(tensors);
  return subsets;
}

std::string Names(const Parameters& some, absl::string_view between) {
  return absl::StrJoin(some, between, [](std::string* out, const Parameter* parameter) {
    absl::StrAppend(out, parameter->list ? "all of " : "", parameter->name.view());
  });
}

std::vector<const Value*> Given(const Sample& sample, const Parameters& some) {
  std::vector<const Value*> tensors;
  for (const Parameter* parameter : some) {
    const Value* value = sample.Argument(parameter->name);
    for (const Value& each : value->As<List>() ? absl::MakeConstSpan(*value->As<List>())
                                               : absl::MakeConstSpan(value, 1)) {
      if (each.As<Tensor>() != nullptr) tensors.push_back(&each);
    }
  }
  return tensors;
}

// A rule about the result and one tensor, which does not fit where that is not given.
void AddForEach(
    const Parameters& tensors, absl::string_view before, absl::string_view after,
    const std::function<bool(const Tensor& result, const Tensor& given, const Sample&)>& fits,
    Rules& rules) {
  for (const Parameter* parameter : tensors) {
    rules.push_back(
        {absl::StrCat(before, TensorName(*parameter), after), [=](const Sample& sample) {
           const Tensor* given = sample.TensorOf(parameter->name);
           return given != nullptr && fits(sample.Result(), *given, sample);
         }});
  }
}

void AddDtypeRules(const Schema& schema, const Parameters& tensors, Dtype some, Rules& rules) {
  rules.push_back(
      {std::string(Name(some)), [=](auto& s) { return s.Result().dtype == some; }, true});
  AddForEach(
      tensors, "the dtype of ", "",
      [](auto& out, auto& in, auto&) { return out.dtype == in.dtype; }, rules);
  for (const Parameter& parameter : schema.parameters) {
    if (parameter.type != Parameter::kDtype) continue;
    rules.push_back({parameter.name.str(), [name = parameter.name](const Sample& sample) {
                       return *sample.Argument(name) == Value(sample.Result().dtype);
                     }});
  }
  for (const bool by_priority : {false, true}) {
    for (const Parameters& subset : Subsets(tensors)) {
      rules.push_back(
          {absl::StrCat("the dtype of ", Names(subset, " promoted with "),
                        subset.size() == 1 ? " promoted" : "",
                        by_priority ? ", where a 0-dim tensor counts only by its category" : ""),
           [=](const Sample& sample) {
             const std::vector<const Value*> given = Given(sample, subset);
             return sample.Result().dtype ==
                    (sample.facts.rule() != nullptr
                         ? conditions::CommonDtype(sample.facts.rule(), given)
                         : conditions::CommonDtype(given, by_priority));
           }});
    }
  }
  AddForEach(
      tensors, "the dtype of ", " promoted with f32",
      [](auto& out, auto& in, auto&) {
        const Value operands[] = {in, MakeTensor(Dtype::kF32, {1})};
        return conditions::CommonDtype({&operands[0], &operands[1]}, false) == out.dtype;
      },
      rules);
  AddForEach(
      tensors, "the dtype of the real part of ", "",
      [](const Tensor& out, auto& in, auto&) {
        const bool complex = conditions::CategoryByName(in.dtype) == Category::kComplex;
        return complex
                   ? out.dtype != in.dtype && ElementSize(out.dtype) * 2 == ElementSize(in.dtype) &&
                         conditions::ComplexWithParts(out.dtype) == in.dtype
                   : out.dtype == in.dtype;
      },
      rules);
}

bool LiesAs(const Tensor& result, const Dims& strides) {
  Tensor other = result;
  other.strides = strides;
  return strides.size() == result.sizes.size() &&
         CompareOutputs({other}, {result}, /*exact_strides=*/false) == 0;
}

// Dimensions that are expanded in the given tensor, or whose strides are equal, have no order.
bool HasOrderOf(const Tensor& result, const Tensor& given) {
  if (result.rank() != given.rank() || !conditions::LayoutOf(result).Has(conditions::Trait::kDense))
    return false;
  for (int a = 0; a < given.rank() && Elements(result) > 0; ++a) {
    for (int b = 0; b < given.rank(); ++b) {
      const bool moves =
          std::min({given.sizes[a], given.sizes[b], result.sizes[a], result.sizes[b]}) > 1;
      if (moves && given.strides[a] > 0 && given.strides[a] < given.strides[b] &&
          result.strides[a] > result.strides[b])
        return false;
    }
  }
  return true;
}

void AddStrideRules(const Parameters& tensors, const Tensor& some, Rules& rules) {
  const auto add_order = [&](std::string words, std::function<Dims(Dims)> order) {
    rules.push_back({std::move(words),
                     [=](const Sample& sample) {
                       const Tensor& result = sample.Result();
                       const Dims dims = order(RowMajorOrder(result.rank()));
                       return dims.size() == result.sizes.size() &&
                              LiesAs(result, Arrange(result.dtype, result.sizes, {dims}).strides);
                     },
                     true});
  };
  add_order("row-major", [](Dims dims) { return dims; });
  add_order("channels-last", [](Dims dims) {
    if (dims.size() < 4) return Dims(dims.size() + 1);
    std::rotate(dims.begin() + 1, dims.begin() + 2, dims.end());
    return dims;
  });
  AddForEach(
      tensors, "the strides of ", "",
      [](auto& out, auto& in, auto&) { return LiesAs(out, in.strides); }, rules);
  AddForEach(
      tensors, "dense, in the dimension order of ", "",
      [](auto& out, auto& in, auto&) { return HasOrderOf(out, in); }, rules);
  Dims own = ArrangementOf(some).order;
  add_order(absl::StrCat("dense, with the dimensions in the order ", absl::StrJoin(own, ", ")),
            [=](const Dims&) { return own; });
}

void AddShapeRules(const Schema& schema, const Parameters& tensors, Rules& rules) {
  AddForEach(
      tensors, "the shape of ", "",
      [](auto& out, auto& in, auto&) { return out.sizes == in.sizes; }, rules);
  for (const Parameters& subset : Subsets(tensors)) {
    rules.push_back({"the broadcast shape of " + Names(subset, " and "), [=](const Sample& sample) {
                       Dims shape;
                       for (const Value* value : Given(sample, subset)) {
                         const Dims& sizes = value->As<Tensor>()->sizes;
                         if (shape.size() < sizes.size())
                           shape.insert(shape.begin(), sizes.size() - shape.size(), 1);
                         std::transform(
                             sizes.rbegin(), sizes.rend(), shape.rbegin(), shape.rbegin(),
                             [](int64_t own, int64_t had) { return had == 1 ? own : had; });
                       }
                       return shape == sample.Result().sizes;
                     }});
  }
  std::vector<std::pair<std::string, std::function<const int64_t*(const Sample&)>>> dims;
  static constexpr int64_t kEnds[] = {-1, 0};
  for (const int64_t& end : kEnds)
    dims.emplace_back(absl::StrCat(end), [&end](auto&) { return &end; });
  for (const Parameter& parameter : schema.parameters) {
    if (parameter.type == Parameter::kInt)
      dims.emplace_back(parameter.name.str(), [name = parameter.name](const Sample& s) {
        return s.Argument(name)->As<int64_t>();
      });
  }
  for (const auto& [words, find] : dims) {
    for (const bool kept : {false, true}) {
      AddForEach(
          tensors, "the shape of ",
          absl::StrCat(kept ? " with size 1 in" : " without", " dimension ", words),
          [kept, find = find](const Tensor& out, const Tensor& in, const Sample& sample) {
            const int64_t* dim = find(sample);
            if (dim == nullptr || *dim < -in.rank() || *dim >= in.rank())
              return dim != nullptr && in.rank() == 0 && out.rank() == 0;
            Dims sizes = in.sizes;
            auto* const at = sizes.erase(sizes.begin() + (*dim + in.rank()) % in.rank());
            if (kept) sizes.insert(at, 1);
            return sizes == out.sizes;
          },
          rules);
    }
  }
}

}  // namespace

const Value* Sample::Argument(Symbol name) const {
  static const Value* const kNone = new Value();
  const conditions::CaseFacts::Entry* entry = facts.Find({name});
  return entry != nullptr ? entry->value : kNone;
}

const Tensor* Sample::TensorOf(Symbol name) const {
  const Value* value = Argument(name);
  const List* list = value->As<List>();
  return (list != nullptr && !list->empty() ? &list->front() : value)->As<Tensor>();
}

std::string TensorName(const Parameter& parameter) {
  return absl::StrCat(parameter.name.view(), parameter.list ? "[0]" : "");
}

std::vector<Rule> Candidates(Kind kind, const Schema& schema,
                             absl::Span<const Sample* const> samples) {
  Parameters tensors;
  for (const Parameter& parameter : schema.parameters) {
    if (parameter.type == Parameter::kTensor) tensors.push_back(&parameter);
  }
  Rules rules;
  // A result with no size below 2 shows the order of all its dimensions.
  const Tensor& some =
      (*std::ranges::max_element(samples, {}, [](const Sample* sample) {
        return std::ranges::all_of(sample->Result().sizes, [](int64_t size) { return size > 1; });
      }))->Result();
  if (kind == Kind::kDtype) AddDtypeRules(schema, tensors, some.dtype, rules);
  if (kind == Kind::kStrides) AddStrideRules(tensors, some, rules);
  if (kind == Kind::kShape) AddShapeRules(schema, tensors, rules);
  if (kind == Kind::kAlias)
    rules.push_back({"a new tensor", [](auto& s) { return !s.output->alias; }, true});
  if (kind == Kind::kOffset) {
    rules.push_back({"offset 0", [](auto& s) { return s.Result().offset == 0; }, true});
    AddForEach(
        tensors, "the offset of ", "",
        [](auto& out, auto& in, auto&) { return out.offset == in.offset; }, rules);
  }
  return rules;
}

}  // namespace metagate::rules
