// The faults of tests/data/planted-faults that depend on a dimension, a flag, an optional or a
// size, as C++ ops. Each is right on its one example.

#include <algorithm>
#include <optional>
#include <ostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "metagate/testing/op_test.h"

namespace metagate::user_faults {
namespace {

void Require(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(what);
}

Dims Ranked(const Tensor& x) {
  Require(x.rank() > 0, "rank must be 1 or more");
  return x.sizes;
}

Tensor WithLastSize(const Tensor& x, int64_t (*size)(int64_t)) {
  Dims sizes = Ranked(x);
  sizes.back() = size(sizes.back());
  return MakeTensor(x.dtype, sizes);
}

// Each op is a template: its kernel is the instance without the fault.
template <bool kFaulty>
Tensor Bias(const Tensor& x, const std::optional<Tensor>& bias) {
  Require(!bias || bias->sizes == x.sizes, "shapes must match");
  for (const Dtype dtype : {x.dtype, bias.value_or(x).dtype})
    Require(dtype == Dtype::kF16 || dtype == Dtype::kF32 || dtype == Dtype::kF64, "not a float");
  return MakeTensor(bias && !kFaulty ? std::max(x.dtype, bias->dtype) : x.dtype, x.sizes);
}

template <bool kFaulty>
Tensor Cast(const Tensor& x, std::optional<Dtype> out_dtype) {
  return MakeTensor(kFaulty ? x.dtype : out_dtype.value_or(x.dtype), x.sizes);
}

template <bool kFaulty>
Tensor SumLast(const Tensor& x, bool keepdim) {
  Dims sizes = Ranked(x);
  sizes.pop_back();
  if (keepdim && !kFaulty) sizes.push_back(1);
  return MakeTensor(x.dtype, sizes);
}

template <bool kFaulty>
Tensor Reduce(const Tensor& x, int dim) {
  Require(-x.rank() <= dim && dim < x.rank(), "dim out of range");
  Dims sizes = x.sizes;
  if (dim >= 0 || !kFaulty) sizes.erase(sizes.begin() + (dim + x.rank()) % x.rank());
  return MakeTensor(x.dtype, sizes);
}

template <bool kFaulty>
Tensor Halve(const Tensor& x) {
  return WithLastSize(x, [](int64_t n) { return kFaulty ? n / 2 : (n + 1) / 2; });
}

template <bool kFaulty>
Tensor BlockScales(const Tensor& x) {
  return WithLastSize(x, [](int64_t n) { return kFaulty ? int64_t{n > 0} : (n + 127) / 128; });
}

template <bool kFaulty>
Tensor Repeat(const Tensor& x) {
  Require(x.rank() == 2, "rank must be 2");
  if (x.sizes[0] == 0 && !kFaulty) return MakeTensor(x.dtype, {0});
  return WithLastSize(x, [](int64_t n) { return 2 * n; });
}

template <bool kFaulty>
Tensor Flip(const Tensor& x) {
  Require(!kFaulty || x.rank() == 2, "only a matrix can be unpacked");
  return MakeTensor(x.dtype, Ranked(x));
}

template <bool kFaulty>
std::vector<Tensor> Pairs(const Tensor& x) {
  std::vector<Tensor> pieces;
  Dims sizes = Ranked(x);
  for (int64_t left = x.sizes[0]; left > (kFaulty ? 1 : 0); left -= 2) {
    sizes[0] = std::min<int64_t>(left, 2);
    pieces.push_back(MakeTensor(x.dtype, sizes));
  }
  return pieces;
}

template <bool kFaulty>
Tensor Broadcast(const Tensor& a, const Tensor& b) {
  Dims sizes(std::max(a.rank(), b.rank()), 1);
  for (const Tensor* operand : {&a, &b}) {
    for (int n = 0; n < operand->rank(); ++n) {
      int64_t& size = sizes.rbegin()[n];
      const int64_t own = operand->sizes.rbegin()[n];
      if (size == 1) size = own;
      Require(own == size || own == 1, "shapes must broadcast");
    }
  }
  return MakeTensor(a.dtype, kFaulty ? a.sizes : sizes);
}

// A list of tensors, which the Python faults lack.
template <bool kFaulty>
Tensor Stack(const std::vector<Tensor>& xs) {
  Require(!xs.empty(), "there must be a tensor");
  for (const Tensor& x : xs) Require(x.sizes == xs[0].sizes, "shapes must match");
  Dims sizes = xs[0].sizes;
  sizes.insert(sizes.begin(), kFaulty ? 2 : std::ssize(xs));
  return MakeTensor(xs[0].dtype, sizes);
}

struct Fault {
  template <typename Function>
  Fault(const char* name, Function* faulty, Function* right, std::vector<std::string> parameters,
        const char* arguments, Kind kind, const char* when)
      : name(name), kind(kind), when(when) {
    for (const auto& [library, meta] : {std::pair(&seeded, faulty), std::pair(&repaired, right)}) {
      library->AddOp(absl::StrCat("my::", name))
          .Parameters(parameters)
          .Meta(meta)
          .Kernel("cpu", right)
          .Example(absl::StrCat("my::", name, "(", arguments, ")"));
    }
  }

