// Faults planted in a device must show in the outcome.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "metagate/kernels/guard.h"
#include "tests/kernels/helpers.h"

namespace metagate::kernels {
namespace {

// A device whose launches pass through a function, and which may lie about itself.
class FaultyDevice final : public Device {
 public:
  using Tamper = std::function<absl::Status(Launch, Device&)>;

  FaultyDevice(std::unique_ptr<Device> real, DeviceInfo info, Tamper tamper)
      : real_(std::move(real)), info_(std::move(info)), tamper_(std::move(tamper)) {}

  const DeviceInfo& info() const override { return info_; }
  absl::StatusOr<std::byte*> Upload(absl::Span<std::byte> memory) override {
    return real_->Upload(memory);
  }
  absl::Status Start(const Launch& launch) override { return tamper_(launch, *real_); }
  absl::Status Download(absl::Span<std::byte> memory) override { return real_->Download(memory); }
  absl::StatusOr<Symbol> Locate(const void* address) override { return real_->Locate(address); }

 private:
  std::unique_ptr<Device> real_;
  DeviceInfo info_;
  Tamper tamper_;
};

absl::Status Untouched(const Launch& launch, Device& real) { return real.Start(launch); }

TEST(Guards, NoticeWrongWrites) {
  const auto skip_last = [](Launch& launch) { --launch.elements; };
  const auto one_late = [](Launch& launch) { launch.out += 4; };
  const auto one_early = [](Launch& launch) { launch.out -= 4; };
  const auto dense = [](Launch& launch) { launch.axes[0].step.out = 4; };
  const auto narrow = [](Launch& launch) { launch.stored = Type::kF16; };
  const struct {
    const char* call;
    std::function<void(Launch&)> fault;
    const char* message;
  } rows[] = {
      {"add(f32[5], f32[5])", skip_last, "left storage element 4 of its output unwritten"},
      {"lt(f32[5], f32[5])", skip_last, "left storage element 4 of its output unwritten"},
      {"mul_(f32[5], 1)", skip_last, "left storage element 4 of its output unwritten"},
      {"add_(f32[2,2]{8,2}+1, 1)", skip_last, "left storage element 11 of its output unwritten"},
      {"add(f32[], f32[])", narrow, "left storage element 0 of its output unwritten"},
      {"add(f32[5], f32[5])", one_late, "wrote past the end of its output"},
      {"add(f32[5], f32[5])", one_early, "wrote before the start of its output"},
      {"add_(f32[5]+3, f32[5])", one_early, "wrote before the start of its output"},
      {"add(f32[5], 1, out=f32[5]{2})", dense,
       "wrote into a gap of its output, at storage element 1"},
  };
  for (const auto& row : rows) {
    for (const auto make : {MakeCpuDevice, MakeEmulatedCudaDevice}) {
      const auto tamper = [&row](Launch launch, Device& real) {
        row.fault(launch);
        return real.Start(launch);
      };
      EXPECT_EQ(Answer(std::make_unique<FaultyDevice>(make(), make()->info(), tamper), row.call,
                       /*messages=*/false),
                absl::StrCat("crashed: the kernel ", row.message));
    }
  }
}

TEST(Guards, NoticeWhatGoesWrongOnlyInPlace) {
  const std::pair<std::function<void(Launch&)>, const char*> rows[] = {
      {[](Launch& launch) { --launch.elements; },
       "gave storage element 5 another value in place than in fresh memory"},
      {[](Launch& launch) { launch.axes[0].step.out = 4; },
       "wrote into a gap of its output, at storage element 2"},
      {[](Launch& launch) { launch.out -= 4; }, "wrote before the start of its output"},
      {[](Launch& launch) { launch.axes[0].step.out = 16; }, "wrote past the end of its output"},
  };
  for (const auto& [fault, message] : rows) {
    const auto tamper = [&fault](Launch launch, Device& real) {
      if (launch.out == launch.lhs.data) fault(launch);
      return real.Start(launch);
    };
    auto device = std::make_unique<FaultyDevice>(MakeCpuDevice(), MakeCpuDevice()->info(), tamper);
    EXPECT_EQ(Answer(std::move(device), "add_(f32[3]{2}+1, 5)"),
              absl::StrCat("crashed: the kernel ", message));
  }
}

TEST(Guards, AreNotFooledByResultsThatEqualThePoison) {
  Storages storages;
  for (const std::byte poison : {kFirstPoison, kSecondPoison})
    storages.operands[0] += static_cast<char>(poison);
  Outcome outcome;
  ASSERT_TRUE(Executor(MakeCpuDevice())
                  .Compute(ParseCase("add_(u8[2], 0)").value(), storages, outcome)
                  .ok());
  EXPECT_EQ(ToString(outcome), "u8[2] aliases=0");
  EXPECT_EQ(storages.result, storages.operands[0]);
}

TEST(Guards, BlameOnlyTheFaultyCaseOfABatch) {
  const auto tamper = [](Launch launch, Device& real) {
    if (launch.elements == 3) launch.out += 4;
    return launch.elements == 4 ? absl::InternalError("could not launch") : real.Start(launch);
  };
  Executor executor(std::make_unique<FaultyDevice>(MakeEmulatedCudaDevice(),
                                                   MakeEmulatedCudaDevice()->info(), tamper));
  EXPECT_THAT(
      Answers(executor, {"add(f32[2], 1)", "add(f32[3], 1)", "add(f32[4], 1)", "add(f32[5], 1)"}),
      ::testing::ElementsAre("f32[2]", "crashed: the kernel wrote past the end of its output",
                             "crashed: could not launch", "f32[5]"));
}

TEST(ClaimOfCuda, FailsIfTheOutputIsInHostMemory) {
  const DeviceInfo claim = {.name = CudaDevice(), .writer = Writer::kGpuKernel};
  EXPECT_EQ(Answer(std::make_unique<FaultyDevice>(MakeCpuDevice(), claim, Untouched),
                   "add(f32[5], f32[5])"),
            "f32[5]@cpu");
}

TEST(ClaimOfCuda, FailsIfTheHostFilledDeviceMemory) {
  const DeviceInfo claim = {.name = CudaDevice(), .writer = Writer::kGpuKernel};
  const auto on_host = [](const Launch& launch, Device& /*real*/) {
    RunOnHost(launch);
    return absl::OkStatus();
  };
  EXPECT_EQ(
      Answer(std::make_unique<FaultyDevice>(MakeEmulatedCudaDevice(), claim, on_host),
             "add(f32[5], f32[5])"),
      "crashed: the output was written by a loop on the host, not by a CUDA kernel on the GPU");
}

TEST(ClaimOfCuda, FailsIfNoKernelRan) {
  const DeviceInfo claim = {.name = CudaDevice(), .writer = Writer::kGpuKernel};
  const auto nothing = [](const Launch& /*launch*/, Device& /*real*/) { return absl::OkStatus(); };
  EXPECT_EQ(Answer(std::make_unique<FaultyDevice>(MakeEmulatedCudaDevice(), claim, nothing),
                   "add(f32[5], f32[5])"),
            "crashed: the output was written by no kernel, not by a CUDA kernel on the GPU");
}

}  // namespace
}  // namespace metagate::kernels
