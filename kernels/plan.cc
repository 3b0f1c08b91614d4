#include "metagate/kernels/plan.h"

#include <algorithm>
#include <complex>

#include "metagate/core/limits.h"
#include "metagate/kernels/catalog.h"

namespace metagate::kernels {
namespace {

static_assert(kMaxElements <= int64_t{1} << kMaxAxes);

constexpr Refusal kTooLarge = {"it is past the limits on size", Outcome::kNotApplicable};

// Whether the product of the sizes, with 0 counted as 1, is far from overflowing any stride, and
// the elements are within the limit.
bool IsModest(absl::Span<const int64_t> sizes) {
  int64_t product = 1;
  bool empty = false;
  for (const int64_t size : sizes) {
    empty |= size == 0;
    if (size < 0 || __builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product)) {
      return false;
    }
  }
  return sizes.size() <= kMaxRank && (empty || product <= kMaxElements);
}

// Cases that were parsed are within the limits, but one that was built in code need not be.
bool CanAllocate(const Tensor& tensor) {
  const auto negative = [](int64_t n) { return n < 0; };
  return tensor.strides.size() == tensor.sizes.size() && IsModest(tensor.sizes) &&
         tensor.offset >= 0 &&
         std::none_of(tensor.strides.begin(), tensor.strides.end(), negative) &&
         StorageElements(tensor) <= kMaxCaseBytes / ElementSize(tensor.dtype);
}

// Decides between the device and the host. One 0-dim host input may join tensors on the device.
Objection Place(const Recipe& recipe, Symbol device, Plan& plan) {
  const Symbol cpu = CpuDevice();
  bool any_on_device = false;
  for (const Tensor* tensor : {recipe.lhs.tensor, recipe.rhs.tensor, recipe.target}) {
    if (tensor == nullptr) continue;
    if (!CanAllocate(*tensor)) return kTooLarge;
    if (tensor->device.empty() || tensor->device == device) {
      any_on_device = true;
    } else if (tensor->device != cpu) {
      return Refusal{"a tensor is on a device that this side lacks", Outcome::kNotApplicable};
    }
  }
  plan.on_host = device != cpu && !any_on_device;
  if (device == cpu || plan.on_host) return std::nullopt;

  constexpr Refusal kMixed = {"only one 0-dim input may be on the CPU beside device tensors"};
  if (recipe.target != nullptr && recipe.target->device == cpu) return kMixed;
  int host_inputs = 0;
  for (const Operand* operand : {&recipe.lhs, &recipe.rhs}) {
    if (operand->tensor != nullptr && operand->tensor->device != cpu) continue;
    if (operand->weight == Weight::kRanked || ++host_inputs > 1) return kMixed;
  }
  return std::nullopt;
}

void Promote(Promotion promotion, Recipe& recipe) {
  Type type = CommonType(recipe.lhs.type, recipe.lhs.weight, recipe.rhs.type, recipe.rhs.weight);
  if (promotion == Promotion::kIntToFloat && IsExact(type)) type = Type::kF32;
  if (promotion == Promotion::kToDouble)
    type = KindOf(type) == Kind::kComplex ? Type::kC128 : Type::kF64;
  recipe.context.type = recipe.result = type;
  if (promotion == Promotion::kAlwaysBool) recipe.result = Type::kBool;
  if (promotion == Promotion::kToComplex && KindOf(type) == Kind::kReal) {
    recipe.result = ComplexType(type);
  }
}

// Whether writing the target would change elements of the input that are still to be read. Like
// PyTorch, this looks only at dense tensors.
bool Clobbers(const Tensor& target, const Operand& input) {
  if (input.tensor == nullptr || input.replaced) return false;
  const Tensor& source = *input.tensor;
  if (target.storage == 0 || target.storage != source.storage) return false;
  if (!IsDense(LayoutOf(target)) || !IsDense(LayoutOf(source))) return false;
  const auto bytes = [](const Tensor& tensor) {
    const int64_t size = ElementSize(tensor.dtype);
    return std::pair(tensor.offset * size, (tensor.offset + Elements(tensor)) * size);
  };
  const auto written = bytes(target);
  const auto read = bytes(source);
  if (std::max(written.first, read.first) >= std::min(written.second, read.second)) return false;
  return written != read || target.strides != source.strides;
}

Objection CheckTarget(const Recipe& recipe, bool inplace, const Dims& shape) {
  const Tensor& target = *recipe.target;
  const bool resized = target.sizes != shape;
  if (inplace && resized) return Refusal{"the in-place operand would have to change its shape"};
  if (!recipe.checks_target) return std::nullopt;
  if (KindOf(recipe.result) > KindOf(recipe.target_type)) {
    return Refusal{"the result cannot be cast to the target's dtype"};
  }
  // A target is looked at as it was passed, unless the op begins by making it row-major.
  Tensor remade;
  const bool is_remade = resized && recipe.strides == Recipe::Strides::kRowMajor;
  if (is_remade) {
    remade = target;
    remade.sizes = shape;
    remade.strides = DefaultStrides(shape);
  }
  const Tensor& seen = is_remade ? remade : target;
  if (IsExpanded(LayoutOf(seen))) return Refusal{"elements of the target share their memory"};
  if (Clobbers(seen, recipe.lhs) || Clobbers(seen, recipe.rhs)) {
    return Refusal{"the target partly overlaps an input"};
  }
  return std::nullopt;
}

void ChooseStrides(Recipe& recipe, Tensor& out) {
  if (recipe.target != nullptr && recipe.target->sizes == out.sizes) {
    out.strides = recipe.target->strides;
  } else if (recipe.strides == Recipe::Strides::kRowMajor) {
    out.strides = DefaultStrides(out.sizes);
  } else if (recipe.strides == Recipe::Strides::kLikeLhs && recipe.target == nullptr &&
             recipe.lhs.tensor->sizes == out.sizes) {
    CopyStrides(recipe.lhs.layout(), out.strides);
  } else {
    if (recipe.converts_operands) {
      recipe.lhs.ConvertTo(recipe.context.type);
      recipe.rhs.ConvertTo(recipe.context.type);
    }
    const Layout voters[] = {recipe.lhs.layout(), recipe.rhs.layout()};
    ResultStrides(out.sizes, absl::MakeSpan(voters, recipe.rhs.votes ? 2 : 1), out.strides);
  }
}

void DescribeInput(const Operand& operand, Type cast_to, Input& input) {
  input.data = nullptr;
  input.cast_to = cast_to;
  if (operand.tensor != nullptr) {
    input.stored = static_cast<Type>(operand.tensor->dtype);
  } else if (const int64_t* whole = operand.value->As<int64_t>()) {
    input.stored = Type::kI64;
    Store(*whole, input.immediate, input.stored);
  } else {
    input.stored = Type::kC128;
    Store(AsComplex(*operand.value), input.immediate, input.stored);
  }
}

void DescribeAxes(Plan& plan) {
  Launch& launch = plan.launch;
  const Dims& shape = plan.out.sizes;
  launch.elements = Elements(plan.out);
  launch.rank = 0;
  if (launch.elements == 0) return;
  const auto step = [&](const Tensor* tensor, Type type, int dim) -> int64_t {
    return tensor == nullptr ? 0 : LayoutOf(*tensor).StrideAlong(shape, dim) * SizeOf(type);
  };
  for (int dim = plan.out.rank() - 1; dim >= 0; --dim) {
    if (shape[dim] == 1) continue;
    launch.axes[launch.rank++] = {
        shape[dim],
        {step(plan.inputs[0], launch.lhs.stored, dim), step(plan.inputs[1], launch.rhs.stored, dim),
         step(&plan.out, launch.stored, dim)}};
  }
}

void DescribeLaunch(const Recipe& recipe, int row, Plan& plan) {
  Launch& launch = plan.launch;
  const Type type = recipe.context.type;
  launch.kernel = KernelIndex(row, type);
  launch.context = recipe.context;
  launch.result = recipe.result;
  launch.stored = recipe.target != nullptr ? recipe.target_type : recipe.result;
  DescribeInput(recipe.lhs, type, launch.lhs);
  DescribeInput(recipe.rhs, recipe.exact_rhs ? Type::kC128 : type, launch.rhs);
  plan.inputs = {recipe.lhs.tensor, recipe.rhs.tensor};
  DescribeAxes(plan);
}

}  // namespace

