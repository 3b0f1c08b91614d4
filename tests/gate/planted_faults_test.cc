// Proof that the gate can fail. Each fault wraps a correct native side or device from outside, and
// the default suite must report it with the right kind.

#include <algorithm>
#include <functional>
#include <memory>
#include <ostream>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "metagate/core/status.h"
#include "metagate/gate/runner.h"
#include "metagate/kernels/promotion.h"
#include "metagate/kernels/side.h"
#include "metagate/native/subject.h"
#include "metagate/report/formats.h"
#include "metagate/samples/suites.h"

namespace metagate::planted {
namespace {

using enum Dtype;
using kernels::Launch;

struct Fault {
  enum Where : uint8_t { kMeta, kKernel, kBoth };

  const char* name;
  const char* op;
  Kind kind;
  Where where = kMeta;
  bool on_cuda = false;  // Judged against the emulated CUDA kernels.

  // How the side goes wrong. It may misread the call, or misreport the answer,
  std::function<void(Case&)> misread;
  std::function<void(const Case&, Tensor&)> result;
  std::function<void(const Case&, Outcome&)> outcome;
  bool ignores_target_device = false;
  // or, as a kernel, run wrongly on its device.
  std::function<absl::Status(Launch&, kernels::Device&)> start;
  bool allocates_on_host = false;
};

void PrintTo(const Fault& fault, std::ostream* out) { *out << fault.name; }

class FaultySide final : public Side {
 public:
  FaultySide(Side& correct, const Fault& fault) : correct_(correct), fault_(fault) {}

  const SideInfo& info() const override { return correct_.info(); }

  absl::Status Run(const Batch& batch, absl::Span<Outcome> outcomes) override {
    std::vector<Case> seen(batch.cases.begin(), batch.cases.end());
    if (fault_.misread) std::for_each(seen.begin(), seen.end(), fault_.misread);
    Batch inner = batch;
    inner.cases = seen;
    if (fault_.ignores_target_device) inner.target = CpuDevice();
    METAGATE_RETURN_IF_ERROR(correct_.Run(inner, outcomes));
    for (size_t i = 0; i < seen.size(); ++i) {
      if (fault_.outcome) fault_.outcome(batch.cases[i], outcomes[i]);
      if (fault_.result && outcomes[i].ok()) {
        fault_.result(batch.cases[i], *outcomes[i].outputs[0].value.As<Tensor>());
      }
    }
    return absl::OkStatus();
  }

 private:
  Side& correct_;
  const Fault& fault_;
};

class FaultyDevice final : public kernels::Device {
 public:
  explicit FaultyDevice(const Fault& fault)
      : correct_(fault.on_cuda ? kernels::MakeEmulatedCudaDevice() : kernels::MakeCpuDevice()),
        fault_(fault) {}

  const kernels::DeviceInfo& info() const override { return correct_->info(); }

  absl::StatusOr<std::byte*> Upload(absl::Span<std::byte> memory) override {
    return fault_.allocates_on_host ? memory.data() : correct_->Upload(memory);
  }
  absl::Status Start(const Launch& launch) override {
    Launch copy = launch;
    return fault_.start ? fault_.start(copy, *correct_) : correct_->Start(launch);
  }
  absl::Status Download(absl::Span<std::byte> memory) override {
    return fault_.allocates_on_host ? absl::OkStatus() : correct_->Download(memory);
  }
  absl::StatusOr<Symbol> Locate(const void* address) override { return correct_->Locate(address); }

