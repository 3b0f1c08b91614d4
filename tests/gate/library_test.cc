#include "metagate/testing/library.h"

#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/gate/user_library.h"

namespace metagate::user_ops {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;

TEST(UserLibrary, HasOneTestForEachOpSuiteAndSide) {
  Library library = LibraryWith(First);
  library.sides.push_back({.name = "my-gpu"});
  library.ops[0].Meta([](Tensor&, const Tensor&) {}, {.inplace = true});
  library.AddOp("my::other");
  std::vector<std::string> names;
  for (const OpTest& test : ListTests(library)) names.push_back(test.group + "." + test.name);
  EXPECT_THAT(names, IsSupersetOf({"my/first.mixed_dtype/cpu", "my/first.mixed_dtype/my_gpu",
                                   "my/first.inplace/cpu", "my/first.layout/cpu",
                                   "my/other.examples/my_gpu"}));
  EXPECT_THAT(names, Each(Not(ContainsRegex("first.(out|scalars|examples)|other.layout"))));
  EXPECT_EQ(Summary(library), "passed");
  EXPECT_EQ(Summary(library, "inplace/cpu"), "failed fail:accepts");
  EXPECT_EQ(Summary(library, "mixed_dtype/my_gpu"), "failed fail:missing");
  EXPECT_THAT(RunNamed(library, "examples/cpu").text, HasSubstr("add .Example("));
}

TEST(UserLibrary, EveryTestOfACorrectOpPasses) {
  Library library = LibraryWith(First);
  const auto in_place = [](Tensor& a, const Tensor& /*b*/) {
    if (StorageElements(a) < Elements(a)) throw std::invalid_argument("overlap");
  };
  library.ops[0].Meta(in_place, {.inplace = true}).Kernel("cpu", in_place, {.inplace = true});
  ASSERT_GE(ListTests(library).size(), 4);
  for (const OpTest& test : ListTests(library)) EXPECT_EQ(Summary(library, test.name), "passed");
}

TEST(UserLibrary, ASideThatCannotRunIsSkippedUnlessRequired) {
  Library library = LibraryWith(First);
  library.sides[0].probe = [] { return absl::UnavailableError("no device"); };
  EXPECT_EQ(Summary(library), "skipped");
  EXPECT_EQ(RunNamed(library, "layout/cpu").text, "my:cpu did not run: no device");
  library.sides[0].required = true;
  EXPECT_EQ(Summary(library), "failed");
}

TEST(UserLibrary, ATestThatComparedNothingFails) {
  Library library = {.name = "my"};
  const auto refuse = [](const Tensor&, const Tensor&) -> Tensor { throw std::range_error("no"); };
  library.AddUfunc("first").Meta(refuse).Kernel("cpu", refuse);
  EXPECT_EQ(Summary(library), "failed fail:missing");
}

TEST(UserLibrary, ExamplesAreVaried) {
  Library library = {.name = "my"};
  library.AddOp("my::first").Meta(FirstKeepingStrides).Kernel("cpu", First).Example(kExample);
  EXPECT_EQ(Summary(library, "examples/cpu"), "failed fail:strides");
}

TEST(UserLibrary, MistakesInNamesFailWithTheirLine) {
  const std::pair<void (*)(LibraryOp&), const char*> rows[] = {
      {[](LibraryOp& op) { op.Parameters({"a"}); }, "gives 1 name, but my::first takes 2"},
      {[](LibraryOp& op) { op.Parameters({"a", "a"}); }, "two parameters are named a"},
      {[](LibraryOp& op) { op.Parameters({"a", "b c"}); }, R"("b c" cannot be)"},
      {[](LibraryOp& op) { op.Parameters({"a", "cache"}).Writes({"cahce"}); }, R"(mean "cache")"},
      {[](LibraryOp& op) { op.Parameters({"a", "b"}).Example("my::first(f32[2], 3)"); },
       "no one function takes every example"},
  };
  for (const auto& [mistake, message] : rows) {
    Library library = {.name = "my"};
    mistake(library.AddOp("my::first").Meta(First).Kernel("cpu", First).Example(kExample));
    EXPECT_THAT(RunNamed(library, "examples/cpu").text,
                AllOf(ContainsRegex("library_test.cc:[0-9]+: "), HasSubstr(message)));
  }
}

TEST(UserLibrary, AnOpWithoutNamesKeepsItsConditions) {
  Library library = {.name = "my"};
  library.AddOp("my::first")
      .Meta(FirstWidenedFromF16)
      .Kernel("cpu", First)
      .Example(kExample)
      .ExpectFailure({.when = "argument 0 is f16", .reason = "known"});
  EXPECT_EQ(Summary(library, "examples/cpu"), "passed xfail:dtype");
}

TEST(UserLibrary, WritesAndViewsAreHeldToWhatIsDeclared) {
  using Handles = std::vector<Handle>;
  using Body = Handles (*)(const Handles&);
  const Body writes = [](const Handles& xs) { return ++*xs.back().memory, Handles(); };
  const Body reads = [](const Handles& /*xs*/) { return Handles(); };
  const Body views = [](const Handles& xs) { return Handles(2, xs[0]); };
  const Body twins = [](const Handles& /*xs*/) { return Handles(2, Handle()); };
  const std::tuple<Body, void (*)(LibraryOp&), const char*> rows[] = {
      {writes, [](LibraryOp& op) { op.Parameters({"xs"}); }, "failed fail:mutation"},
      {writes, [](LibraryOp& op) { op.Parameters({"xs"}).Writes({"xs"}); }, "passed"},
      {reads, [](LibraryOp& op) { op.Parameters({"xs"}).Writes({"xs"}); }, "passed warn:mutation"},
      {views, [](LibraryOp& op) { op.Parameters({"xs"}); }, "failed fail:schema"},
      {views, [](LibraryOp& op) { op.Parameters({"xs"}).Views({"xs"}); }, "passed"},
      {views, [](LibraryOp& /*op*/) {}, "passed"},
      {twins, [](LibraryOp& op) { op.Parameters({"xs"}); }, "failed fail:schema"},
  };
  for (const auto& [body, declare, expected] : rows) {
    const auto function = [body](const Handles& xs) {
      return xs.size() == 2 && xs[0].layout.rank() == 0 ? body(xs) : throw std::range_error("no");
    };
    Library library = {.name = "my"};
    declare(library.AddOp("my::f")
                .Meta(function)
                .Kernel("cpu", function)
                .Example("my::f([f32[], f32[]])"));
    EXPECT_EQ(Summary(library, "examples/cpu"), expected);
  }
}

}  // namespace
}  // namespace metagate::user_ops
