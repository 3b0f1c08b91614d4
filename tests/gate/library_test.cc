#include "metagate/testing/library.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "metagate/core/notation.h"
#include "metagate/io/file.h"
#include "metagate/io/scratch_dir.h"
#include "metagate/report/json.h"
#include "metagate/testing/function_side.h"
#include "metagate/testing/op_test.h"
#include "metagate/testing/setup.h"

namespace metagate::user_ops {
namespace {

// A user's tensor whose copies are views of the same memory.
struct Handle {
  Tensor layout;
  std::shared_ptr<char> memory = std::make_shared<char>();
};

}  // namespace
}  // namespace metagate::user_ops

template <>
struct metagate::TensorAdapter<metagate::user_ops::Handle> {
  using Handle = user_ops::Handle;

  static Handle Make(const Tensor& description) {
    if (description.dtype == Dtype::kC32) throw NoKernelError("no c32");
    return {description};
  }
  static Tensor Describe(const Handle& handle) {
    if (handle.layout.offset < 0) throw std::logic_error("broken");
    return handle.layout;
  }
  static const void* Storage(const Handle& handle) { return handle.memory.get(); }
  static std::string Contents(const Handle& handle) { return {*handle.memory}; }
};

namespace metagate::user_ops {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::StartsWith;

template <typename Callable>
std::string Answer(Callable callable, absl::string_view text, Form form = {}) {
  LibraryOp op;
  op.Meta(callable, std::move(form));
  const Case call = ParseCase(text).value();
  const auto side = binding::MakeFunctionSide(
      {.name = "my:cuda", .device = CudaDevice()},
      {{std::string(PlainName(call.op.view())), binding::AllFunctions(op)}});
  return ToString(RunAll(*side, {.cases = {&call, 1}}).value()[0]);
}

TEST(UserFunction, TakesAndReturnsEveryKindOfValue) {
  const auto function = [](const std::vector<Tensor>& list, std::optional<int> size, double real,
                           const std::string& text, Dtype dtype, bool flag) {
    return std::tuple(MakeTensor(dtype, {size.value_or(7)}), std::vector{list[1]}, text.size(),
                      real, flag, std::optional<Tensor>());
  };
  EXPECT_EQ(Answer(function, R"(my::f([f32[1], i8[2]@cpu], None, 2, "abc", bf16, True))"),
            "bf16[7], i8[2]@cpu, 3, 2.0, True, None");
  EXPECT_EQ(Answer(function, R"(my::f([], 4000000000, 2, "abc", bf16, True))"),
            "rejected: no registered function takes these arguments");
}

TEST(UserFunction, AliasesAreReadFromReferencesOrStorage) {
  EXPECT_EQ(Answer([](Tensor& x) -> Tensor& { return x; }, "f_(f32[2])", {.inplace = true}),
            "f32[2] aliases=0");
  EXPECT_EQ(Answer([](const Tensor& x) { return x; }, "f(f32[2])"), "f32[2]");
  EXPECT_EQ(Answer([](const Tensor& x, Tensor& out) { out = x; }, "f(f32[2], out=f32[0])",
                   {.keywords = {"out"}}),
            "f32[2] aliases=out");
  EXPECT_EQ(Answer([](const std::vector<Handle>& list) { return list[1]; }, "f([i8[1], i8[2]])"),
            "i8[2] aliases=0.1");
  EXPECT_EQ(Answer([](Handle x) { return Handle{std::move(x.layout)}; }, "f(i8[1])"), "i8[1]");
}

TEST(UserFunction, ErrorsBecomeOutcomes) {
  const auto throwing = [](auto error) {
    return Answer([=](const Tensor&) -> Tensor { throw error; }, "f(f32[2])");
  };
  EXPECT_EQ(throwing(std::out_of_range("bad")), "rejected: bad");
  EXPECT_EQ(throwing(NoKernelError("f32")), "no-kernel: f32");
  EXPECT_EQ(throwing(42), "rejected: an exception of unknown type");
  const auto returning = [](const absl::StatusOr<Tensor>& result) {
    return Answer([&](const Tensor&) { return result; }, "f(f32[2])");
  };
  EXPECT_EQ(returning(absl::InvalidArgumentError("bad")), "rejected: bad");
  EXPECT_EQ(returning(absl::UnimplementedError("f32")), "no-kernel: f32");
  EXPECT_EQ(returning(Tensor{.sizes = {2}}), "crashed: an output of rank 1 has 0 strides");
  const auto broken = [](const Handle&) { return Handle{{.offset = -1}}; };
  EXPECT_EQ(Answer(broken, "f(c32[])"), "not-applicable: Make threw: no c32");
  EXPECT_EQ(Answer(broken, "f(f32[])"), "crashed: Describe threw: broken");
}

TEST(UserFunctionDeathTest, ACrashNamesItsCase) {
  EXPECT_DEATH(Answer([](const Tensor&) { std::raise(SIGFPE); }, "f(i8[3])"),
               R"(my:cuda crashed on f\(i8\[3\]\))");
}

constexpr char kExample[] = "my::first(f32[2,3], f32[2,3])";

// The op `first(a, b)` is a row-major copy of a.
Tensor First(const Tensor& a, const Tensor& /*b*/) { return MakeTensor(a.dtype, a.sizes); }

Tensor FirstWidenedFromF16(const Tensor& a, const Tensor& /*b*/) {
  return MakeTensor(a.dtype == Dtype::kF16 ? Dtype::kF32 : a.dtype, a.sizes);
}

Tensor FirstKeepingStrides(const Tensor& a, const Tensor& /*b*/) {
  return {a.dtype, a.sizes, a.strides};
}

Library LibraryWith(Tensor (*meta)(const Tensor&, const Tensor&)) {
  Library library = {.name = "my"};
  library.AddUfunc("first").Meta(meta).Kernel("cpu", First);
  return library;
}

OpTestResult RunNamed(const Library& library, absl::string_view name) {
  for (const OpTest& test : ListTests(library)) {
    if (test.name == name) return RunTest(library, test);
  }
  ADD_FAILURE() << "no test " << name;
  return {};
}

// The test's status, then the distinct statuses and kinds of its findings.
std::string Summary(const Library& library, absl::string_view name = "mixed_dtype/cpu") {
  const OpTestResult outcome = RunNamed(library, name);
  std::set<std::string> findings;
  for (const Finding& finding : outcome.result.findings) {
    const bool skip = finding.status == FindingStatus::kSkip;
    findings.insert(
        absl::StrCat(" ", Name(finding.status), skip ? "" : ":", skip ? "" : Name(finding.kind)));
  }
  constexpr const char* kStatuses[] = {"passed", "failed", "skipped"};
  return kStatuses[outcome.status] + absl::StrJoin(findings, "");
}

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
  EXPECT_THAT(Check(library, {"--update"}), ContainsRegex("^1: .*SKIP first.*library_test.cc:"));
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
  EXPECT_THAT(RunNamed(library, "layout/cpu").text, ContainsRegex("library_test.cc:.*slow"));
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
    EXPECT_THAT(outcome.text, AllOf(ContainsRegex("library_test.cc:[0-9]+: "), HasSubstr(message)));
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