 private:
  std::unique_ptr<kernels::Device> correct_;
  const Fault& fault_;
};

Result RunDefaultSuite(const Fault& fault) {
  const std::unique_ptr<Subject> native = MakeNativeSubject();
  Side* meta = native->OpenSide("meta").value();
  std::unique_ptr<Side> real = kernels::MakeKernelSide("planted:real", [&] {
                                 return std::make_unique<FaultyDevice>(fault);
                               }).value();
  FaultySide faulty_meta(*meta, fault);
  FaultySide faulty_real(*real, fault);
  RunOptions options = {{.ops = native->Ufuncs(),
                         .sampler = SuiteSampler({"default"}).value(),
                         .meta = {fault.where == Fault::kKernel ? meta : &faulty_meta},
                         .real = {fault.where == Fault::kMeta ? real.get() : &faulty_real}}};
  std::erase_if(options.plan.ops, [&](const Op& op) { return op.name.view() != fault.op; });
  return RunGate(options).value();
}

// An operand's tensor; for a Python scalar, a 0-dim one of a dtype that no fault looks for.
const Tensor& Arg(const Case& call, int index) {
  static const Tensor& scalar = *new Tensor{.dtype = OtherDtype("scalar")};
  const Tensor* tensor = call.args[index].value.As<Tensor>();
  return tensor != nullptr ? *tensor : scalar;
}

bool HasDtypes(const Case& call, Dtype lhs, Dtype rhs) {
  return Arg(call, 0).dtype == lhs && Arg(call, 1).dtype == rhs;
}

bool IsPlain(const Case& call) { return call.args.size() == 2 && !IsInplaceName(call.op.view()); }

std::function<void(const Case&, Tensor&)> Retype(Dtype from, Dtype to) {
  return [=](const Case& call, Tensor& result) {
    if (IsPlain(call) && result.dtype == from) result.dtype = to;
  };
}

std::function<void(const Case&, Tensor&)> WrongCell(Dtype lhs, Dtype rhs, Dtype wrong) {
  return [=](const Case& call, Tensor& result) {
    if (IsPlain(call) && HasDtypes(call, lhs, rhs)) result.dtype = wrong;
  };
}

std::function<void(Case&)> EachTensor(void (*change)(Tensor&)) {
  return [=](Case& call) { ForEachMutableTensor(call, change); };
}

std::function<void(Case&)> Drop(const char* keyword) {
  return [=](Case& call) {
    if (call.args.back().keyword.view() == keyword) call.args.pop_back();
  };
}

// Returns a result where the correct side refuses, in the cases for which `where` holds.
std::function<void(const Case&, Outcome&)> Accept(bool (*where)(const Case&)) {
  return [=](const Case& call, Outcome& outcome) {
    if (outcome.refused() && where(call)) outcome.SetTensor(MakeTensor(kF32, {5}));
  };
}

std::function<void(const Case&, Outcome&)> Answer(Outcome::Status status,
                                                  bool (*where)(const Case&)) {
  return [=](const Case& call, Outcome& outcome) {
    if (where(call)) outcome.SetStatus(status);
  };
}

bool Always(const Case& /*call*/) { return true; }

void RowMajor(const Case& call, Tensor& result) {
  if (IsPlain(call)) result.strides = DefaultStrides(result.sizes);
}

void IgnoreZeroDimPriority(Case& call) {
  if (Arg(call, 0).rank() == 0 && Arg(call, 1).rank() == 0) return;
  for (int i : {0, 1}) {
    Tensor* tensor = call.args[i].value.As<Tensor>();
    if (tensor != nullptr && tensor->rank() == 0 && IsPlain(call) && Arg(call, 1 - i).rank() > 0) {
      *tensor = MakeTensor(tensor->dtype, {1});
    }
  }
}

// Runs the kernel, and then writes one byte at this distance from the output's first.
auto WriteStrayByte(int64_t (*distance)(const Launch&)) {
  return [=](Launch& launch, kernels::Device& device) {
    absl::Status status = device.Start(launch);
    launch.out[distance(launch)] = std::byte{0};
    return status;
  };
}

int64_t EndOfOutput(const Launch& launch) {
  int64_t end = kernels::SizeOf(launch.stored);
  for (int i = 0; i < launch.rank; ++i) end += (launch.axes[i].size - 1) * launch.axes[i].step.out;
  return end;
}

absl::Status ComputeOnHost(Launch& launch, kernels::Device& /*device*/) {
  kernels::RunOnHost(launch);
  return absl::OkStatus();
}

// clang-format off
std::vector<Fault> DtypeFaults() {
  return {
      {.name = "WrongPromotionCell", .op = "add", .kind = Kind::kDtype,
       .result = WrongCell(kU8, kI8, kI8)},
      {.name = "WrongCellInOneOrderOnly", .op = "mul", .kind = Kind::kDtype,
       .result = WrongCell(kBF16, kF16, kBF16)},
      {.name = "ZeroDimPriorityIgnored", .op = "maximum", .kind = Kind::kDtype,
       .misread = IgnoreZeroDimPriority},
      {.name = "PythonFloatTakenAsDouble", .op = "mul", .kind = Kind::kDtype,
       .misread = [](Case& call) {
         if (call.args[1].value.As<double>()) call.args[1].value = MakeTensor(kF64, {});
       }},
      {.name = "IntegersNotMadeFloat", .op = "atan2", .kind = Kind::kDtype,
       .result = WrongCell(kI32, kI32, kI32)},
      {.name = "ComparisonGivesBytes", .op = "lt", .kind = Kind::kDtype,
       .result = Retype(kBool, kU8)},
      {.name = "RoundingModeIgnored", .op = "div", .kind = Kind::kDtype,
       .misread = Drop("rounding_mode")},
      {.name = "InplaceResultIsPromoted", .op = "sub", .kind = Kind::kDtype,
       .result = [](const Case& call, Tensor& result) {
         if (IsInplaceName(call.op.view()) && HasDtypes(call, kF32, kF64)) result.dtype = kF64;
       }},
      {.name = "KernelLeavesItsAccumulatorType", .op = "hypot", .kind = Kind::kDtype,
       .where = Fault::kKernel, .result = Retype(kF16, kF32)},
      {.name = "SameWrongCellInBothSides", .op = "add", .kind = Kind::kPromotion,
       .where = Fault::kBoth, .result = WrongCell(kI64, kF16, kF32)},
      {.name = "BothSidesIgnoreZeroDimPriority", .op = "mul", .kind = Kind::kPromotion,
       .where = Fault::kBoth, .misread = IgnoreZeroDimPriority},
      {.name = "BothSidesNarrowComplex", .op = "complex", .kind = Kind::kPromotion,
       .where = Fault::kBoth, .result = Retype(kC128, kC64)},
  };
}

std::vector<Fault> LayoutFaults() {
  return {
      {.name = "BroadcastDropped", .op = "add", .kind = Kind::kShape,
       .result = [](const Case& call, Tensor& result) {
         if (IsPlain(call) && Arg(call, 0).sizes != result.sizes) {
           result = MakeTensor(result.dtype, Arg(call, 0).sizes);
         }
       }},
      {.name = "OneBeatsZeroInBroadcast", .op = "mul", .kind = Kind::kShape,
       .result = [](const Case& call, Tensor& result) {
         if (Elements(Arg(call, 0)) > 0) std::ranges::replace(result.sizes, 0, 1);
       }},
      {.name = "ZeroDimResultGetsRankOne", .op = "eq", .kind = Kind::kShape,
       .result = [](const Case&, Tensor& result) {
         if (result.rank() == 0) result = MakeTensor(result.dtype, {1});
       }},
      {.name = "OutNotResized", .op = "add", .kind = Kind::kShape,
       .result = [](const Case& call, Tensor& result) {
         if (const Value* out = FindKeyword(call, Symbol("out"))) result = *out->As<Tensor>();
       }},
      {.name = "AlwaysRowMajor", .op = "copysign", .kind = Kind::kStrides, .result = RowMajor},
      {.name = "RowMajorPastRankFour", .op = "gcd", .kind = Kind::kStrides,
       .result = [](const Case& call, Tensor& result) {
         if (result.rank() > 4) RowMajor(call, result);
       }},
      {.name = "GapsKeptFromTheInput", .op = "fmod", .kind = Kind::kStrides,
       .result = [](const Case& call, Tensor& result) {
         const Tensor& lhs = Arg(call, 0);
         if (lhs.sizes == result.sizes && StorageElements(lhs) - lhs.offset > Elements(lhs)) {
           result.strides = lhs.strides;
         }
       }},
      {.name = "RightOperandVotesFirst", .op = "maximum", .kind = Kind::kStrides,
       .misread = [](Case& call) { std::swap(call.args[0].value, call.args[1].value); }},
      {.name = "ExpandedDimensionsVote", .op = "minimum", .kind = Kind::kStrides,
       .misread = EachTensor([](Tensor& tensor) { std::ranges::replace(tensor.strides, 0, 1); })},
      {.name = "CpuStridesPredictedForCuda", .op = "mul", .kind = Kind::kStrides, .on_cuda = true,
       .ignores_target_device = true},
      {.name = "KernelMakesInputsContiguous", .op = "logaddexp", .kind = Kind::kStrides,
       .where = Fault::kKernel,
       .misread = EachTensor([](Tensor& tensor) { tensor.strides = DefaultStrides(tensor.sizes); })},
      {.name = "OffsetInherited", .op = "add", .kind = Kind::kOffset,
       .result = [](const Case& call, Tensor& result) {
         if (IsPlain(call)) result.offset = Arg(call, 0).offset;
       }},
      {.name = "DeviceOfTheFirstOperand", .op = "add", .kind = Kind::kDevice, .on_cuda = true,
       .result = [](const Case& call, Tensor& result) {
         if (!Arg(call, 0).device.empty()) result.device = Arg(call, 0).device;
       }},
      {.name = "OutIgnored", .op = "mul", .kind = Kind::kAlias, .misread = Drop("out")},
      {.name = "InputReturnedForExponentOne", .op = "pow", .kind = Kind::kAlias,
       .outcome = [](const Case& call, Outcome& outcome) {
         if (outcome.ok() && IsPlain(call) && call.args[1].value == Value(true)) {
           outcome.outputs[0].alias = Alias{.position = 0};
         }
       }},
      {.name = "ExtraOutput", .op = "remainder", .kind = Kind::kCount,
       .outcome = [](const Case&, Outcome& outcome) {
         if (outcome.ok()) outcome.outputs.push_back({MakeTensor(kBool, {})});
       }},
  };
}

std::vector<Fault> RefusalFaults() {
  return {
      {.name = "EmptyInputRefused", .op = "add", .kind = Kind::kRejects,
       .outcome = Answer(Outcome::kRejected, [](auto& call) { return Elements(Arg(call, 1)) == 0; })},
      {.name = "ScalarOnTheLeftRefused", .op = "xlogy", .kind = Kind::kRejects,
       .outcome = Answer(Outcome::kRejected, [](auto& call) { return IsScalar(call.args[0].value); })},
      {.name = "CpuScalarBesideDeviceRefused", .op = "mul", .kind = Kind::kRejects, .on_cuda = true,
       .outcome = Answer(Outcome::kRejected, IsMixedDevice)},
      {.name = "KernelLacksADtype", .op = "nextafter", .kind = Kind::kNoKernel,
       .where = Fault::kKernel,
       .outcome = Answer(Outcome::kNoKernel, [](auto& call) { return HasDtypes(call, kBF16, kBF16); })},
      {.name = "BoolSubtractionAccepted", .op = "sub", .kind = Kind::kAccepts,
       .outcome = Accept([](auto& call) { return HasDtypes(call, kBool, kBool); })},
      {.name = "AlphaUnchecked", .op = "add", .kind = Kind::kAccepts, .misread = Drop("alpha")},
      {.name = "ShapesUnchecked", .op = "ne", .kind = Kind::kAccepts, .outcome = Accept([](auto& call) {
         return IsPlain(call) && Arg(call, 0).rank() > 0 && Arg(call, 1).rank() > 0;
       })},
      {.name = "InplaceTargetMayGrow", .op = "eq", .kind = Kind::kAccepts,
       .outcome = Accept([](auto& call) {
         return IsInplaceName(call.op.view()) && Arg(call, 0).rank() > 0 &&
                Elements(Arg(call, 0)) < Elements(Arg(call, 1));
       })},
      {.name = "UnsafeCastToOutAccepted", .op = "atan2", .kind = Kind::kAccepts,
       .outcome = Accept([](auto& call) {
         return call.args.size() == 3 && call.args[2].value == Value(MakeTensor(kI64, {5}));
       })},
      {.name = "MetaFunctionMissing", .op = "lcm", .kind = Kind::kMissing,
       .outcome = Answer(Outcome::kMissing, Always)},
      {.name = "KernelMissing", .op = "igamma", .kind = Kind::kMissing, .where = Fault::kKernel,
       .outcome = Answer(Outcome::kMissing, Always)},
      {.name = "BothSidesRefuseEverything", .op = "polar", .kind = Kind::kMissing,
       .where = Fault::kBoth, .outcome = Answer(Outcome::kRejected, Always)},
      {.name = "MetaFunctionHangs", .op = "ldexp", .kind = Kind::kCrash,
       .outcome = Answer(Outcome::kTimedOut, [](auto& call) { return HasDtypes(call, kC64, kI8); })},
  };
}

std::vector<Fault> MemoryFaults() {
  return {
      {.name = "WritePastTheEnd", .op = "add", .kind = Kind::kCrash,
       .start = WriteStrayByte(EndOfOutput)},
      {.name = "WriteBeforeTheStart", .op = "lt", .kind = Kind::kCrash,
       .start = WriteStrayByte([](const Launch&) { return int64_t{-1}; })},
      {.name = "LastElementUnwritten", .op = "mul", .kind = Kind::kCrash,
       .start = [](Launch& launch, kernels::Device& device) {
         if (launch.elements > 1) --launch.elements;
         return device.Start(launch);
       }},
      {.name = "RaggedTailUnwritten", .op = "sub", .kind = Kind::kCrash, .on_cuda = true,
       .start = [](Launch& launch, kernels::Device& device) {
         if (launch.elements > 4) launch.elements -= launch.elements % 4;
         return device.Start(launch);
       }},
      {.name = "TargetAssumedDense", .op = "add", .kind = Kind::kCrash,
       .start = [](Launch& launch, kernels::Device& device) {
         int64_t step = kernels::SizeOf(launch.stored);
         for (int i = 0; i < launch.rank; ++i) {
           launch.axes[i].step.out = std::exchange(step, step * launch.axes[i].size);
         }
         return device.Start(launch);
       }},
      {.name = "ResultStoredWithoutItsCast", .op = "add", .kind = Kind::kCrash,
       .start = [](Launch& launch, kernels::Device& device) {
         launch.stored = launch.result;
         return device.Start(launch);
       }},
      {.name = "InplaceResultLeftInATemporary", .op = "add", .kind = Kind::kAlias,
       .start = [](Launch& launch, kernels::Device& device) {
         static std::vector<std::byte>& temporary = *new std::vector<std::byte>;
         temporary.resize(EndOfOutput(launch));
         if (launch.out == launch.lhs.data) launch.out = temporary.data();
         return device.Start(launch);
       }},
      {.name = "InputReusedAsTheOutput", .op = "mul", .kind = Kind::kAlias, .on_cuda = true,
       .start = [](Launch& launch, kernels::Device& device) {
         if (launch.rank == 0 && launch.lhs.data != nullptr && launch.lhs.stored == launch.stored) {
           launch.out = const_cast<std::byte*>(launch.lhs.data);
         }
         return device.Start(launch);
       }},
      {.name = "LaunchFailsAtHighRank", .op = "div", .kind = Kind::kCrash, .on_cuda = true,
       .start = [](Launch& launch, kernels::Device& device) {
         return launch.rank > 3 ? absl::InternalError("invalid configuration") : device.Start(launch);
       }},
      {.name = "ClaimsCudaButComputesOnTheCpu", .op = "add", .kind = Kind::kCrash, .on_cuda = true,
       .start = ComputeOnHost},
      {.name = "ClaimsCudaButAllocatesOnTheCpu", .op = "add", .kind = Kind::kDevice, .on_cuda = true,
       .start = ComputeOnHost, .allocates_on_host = true},
  };
}
// clang-format on

class PlantedFault : public ::testing::TestWithParam<Fault> {};

TEST_P(PlantedFault, IsCaughtWithTheRightKind) {
  const Fault& fault = GetParam();
  const Result result = RunDefaultSuite(fault);
  // A dtype without a kernel only warns, and refusing everything leaves nothing checked.
  const FindingStatus status =
      fault.kind == Kind::kNoKernel ? FindingStatus::kWarn : FindingStatus::kFail;
  std::set<absl::string_view> kinds;
  for (const Finding& finding : result.findings) {
    if (finding.status == status) kinds.insert(Name(finding.kind));
  }
  EXPECT_THAT(kinds, ::testing::Contains(Name(fault.kind))) << TerminalReport(result);
  EXPECT_EQ(VerdictOf(result) == Verdict::kGreen, status == FindingStatus::kWarn);

  const Result control =
      RunDefaultSuite({.op = fault.op, .where = fault.where, .on_cuda = fault.on_cuda});
  EXPECT_TRUE(control.findings.empty()) << TerminalReport(control);
}

INSTANTIATE_TEST_SUITE_P(Dtypes, PlantedFault, ::testing::ValuesIn(DtypeFaults()));
INSTANTIATE_TEST_SUITE_P(Layouts, PlantedFault, ::testing::ValuesIn(LayoutFaults()));
INSTANTIATE_TEST_SUITE_P(Refusals, PlantedFault, ::testing::ValuesIn(RefusalFaults()));
INSTANTIATE_TEST_SUITE_P(Memory, PlantedFault, ::testing::ValuesIn(MemoryFaults()));

}  // namespace
}  // namespace metagate::planted
