#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <future>
#include <stdexcept>
#include <thread>
#include <tuple>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/gate/user_library.h"

namespace metagate::user_ops {
namespace {

using ::testing::HasSubstr;

// A library whose kernel does this on one case.
Library LibraryThatOnce(void (*misbehaves)()) {
  Library library = {.name = "my"};
  library.AddUfunc("first").Meta(First).Kernel("cpu", [=](const Tensor& a, const Tensor& b) {
    if (a.dtype == Dtype::kI8 && b.dtype == Dtype::kF64 && a.rank() == 1 && b.rank() == 1)
      misbehaves();
    return First(a, b);
  });
  return library;
}

TEST(Isolation, ACrashIsOneFindingAndTheTestGoesOn) {
  const std::pair<void (*)(), const char*> rows[] = {
      {[] { std::raise(SIGSEGV); }, "crashed: SIGSEGV"},
      {[] { std::_Exit(0); }, "crashed: exit status 0"},
      {[] { pause(); }, "timed-out"},
  };
  for (const auto& [misbehaves, outcome] : rows) {
    Library library = LibraryThatOnce(misbehaves);
    library.isolation = Isolation::kAlways;
    if (absl::string_view(outcome) == "timed-out") library.timeout_seconds = 2;
    const Result result = RunNamed(library, "mixed_dtype/cpu").result;
    EXPECT_EQ(result.counts.compared, 884);
    ASSERT_EQ(result.findings.size(), 1);
    const Finding& finding = result.findings[0];
    EXPECT_EQ(std::tuple(finding.kind, finding.status, finding.cases, finding.real_outcome),
              std::tuple(Kind::kCrash, FindingStatus::kFail, 1, outcome));
  }
}

TEST(Isolation, AProbeRunsInEachWorkerAndNeverHere) {
  bool opened = false;
  Library library = {.name = "my", .isolation = Isolation::kAlways};
  library.AddUfunc("first").Meta(First).Kernel("cpu", [&](const Tensor& a, const Tensor& b) {
    return opened ? First(a, b) : throw std::logic_error("the device is not open");
  });
  library.sides[0].probe = [&] { return opened = true, absl::OkStatus(); };
  EXPECT_EQ(Summary(library), "passed");
  EXPECT_FALSE(opened);
  library.sides[0].probe = []() -> absl::Status { std::abort(); };
  EXPECT_EQ(RunNamed(library, "layout/cpu").text, "my:cpu did not run: its probe crashed: SIGABRT");
}

TEST(Isolation, KeepsNumbersThatTheNotationLacks) {
  Library library = {.name = "my", .isolation = Isolation::kAlways};
  library.AddUfunc("first").Meta(First).Kernel("cpu", [](const Tensor& a, const Tensor& /*b*/) {
    return Tensor{a.dtype, a.sizes, Dims(a.rank(), -2)};
  });
  const Result result = RunNamed(library, "mixed_dtype/cpu").result;
  ASSERT_EQ(result.findings.size(), 1);
  EXPECT_THAT(result.findings[0].real_outcome, HasSubstr("{-2}"));
}

TEST(Isolation, IsLeftOutWhereThereAreOtherThreadsAndSaysSo) {
  static bool ran_here = false;
  std::promise<void> done;
  const std::jthread other([&] { done.get_future().wait(); });
  const OpTestResult outcome =
      RunNamed(LibraryThatOnce([] { ran_here = true; }), "mixed_dtype/cpu");
  done.set_value();
  EXPECT_TRUE(ran_here);
  EXPECT_THAT(outcome.text, HasSubstr("with no isolation"));
}

}  // namespace
}  // namespace metagate::user_ops
