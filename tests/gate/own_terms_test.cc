// A C++ library's own dtypes, promotion rule, registry and command line.

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "metagate/io/file.h"
#include "metagate/io/scratch_dir.h"
#include "metagate/testing/library.h"
#include "metagate/testing/op_test.h"

namespace metagate::own_terms {
namespace {

struct Array {
  Tensor layout;
};

// What the adapter does to a description.
void (*spoil)(Tensor&) = nullptr;

}  // namespace
}  // namespace metagate::own_terms

template <>
struct metagate::TensorAdapter<metagate::own_terms::Array> {
  static own_terms::Array Make(Tensor description) {
    if (own_terms::spoil != nullptr) own_terms::spoil(description);
    return {std::move(description)};
  }
  static Tensor Describe(const own_terms::Array& array) { return array.layout; }
};

namespace metagate::own_terms {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

Dtype U16() { return OtherDtype("uint16"); }

Array Wider(const Array& a, const Array& b) {
  const Tensor& shape = a.layout.rank() >= b.layout.rank() ? a.layout : b.layout;
  return {MakeTensor(std::max(a.layout.dtype, b.layout.dtype), shape.sizes)};
}

// Gives the left operand's dtype for this one pair.
auto WrongFor(Dtype lhs, Dtype rhs) {
  return [=](const Array& a, const Array& b) {
    Array result = Wider(a, b);
    if (a.layout.dtype == lhs && b.layout.dtype == rhs) result.layout.dtype = lhs;
    return result;
  };
}

class OwnTerms : public ::testing::Test {
 protected:
  ~OwnTerms() override { spoil = nullptr; }

  LibraryOp& Add(auto meta, Ufunc ufunc = {}) {
    return library_.AddUfunc("add", ufunc).Meta(meta).Kernel("cpu", Wider);
  }

  // "exit CODE", and all that the program prints.
  std::string Run(std::vector<std::string> words) {
    words.insert(words.begin(), "toy");
    std::vector<char*> argv;
    argv.reserve(words.size());
    for (std::string& word : words) argv.push_back(word.data());
    ::testing::internal::CaptureStdout();
    ::testing::internal::CaptureStderr();
    const int code = Main(library_, static_cast<int>(argv.size()), argv.data());
    return absl::StrCat("exit ", code, "\n", ::testing::internal::GetCapturedStdout(),
                        ::testing::internal::GetCapturedStderr());
  }
  std::string Mixed() { return Run({"check", "--suite", "mixed-dtype"}); }

