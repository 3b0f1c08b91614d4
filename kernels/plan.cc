#include "metagate/kernels/plan.h"

#include <algorithm>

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
         tensor.offset >= 0 && std::ranges::none_of(tensor.strides, negative) &&
         StorageElements(tensor) <= kMaxCaseBytes / ElementSize(tensor.dtype);
}

// Decides between the device and the host. One 0-dim host input may join tensors on the device.
MaybeRefusal Place(const OpSpec& spec, Symbol device, KernelCall& work, Plan& plan) {
  const Symbol cpu = CpuDevice();
  bool any_on_device = false;
  for (const Tensor* tensor : {work.lhs.tensor, work.rhs.tensor, work.target}) {
    if (tensor == nullptr) continue;
    if (!CanAllocate(*tensor)) return kTooLarge;
    if (tensor->device.empty() || tensor->device == device) {
      any_on_device = true;
    } else if (tensor->device != cpu) {
      return Refusal{"a tensor is on a device that this side lacks", Outcome::kNotApplicable};
    }
  }
  plan.on_host = device != cpu && !any_on_device;
  work.on_cpu = device == cpu || plan.on_host;
  if (work.on_cpu) return std::nullopt;

  constexpr Refusal kMixed = {"only one 0-dim input may be on the CPU beside device tensors"};
  if (work.target != nullptr && work.target->device == cpu) return kMixed;
  int host_inputs = 0;
  const bool has_out = work.target != nullptr && work.target != work.lhs.tensor;
  for (const auto& [operand, refusal] :
       {std::pair(&work.lhs, kRefusesHostLhs), std::pair(&work.rhs, kRefusesHostRhs)}) {
    if (operand->tensor != nullptr && operand->tensor->device != cpu) continue;
    if (operand->weight == Weight::kRanked || ++host_inputs > 1) return kMixed;
    operand->on_host = operand->tensor != nullptr;
    if (operand->on_host && (spec.cuda & (has_out ? kRefusesHostWithOut : refusal)) != 0) {
      return kHostOperand;
    }
  }
  return std::nullopt;
}

void Promote(Promotion promotion, KernelCall& work) {
  Type type = CommonType(work.lhs.type, work.lhs.weight, work.rhs.type, work.rhs.weight);
  if (promotion == Promotion::kIntToFloat && IsExact(type)) type = Type::kF32;
  if (promotion == Promotion::kToDouble)
    type = KindOf(type) == Kind::kComplex ? Type::kC128 : Type::kF64;
  work.context.type = work.result = type;
  if (promotion == Promotion::kAlwaysBool) work.result = Type::kBool;
  if (promotion == Promotion::kToComplex && KindOf(type) == Kind::kReal) {
    work.result = ComplexType(type);
  }
}

// Some CUDA kernels cast the operands to the target's type, and not to their common one.
void ComputeInTargetType(const OpSpec& spec, KernelCall& work) {
  if (!work.on_cpu && (spec.cuda & kInTargetType) != 0)
    work.context.type = work.result = work.target_type;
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

MaybeRefusal CheckTarget(const KernelCall& work, bool inplace, const Dims& shape) {
  const Tensor& target = *work.target;
  const bool resized = target.sizes != shape;
  if (inplace && resized) return Refusal{"the in-place operand would have to change its shape"};
  if (!work.checks_target) return std::nullopt;
  if (KindOf(work.result) > KindOf(work.target_type)) {
    return Refusal{"the result cannot be cast to the target's dtype"};
  }
  // A target is looked at as it was passed, unless the op begins by making it row-major.
  Tensor remade;
  const bool is_remade = resized && work.strides == KernelCall::Strides::kRowMajor;
  if (is_remade) {
    remade = target;
    remade.sizes = shape;
    remade.strides = DefaultStrides(shape);
  }
  const Tensor& seen = is_remade ? remade : target;
  if (IsExpanded(LayoutOf(seen))) return Refusal{"elements of the target share their memory"};
  if (Clobbers(seen, work.lhs) || Clobbers(seen, work.rhs)) {
    return Refusal{"the target partly overlaps an input"};
  }
  return std::nullopt;
}

void ChooseStrides(KernelCall& work, Tensor& out) {
  if (work.target != nullptr && work.target->sizes == out.sizes) {
    out.strides = work.target->strides;
  } else if (work.strides == KernelCall::Strides::kRowMajor) {
    out.strides = DefaultStrides(out.sizes);
  } else if (work.strides == KernelCall::Strides::kLikeLhs && work.target == nullptr &&
             work.lhs.tensor->sizes == out.sizes) {
    CopyStrides(work.lhs.layout(), out.strides);
  } else {
    if (work.converts_operands) {
      work.lhs.ConvertTo(work.context.type);
      work.rhs.ConvertTo(work.context.type);
    }
    const Layout voters[] = {work.lhs.layout(), work.rhs.layout()};
    ResultStrides(out.sizes, absl::MakeSpan(voters, work.rhs.votes ? 2 : 1), out.strides);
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

void DescribeLaunch(const KernelCall& work, int row, Plan& plan) {
  Launch& launch = plan.launch;
  const Type type = work.context.type;
  launch.kernel = KernelIndex(row, type);
  launch.context = work.context;
  launch.result = work.result;
  launch.stored = work.target != nullptr ? work.target_type : work.result;
  DescribeInput(work.lhs, type, launch.lhs);
  DescribeInput(work.rhs, work.exact_rhs ? Type::kC128 : type, launch.rhs);
  plan.inputs = {work.lhs.tensor, work.rhs.tensor};
  DescribeAxes(plan);
}

}  // namespace

MaybeRefusal MakePlan(const Case& call, Symbol device, Plan& plan) {
  KernelCall work;
  const Row* row = nullptr;
  if (MaybeRefusal refusal = BindArguments(call, row, work)) return refusal;
  if (MaybeRefusal refusal = Place(row->spec, device, work, plan)) return refusal;
  const bool inplace = work.target != nullptr && work.target == work.lhs.tensor;

  work.kernels = work.on_cpu ? row->cpu_types : row->cuda_types;
  work.converts_operands = work.on_cpu;
  Promote(row->spec.promotion, work);
  if (row->spec.rule != nullptr) {
    if (MaybeRefusal refusal = row->spec.rule(work)) return refusal;
  }

  Tensor& out = plan.out;
  if (!Broadcast(work.lhs.layout().sizes, work.rhs.layout().sizes, out.sizes)) {
    return Refusal{"the shapes do not broadcast"};
  }
  if (!IsModest(out.sizes)) return kTooLarge;
  if (work.target != nullptr) {
    if (MaybeRefusal refusal = CheckTarget(work, inplace, out.sizes)) return refusal;
    ComputeInTargetType(row->spec, work);
  }
  if ((work.kernels & Only(work.context.type)) == 0) return kNoKernel;

  ChooseStrides(work, out);
  DescribeLaunch(work, row->index, plan);
  const Type stored = plan.launch.stored;
  out.dtype = stored == Type::kBC32 ? OtherDtype("bcomplex32") : static_cast<Dtype>(stored);
  out.offset = work.target != nullptr ? work.target->offset : 0;
  plan.swapped = work.lhs.value != &call.args[0].value;
  plan.target = work.target;
  plan.refuses_zero_divisor = work.on_cpu;
  return std::nullopt;
}

}  // namespace metagate::kernels