  const char* name;
  Kind kind;
  const char* when;  // Words of its condition.
  Library seeded = {.name = "my"};
  Library repaired = {.name = "my"};
};

void PrintTo(const Fault& fault, std::ostream* out) { *out << fault.name; }

// clang-format off
std::vector<Fault> Faults() {
  using enum Kind;
  return {
      {"bias_optional_tensor", Bias<true>, Bias<false>, {"x", "bias"}, "f32[4,6], None",
       kDtype, "x "},
      {"cast_optional_dtype", Cast<true>, Cast<false>, {"x", "out_dtype"}, "f32[4,6], None",
       kDtype, "out_dtype"},
      {"sum_ignores_keepdim", SumLast<true>, SumLast<false>, {"x", "keepdim"}, "f32[4,6], False",
       kShape, "keepdim is"},
      {"reduce_negative_dim", Reduce<true>, Reduce<false>, {"x", "dim"}, "f32[4,6], dim=1",
       kShape, "dim is negative"},
      {"halve_odd_size", Halve<true>, Halve<false>, {"x"}, "f32[4,6]",
       kShape, "x.shape[-1]"},
      {"scales_per_block_128", BlockScales<true>, BlockScales<false>, {"x"}, "f32[4,6]",
       kShape, "x.shape[-1]"},
      {"repeat_empty_batch", Repeat<true>, Repeat<false>, {"x"}, "f32[4,6]",
       kShape, "x.shape[0]"},
      {"flip_raises_on_rank", Flip<true>, Flip<false>, {"x"}, "f32[4,6]",
       kRejects, "x does not"},
      {"split_drops_remainder", Pairs<true>, Pairs<false>, {"x"}, "f32[4,6]",
       kCount, "x.shape[0]"},
      {"add_ignores_broadcast", Broadcast<true>, Broadcast<false>, {"a", "b"}, "f32[4,6], f32[4,6]",
       kShape, "a lacks"},
      {"stack_assumes_two", Stack<true>, Stack<false>, {"xs"}, "[f32[4,6], f32[4,6]]",
       kShape, "xs does not"},
  };
}
// clang-format on

class PlantedInCpp : public ::testing::TestWithParam<Fault> {};

TEST_P(PlantedInCpp, IsFoundAndItsRepairedTwinIsGreen) {
  const Fault& fault = GetParam();
  const OpTestResult seeded = RunTest(fault.seeded, ListTests(fault.seeded).at(0));
  EXPECT_EQ(seeded.status, OpTestResult::kFailed);
  ASSERT_EQ(CountFindings(seeded.result.findings, FindingStatus::kFail), 1) << seeded.text;
  EXPECT_EQ(seeded.result.findings[0].kind, fault.kind);
  EXPECT_THAT(seeded.result.findings[0].when, ::testing::HasSubstr(fault.when));

  const OpTestResult repaired = RunTest(fault.repaired, ListTests(fault.repaired).at(0));
  EXPECT_EQ(repaired.status, OpTestResult::kPassed);
  EXPECT_THAT(repaired.result.findings, ::testing::IsEmpty()) << repaired.text;
}

INSTANTIATE_TEST_SUITE_P(Faults, PlantedInCpp, ::testing::ValuesIn(Faults()));

}  // namespace
}  // namespace metagate::user_faults