  Library library_ = {.name = "toy"};
};

auto Says(const char* first, const auto&... rest) {
  return AllOf(::testing::StartsWith(first), HasSubstr(rest)...);
}

TEST_F(OwnTerms, AnAdapterThatMakesAnotherTensorIsAnError) {
  Add(Wider);
  spoil = [](Tensor& tensor) { tensor.dtype = Dtype::kF32; };
  EXPECT_THAT(Mixed(), Says("exit 2", "was asked for bool[5]{1}@cpu, and made f32[5]{1}@cpu"));
  EXPECT_EQ(RunTest(library_, ListTests(library_)[0]).status, OpTestResult::kFailed);
  spoil = [](Tensor& tensor) { tensor.strides = DefaultStrides(tensor.sizes), tensor.offset = 0; };
  EXPECT_THAT(Run({"check"}), Says("exit 2", "Make must give just that tensor"));
  library_.strides = false;
  EXPECT_THAT(Run({"check"}), Says("exit 0", "the library says that it lacks strides"));
}

TEST_F(OwnTerms, EveryFileOfExpectationsCountsAndANameKeepsItsCapitals) {
  library_.AddUfunc("MyAdd", {}).Meta(WrongFor(Dtype::kI8, Dtype::kF32)).Kernel("cpu", Wider);
  library_.ops[0].Example("MyAdd(f32[2], f32[2])");
  const auto scratch = ScratchDir::Make().value();
  const std::string known = scratch->path() + "/known.toml";
  const std::string other = scratch->path() + "/other.toml";
  ASSERT_TRUE(WriteAtomically(other, "version = 2\n").ok());
  const auto check = [&](std::vector<std::string> more) {
    more.insert(more.begin(), {"check", "--suite", "mixed-dtype", "--expect", known});
    return Run(more);
  };
  EXPECT_THAT(check({"--update", "--reason", "known"}), Says("exit 0", "1 change"));
  EXPECT_THAT(check({"--expect", other}), Says("exit 0", "1 expected"));
  EXPECT_THAT(Run({"check", "--suite", "examples", "--budget", "0"}), Says("exit 0", "GREEN"));
}

TEST_F(OwnTerms, AnEntryForAnotherVersionExcusesNoMissingKernel) {
  Add(Wider);
  library_.sides.push_back(
      {.name = "cuda", .probe = [] { return absl::UnavailableError("no GPU"); }});
  const auto scratch = ScratchDir::Make().value();
  library_.expectations = scratch->path() + "/known.toml";
  ASSERT_TRUE(
      WriteAtomically(library_.expectations,
                      "version = 2\n[[expect]]\nops = 'add'\nkind = 'missing'\n"
                      "meta = 'toy:meta'\nreal = 'toy:cuda'\nversions = '1.0'\nreason = 'to do'\n")
          .ok());
  library_.version = "1.0";
  EXPECT_THAT(Mixed(), Says("exit 0"));
  library_.version = "2.0";
  EXPECT_THAT(Mixed(), Says("exit 1", "no kernel is registered"));
}

TEST_F(OwnTerms, ADtypeThatCannotBeMadeMustBeDeclaredAbsent) {
  Add(Wider);
  spoil = [](Tensor& tensor) {
    if (tensor.dtype != Dtype::kF32) throw std::runtime_error("unsupported dtype");
  };
  EXPECT_THAT(Mixed(), Says("exit 2", "cannot make bool: unsupported dtype", "Library::dtypes"));
  library_.dtypes = {Dtype::kF32};
  EXPECT_THAT(Mixed(), Says("exit 0", "it lacks bool, u8, i8"));
}

TEST_F(OwnTerms, ItsOwnDtypesAreSwept) {
  Add(WrongFor(Dtype::kI8, U16()));
  EXPECT_THAT(Mixed(), Says("exit 0", "GREEN"));
  library_.dtypes.push_back(U16());
  EXPECT_THAT(Mixed(), Says("exit 1", "FAIL add  dtype", "lhs is i8, rhs is uint16"));
  EXPECT_THAT(Run({"table", "add"}), Says("exit 1", "c128    uint16\n", "uint16!"));
}

TEST_F(OwnTerms, AnOpThatIsNoUfuncGetsEveryPairToo) {
  const auto meta = [](const Array& /*mask*/, const Array& a, const Array& b) {
    return WrongFor(Dtype::kU8, Dtype::kI8)(a, b);
  };
  LibraryOp& where = library_.AddOp("toy::where").Parameters({"mask", "a", "b"}).Meta(meta);
  where
      .Kernel("cpu",
              [](const Array& /*mask*/, const Array& a, const Array& b) { return Wider(a, b); })
      .Example("toy::where(bool[3,4], f32[3,4], f32[3,4])");
  EXPECT_THAT(Run({"check"}), Says("exit 1", "FAIL toy::where  dtype"));
  where.MixedDtypes({"a", "b"});
  EXPECT_THAT(Mixed(), Says("exit 1", "a is u8, b is i8", "169 of 169 compared"));
}

TEST_F(OwnTerms, BothSidesAreHeldToItsRule) {
  library_.dtypes = {Dtype::kI32, Dtype::kF32, Dtype::kF64};
  Add(Wider, {.promotion = Promotion::kDefault});
  library_.promotion = PromotionByTable("Toy", R"(
          i32 f32 f64
      i32 i32 f32 f64
      f32 f32 f32 f64
      f64 -   f64 f64)");
  EXPECT_THAT(Mixed(), Says("exit 0", "GREEN"));
  library_.promotion = NumPyPromotion();
  EXPECT_THAT(Mixed(), Says("exit 1", "FAIL add  promotion",
                            "both sides break the rule of NumPy, which gives f64"));
  EXPECT_THROW(PromotionByTable("Toy", "i32 f32\ni32 i32"), std::invalid_argument);
}

TEST_F(OwnTerms, AMissingKernelNeedsNoDeviceToBeSeen) {
  LibraryOp& add = Add(Wider);
  library_.sides.push_back(
      {.name = "cuda", .probe = [] { return absl::UnavailableError("no GPU"); }});
  EXPECT_THAT(Mixed(), Says("exit 1", "FAIL add  missing  toy:meta ≠ toy:cuda"));
  EXPECT_EQ(RunTest(library_, ListTests(library_)[1]).status, OpTestResult::kFailed);
  add.ExpectFailure({.side = "cuda", .kind = Kind::kMissing, .reason = "not written yet"});
  EXPECT_THAT(Mixed(), Says("exit 0", "1 expected failure"));
  EXPECT_EQ(RunTest(library_, ListTests(library_)[1]).status, OpTestResult::kSkipped);
}

TEST_F(OwnTerms, AnOpOfItsRegistryThatTheGateLacksIsMissing) {
  library_.RequireOps({"toy::add", "toy::mul"});
  Add(Wider);
  EXPECT_THAT(Run({"check"}), AllOf(Says("exit 1", "FAIL toy::mul  missing", "the gate has not"),
                                    Not(HasSubstr("toy::add"))));
  EXPECT_EQ(RunTest(library_, ListTests(library_).back()).status, OpTestResult::kFailed);
}

TEST_F(OwnTerms, ADecorationWithNoKindCoversNoCrash) {
  const auto dies = [](const Array& a, const Array& b) {
    if (a.layout.dtype == Dtype::kI8 && b.layout.dtype == Dtype::kI16) std::abort();
    return Wider(a, b);
  };
  library_.AddUfunc("add")
      .Meta(WrongFor(Dtype::kF16, Dtype::kBF16))
      .Kernel("cpu", dies)
      .ExpectFailure({.reason = "known"});
  EXPECT_THAT(Mixed(), Says("exit 1", "FAIL add  crash", "1 expected failure"));
}

TEST_F(OwnTerms, ADecorationOfOneSuiteCoversOnlyThatInAPlainCheck) {
  const auto meta = [](const Array& a, const Array& b) {
    Array result = Wider(a, b);
    if (a.layout.sizes == Dims{5} && b.layout.sizes == Dims{5} && a.layout.dtype == Dtype::kC32 &&
        b.layout.dtype == Dtype::kU8)
      result.layout.dtype = Dtype::kBool;
    return result;
  };
  LibraryOp& add = Add(meta).ExpectFailure({.suite = "mixed-dtype", .reason = "known"});
  EXPECT_THAT(Run({"check"}), Says("exit 0", "1 expected failure"));
  add.decorations[0].decoration.suite = "layout";
  EXPECT_THAT(Run({"check"}), Says("exit 1", "FAIL add  dtype"));
}

TEST_F(OwnTerms, ItsProgramHasTheWholeCommandLine) {
  Add(WrongFor(Dtype::kF16, Dtype::kBF16));
  library_.metrics.push_back(
      {.name = "batches", .meter = [n = 0](const Observation&) mutable { return ++n; }});
  EXPECT_THAT(Mixed(), Says("exit 1", "batches", "rerun   toy explain 'add(f16[], bf16[])'"));
  EXPECT_THAT(Run({"explain", "add(f16[2], bf16[2])"}), Says("exit 1", "toy:cpu   bf16[2]"));
  EXPECT_THAT(Run({"chekc"}), Says("exit 2", "did you mean \"check\""));
  EXPECT_THAT(Run({"check", "--suite", "random", "--seed", "7", "--random-cases", "3"}),
              HasSubstr("seed 7"));
  const auto scratch = ScratchDir::Make().value();
  const std::string file = scratch->path() + "/cpu.txt";
  EXPECT_THAT(Run({"run", "cpu", "--suite", "mixed-dtype", "-o", file}), Says("exit 0", ""));
  EXPECT_THAT(Run({"check", "--cases", file, "--real", "recorded:" + file}),
              Says("exit 1", "FAIL add  dtype", "lacks no case"));
}

}  // namespace
}  // namespace metagate::own_terms
