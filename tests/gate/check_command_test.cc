// `check` as a command of a user's test program.

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "metagate/io/file.h"
#include "metagate/io/scratch_dir.h"
#include "metagate/report/json.h"
#include "tests/gate/user_library.h"

namespace metagate::user_ops {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class CheckCommand : public ::testing::Test {
 protected:
  // The exit code, and then all that it printed.
  std::string Check(Library library, std::vector<std::string> words) const {
    library.expectations = Path("known.toml");
    words.insert(words.begin(), {"my_test", "check"});
    std::vector<char*> argv;
    argv.reserve(words.size());
    for (std::string& word : words) argv.push_back(word.data());
    ::testing::internal::CaptureStdout();
    ::testing::internal::CaptureStderr();
    const int code = Main(std::move(library), static_cast<int>(argv.size()), argv.data());
    const std::string errors = ::testing::internal::GetCapturedStderr();
    return absl::StrCat(code, ": ", errors, ::testing::internal::GetCapturedStdout());
  }

  std::string Path(absl::string_view name) const { return absl::StrCat(dir_->path(), "/", name); }
  std::string Text(absl::string_view name) const { return ReadText(Path(name), 1 << 24).value(); }

  Library WithBothKindsOfOp(Tensor (*meta)(const Tensor&, const Tensor&)) const {
    Library library = LibraryWith(meta);
    library.AddOp("my::first")
        .Parameters({"a", "b"})
        .Meta(meta)
        .Kernel("cpu", First)
        .Example(kExample);
    library.expectations = Path("known.toml");
    return library;
  }

  const std::unique_ptr<ScratchDir> dir_ = ScratchDir::Make().value();
};

TEST_F(CheckCommand, UpdatesAFileByWhichEveryTestThenPassesUntilTheFix) {
  const Library faulty = WithBothKindsOfOp(FirstWidenedFromF16);
  EXPECT_THAT(Check(faulty, {"--update", "--suite", "mixed-dtype"}),
              AllOf(StartsWith("2: "), HasSubstr("reason")));
  EXPECT_THAT(Check(faulty, {"--update", "--reason", "known"}), StartsWith("0: "));
  EXPECT_THAT(Text("known.toml"), HasSubstr("witnesses"));
  for (const OpTest& test : ListTests(faulty)) {
    const OpTestResult outcome = RunTest(faulty, test);
    EXPECT_EQ(outcome.status, OpTestResult::kPassed) << outcome.text;
  }

  Library fixed = WithBothKindsOfOp(First);
  EXPECT_THAT(Summary(fixed, "examples/cpu"), StartsWith("failed xpass"));
  fixed.ops.pop_back();
  EXPECT_THAT(Check(fixed, {}), AllOf(StartsWith("1: "), HasSubstr("there is no such op")));
  EXPECT_THAT(Check(fixed, {"--update"}), StartsWith("0: "));
  EXPECT_THAT(Text("known.toml"), Not(HasSubstr("[[expect]]")));
}

TEST_F(CheckCommand, LeavesDecorationsToTheirAuthor) {
  Library library = LibraryWith(FirstWidenedFromF16);
  library.ops[0].ExpectFailure({.kind = Kind::kDtype, .when = "lhs is f16 or f32", .reason = "r"});
  EXPECT_THAT(Check(library, {"--op", "f*", "--update", "--reason", "other"}), StartsWith("1: "));
  library.ops[0].Skip({.suite = "layout", .reason = "slow"});
  EXPECT_THAT(Check(library, {"--update"}),
              ContainsRegex("^1: .*SKIP first.*check_command_test.cc:"));
}

TEST_F(CheckCommand, WritesEveryReport) {
  ASSERT_TRUE(WriteAtomically(Path("known.toml"), "version = 1\n").ok());
  Library library = WithBothKindsOfOp(FirstWidenedFromF16);
  library.sides.push_back({.name = "gpu", .probe = [] { return absl::NotFoundError("none"); }});
  for (LibraryOp& op : library.ops) op.kernels["gpu"] = op.kernels["cpu"];
  std::vector<std::string> words = {"--dump", Path("dump")};
  const char* const formats[] = {"json", "junit", "markdown", "html", "csv"};
  for (const char* format : formats) words.push_back(absl::StrCat("--", format, "=", Path(format)));
  EXPECT_THAT(Check(library, words),
              AllOf(StartsWith("1: "), HasSubstr("my_test explain 'my::first(")));
  for (const char* format : formats) EXPECT_THAT(Text(format), HasSubstr("my::first")) << format;
  EXPECT_EQ(ParseJsonReport(Text("json"), "json")->sides.back().status, SideResult::kNotRun);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(Path("dump")), {}), 2);

  const std::pair<std::vector<std::string>, const char*> rows[] = {
      {{"--real", "gpu"}, "^3: .*my:gpu was named but cannot run: none"},
      {{"--op", "frist"}, R"(^2: .*did you mean "first")"},
      {{"--suite", "examples", "stray"}, R"(^2: .*unexpected argument "stray")"},
      {{"--json"}, "^2: .*--json"},
      {{"--html", Path("known.toml")}, "^2: .*would overwrite"},
      {{"--op", "none*"}, "^3: .*matches no op"},
  };
  for (const auto& [given, said] : rows) EXPECT_THAT(Check(library, given), ContainsRegex(said));
}

}  // namespace
}  // namespace metagate::user_ops
