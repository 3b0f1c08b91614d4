#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "metagate/io/file.h"
#include "metagate/io/scratch_dir.h"
#include "tests/gate/user_library.h"

namespace metagate::user_ops {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

TEST(Decorations, CoverOnlyWhatTheyName) {
  const std::pair<Decoration, const char*> rows[] = {
      {{}, "passed xfail:dtype"},
      {{.kind = Kind::kDtype, .when = "lhs is f16"}, "passed xfail:dtype"},
      {{.dtypes = {Dtype::kF16, Dtype::kI8}}, "passed xfail:dtype"},
      {{.suite = "mixed-dtype", .side = "cpu"}, "passed xfail:dtype"},
      {{.suite = "random"}, "failed fail:dtype"},
      {{.side = "cuda"}, "failed fail:dtype"},
      {{.kind = Kind::kShape}, "failed fail:dtype xpass:shape"},
      {{.dtypes = {Dtype::kI8}}, "failed fail:dtype xfail:dtype"},
      {{.dtypes = {Dtype::kI8}, .when = "lhs is f16; or rhs is c64, lhs is f16"},
       "failed fail:dtype xfail:dtype"},
      {{.when = "lhs is f16 or f32"}, "failed xfail:dtype xpass:dtype"},
      {{.when = "lhs is f16 or f32", .some = true}, "passed xfail:dtype"},
  };
  for (auto [decoration, expected] : rows) {
    Library library = LibraryWith(FirstWidenedFromF16);
    library.sides.push_back({.name = "cuda"});
    decoration.reason = "known";
    library.ops[0].ExpectFailure(decoration);
    EXPECT_EQ(Summary(library), expected) << RunNamed(library, "mixed_dtype/cpu").text;
  }
}

TEST(Decorations, OnAnOpHoldWhileAnySuiteFails) {
  for (const auto& [meta, expected] :
       {std::pair(&FirstKeepingStrides, "passed"), std::pair(&First, "failed xpass:strides")}) {
    Library library = LibraryWith(meta);
    library.ops[0].ExpectFailure({.kind = Kind::kStrides, .reason = "known"});
    EXPECT_EQ(Summary(library), expected);
  }
}

TEST(Decorations, OnATestHoldWhileThatTestFails) {
  Library library = LibraryWith(FirstKeepingStrides);
  library.ops[0].ExpectFailure({.suite = "mixed-dtype", .kind = Kind::kStrides, .reason = "known"});
  EXPECT_EQ(Summary(library), "failed xpass:strides");
}

TEST(Decorations, SkipsAreVisibleAndMustMatch) {
  Library library = LibraryWith(FirstWidenedFromF16);
  library.ops[0]
      .Skip({.dtypes = {Dtype::kF16}, .reason = "hangs"})
      .Skip({.suite = "layout", .reason = "slow"});
  EXPECT_EQ(Summary(library), "passed skip");
  EXPECT_EQ(Summary(library, "layout/cpu"), "skipped skip");
  EXPECT_THAT(RunNamed(library, "layout/cpu").text, ContainsRegex("decorations_test.cc:.*slow"));
  library.ops[0].Skip({.when = "lhs is f32, lhs is f64", .reason = "never"});
  EXPECT_EQ(Summary(library), "failed skip stale:crash");
}

TEST(Decorations, MistakesFailWithTheirLine) {
  const std::pair<Decoration, const char*> rows[] = {
      {{.reason = " "}, "needs a reason"},
      {{.suite = "layuot", .reason = "r"}, R"(did you mean "layout")"},
      {{.side = "gpu", .reason = "r"}, R"(unknown side "gpu")"},
      {{.when = "lhs is", .reason = "r"}, "in when, column"},
  };
  for (const auto& [decoration, message] : rows) {
    Library library = LibraryWith(First);
    library.ops[0].ExpectFailure(decoration);
    const OpTestResult outcome = RunNamed(library, "layout/cpu");
    EXPECT_EQ(outcome.status, OpTestResult::kFailed);
    EXPECT_THAT(outcome.text,
                AllOf(ContainsRegex("decorations_test.cc:[0-9]+: "), HasSubstr(message)));
  }
}

TEST(Decorations, ComposeWithAFile) {
  const auto scratch = ScratchDir::Make().value();
  Library library = LibraryWith(FirstWidenedFromF16);
  library.expectations = scratch->path() + "/known.toml";
  const auto write = [&](absl::string_view op) {
    const std::string text = absl::StrCat("version = 1\n[[expect]]\nops = '", op, R"('
kind = "dtype"
meta = "my:meta"
real = "my:cpu"
when = "lhs is a 0-dim f16"
reason = "known")");
    ASSERT_TRUE(WriteAtomically(library.expectations, text).ok());
  };
  write("first");
  EXPECT_EQ(Summary(library), "failed fail:dtype xfail:dtype");
  library.ops[0].ExpectFailure({.when = "lhs is f16, lhs is not 0-dim", .reason = "also known"});
  EXPECT_EQ(Summary(library), "passed xfail:dtype");
  write("gone");
  EXPECT_THAT(RunNamed(library, "layout/cpu").text, HasSubstr("known.toml:2: the entry is stale"));
}

}  // namespace
}  // namespace metagate::user_ops