Objection MakePlan(const Case& call, Symbol device, Plan& plan) {
  Recipe recipe;
  const Row* row = nullptr;
  if (Objection objection = BindArguments(call, row, recipe)) return objection;
  if (Objection objection = Place(recipe, device, plan)) return objection;
  const bool inplace = recipe.target != nullptr && recipe.target == recipe.lhs.tensor;

  recipe.kernels = row->types;
  recipe.converts_operands = plan.on_host || device == CpuDevice();
  Promote(row->spec.promotion, recipe);
  if (row->spec.rule != nullptr) {
    if (Objection objection = row->spec.rule(recipe)) return objection;
  }

  Tensor& out = plan.out;
  if (!Broadcast(recipe.lhs.layout().sizes, recipe.rhs.layout().sizes, out.sizes)) {
    return Refusal{"the shapes do not broadcast"};
  }
  if (!IsModest(out.sizes)) return kTooLarge;
  if (recipe.target != nullptr) {
    if (Objection objection = CheckTarget(recipe, inplace, out.sizes)) return objection;
  }
  if ((recipe.kernels & Only(recipe.context.type)) == 0) return kNoKernel;

  ChooseStrides(recipe, out);
  DescribeLaunch(recipe, row->index, plan);
  const Type stored = plan.launch.stored;
  out.dtype = stored == Type::kBC32 ? OtherDtype("bcomplex32") : static_cast<Dtype>(stored);
  out.offset = recipe.target != nullptr ? recipe.target->offset : 0;
  plan.swapped = recipe.lhs.value != &call.args[0].value;

  static const Symbol out_keyword("out");
  plan.alias.reset();
  if (recipe.target != nullptr)
    plan.alias = inplace ? Alias{.position = 0} : Alias{.keyword = out_keyword};
  return std::nullopt;
}

}  // namespace metagate::kernels
