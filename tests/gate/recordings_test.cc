// Holds the native ops to recordings of real PyTorch. Their two halves follow one recipe, so that
// they agree with each other does not show that either is right.

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "metagate/core/notation.h"
#include "metagate/io/case_lines.h"
#include "metagate/native/subject.h"
#include "metagate/result/compare.h"
#include "metagate/sides/recording/recording.h"

namespace metagate::pinned {
namespace {

constexpr char kFolder[] = METAGATE_TEST_DATA "/recordings";

// A line for each case of the recording that the native side answers otherwise.
std::vector<std::string> Differences(const std::string& path, const char* side, Symbol device) {
  const std::unique_ptr<Subject> native = MakeNativeSubject();
  Side& answering = *native->OpenSide(side).value();
  std::vector<std::string> differences;
  Outcome said;
  const auto compare = [&](const CaseLine& line, int64_t /*number*/) {
    if (device == CpuDevice() && IsMixedDevice(line.call)) return absl::OkStatus();
    absl::Status status = answering.Run({.cases = {&line.call, 1}, .target = device}, {&said, 1});
    if (!said.answered() || Compare(said, *line.outcome, /*exact_strides=*/true) != 0) {
      differences.push_back(absl::StrCat(ToString(line.call), " -> ", ToString(*line.outcome),
                                         ", not ", ToString(said)));
    }
    return status;
  };
  EXPECT_EQ(
      ForEachCaseLine(path, [](auto...) { return absl::OkStatus(); }, compare), absl::OkStatus());
  return differences;
}

TEST(Recordings, BothHalvesOfTheNativeOpsAgreeWithEach) {
  int recordings = 0;
  for (const auto& file : std::filesystem::directory_iterator(kFolder)) {
    if (file.path().extension() != ".gz") continue;
    ++recordings;
    const Symbol device = OpenRecording(file.path()).value()->info().device;
    for (const char* side : {"meta", device == CpuDevice() ? "cpu" : "cuda-emulated"}) {
      EXPECT_THAT(Differences(file.path(), side, device), ::testing::IsEmpty())
          << "native:" << side << " against " << file.path();
    }
  }
  EXPECT_GT(recordings, 0);
}

TEST(Recordings, TellTheRulesOfOneDeviceFromAnothers) {
  EXPECT_THAT(Differences(absl::StrCat(kFolder, "/torch-2.14.1-cpu.txt.gz"), "meta", CudaDevice()),
              ::testing::Contains(::testing::StartsWith("igamma(f16[5], f16[5]) -> f16[5], not")));
}

}  // namespace
}  // namespace metagate::pinned
