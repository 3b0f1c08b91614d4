#include "metagate/core/notation.h"

#include <bit>
#include <random>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace metagate {
namespace {

using ::testing::StartsWith;

std::string Reprint(absl::string_view text) {
  const absl::StatusOr<CaseLine> line = ParseCaseLine(text);
  if (!line.ok()) return std::string(line.status().message());
  return ToString(line->call) + (line->outcome ? " -> " + ToString(*line->outcome) : "");
}

TEST(Notation, CanonicalLinesPrintAsTheyAre) {
  for (const char* line : {
           "add(f32[2,3]{1,2}, f32[4]+6) -> f32[5]",
           "add_(i32[5], 2.5) -> i32[5] aliases=0",
           "mul(f32[]@cpu, 2+1j, out=f64[5]) -> f64[5] aliases=out",
           R"(div(i32[5], True, rounding_mode="a -> b") -> rejected: x -> "y"\nz # w)",
           "aten::amax.out(f32[3,4], [1], out=f64[3]) -> f32[3,4], i64[?,2], None, 7, ?",
           "mylib::cast([f32[2]&1, i64[2]~00ff&1], None, bf16) -> f32[2] aliases=0.1",
           "m::f(inf, -inf, nan, 1e-05, 1e+16, 100.0, -0.0) -> ()",
           "m::f(-1j, inf+nanj, -9223372036854775808) -> ()",
           "m::f(channels_last, strided, device, float8_e4m3fn, uint16[0,3], []) -> timed-out",
           "special.zeta(f32[5], True) -> crashed: SIGSEGV",
           "a.b::F.1(f32[1]=[0.7], i64[0]=[], i64[3,d0:1]~[4], f32[*:2,3], f32[*:]) -> ()",
           "m::F.1() -> f32[*], ?[2], f32[1,-1,-2], seq<f32[?,2]>, seq<?[*]>",
       }) {
    EXPECT_EQ(Reprint(line), line);
  }
}

TEST(Notation, OtherSpellingsGiveTheCanonicalOne) {
  EXPECT_EQ(
      Reprint("\tTorch.ADD ( F16 [ 2 , 3 ] {3,1} + 0,torch.float32[], OUT = half[1], )  # why"),
      "add(f16[2,3], f32[], out=f16[1])");
  EXPECT_EQ(
      Reprint(
          "torch.ops.aten.sum.dim_IntList(long[2], (0, -1), TRUE, 'x', (2 + 1J), .5)->Rejected"),
      R"(aten::sum.dim_IntList(i64[2], [0, -1], True, "x", 2+1j, 0.5) -> rejected)");
  EXPECT_EQ(Reprint("f(f32[2,0,3]{3,3,1})"), "f(f32[2,0,3])");
  EXPECT_EQ(Reprint(R"(f("\u00e9\u20ac\U0001F600"))"), "f(\"é€😀\")");
}

TEST(Notation, ErrorsGiveTheColumnAndTheCause) {
  EXPECT_EQ(Reprint("add(f32[5] f32[5])"), R"x(12: expected "," or ")", found "f32[5])")x");
  EXPECT_EQ(Reprint("add(f32[5]{-1})"), "12: a stride cannot be negative");
  EXPECT_EQ(Reprint("add(f32[5,2]{1})"), "13: 1 stride for a tensor of rank 2");
  EXPECT_EQ(Reprint("add(f32[99999999999999999999])"), "9: this number is too large for a size");
  EXPECT_EQ(Reprint("add(out=f32[1], 2)"), "17: a positional argument follows a keyword argument");
  EXPECT_EQ(Reprint("add(a=1, a=2)"), "10: the keyword \"a\" is given twice");
  EXPECT_EQ(Reprint("add(\"x"), "5: this string has no closing quote");
  EXPECT_EQ(Reprint("f(i64[d0:1]=[4])"),
            "13: a constant cannot hide its sizes; give its values with ~");
  EXPECT_EQ(Reprint("f(f32[-1])"), "7: a size cannot be negative");
  EXPECT_EQ(Reprint("f() -> f32[2]{-1}"), "15: a stride cannot be negative");
  EXPECT_THAT(Reprint("f(f32[*])"), StartsWith("8: expected \":\""));
  EXPECT_THAT(Reprint("add(f32[?])"), StartsWith("9: expected a size"));
  EXPECT_THAT(Reprint("add(1) -> rejectd"), StartsWith("11: expected an outcome"));
  EXPECT_THAT(Reprint("f(" + std::string(100000, '[')),
              StartsWith("19: lists are nested too deeply"));
  EXPECT_THAT(Reprint("add(f32[100000,100000], 1)"),
              StartsWith("1: a tensor has too many elements"));
  EXPECT_THAT(Reprint("add(f32[2]{1000000000})"),
              StartsWith("1: the case's tensors take too many bytes"));
}

TEST(Notation, FindingsGoUnderThePlainName) {
  EXPECT_EQ(PlainName("add_"), "add");
  EXPECT_EQ(PlainName("special.zeta"), "special.zeta");
  EXPECT_EQ(PlainName("aten::amax.out"), "aten::amax");
  EXPECT_EQ(PlainName("aten::__or__.Scalar"), "aten::__or__");
}

class RandomValues {
 public:
  int64_t Below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }
  double AnyDouble() {
    return Below(2) == 0 ? std::bit_cast<double>(random_()) : (Below(2000) - 1000) / 8.0;
  }

  Value AnyValue(int depth) {
    switch (Below(depth < 3 ? 10 : 9)) {
      case 0:
        return None{};
      case 1:
        return Below(2) == 0;
      case 2:
        return static_cast<int64_t>(random_());
      case 3:
        return AnyDouble();
      case 4:
        return std::complex<double>(AnyDouble(), AnyDouble());
      case 5:
        return std::string{static_cast<char>(Below(128)), static_cast<char>(Below(128))};
      case 6:
        return kStandardDtypes[Below(13)];
      case 9: {
        List list(Below(3));
        for (Value& element : list) element = AnyValue(depth + 1);
        return list;
      }
      default:
        return AnyTensor();
    }
  }

 private:
  Tensor AnyTensor() {
    Dims sizes(Below(6));
    for (int64_t& size : sizes) size = Below(4);
    Tensor tensor =
        MakeTensor(Below(9) == 0 ? OtherDtype("uint16") : kStandardDtypes[Below(13)], sizes);
    for (int64_t& stride : tensor.strides) stride = Below(4) == 0 ? Below(9) : stride;
    tensor.offset = Below(3);
    tensor.storage = static_cast<int>(Below(2));
    if (Below(4) == 0) tensor.device = CpuDevice();
    return tensor;
  }

  std::mt19937_64 random_{1};
};

TEST(Notation, RandomCasesAndOutcomesRoundTrip) {
  RandomValues random;
  for (int i = 0; i < 5000; ++i) {
    const Case call{Symbol("ns::op.x"),
                    {{{}, random.AnyValue(0)}, {Symbol("Key"), random.AnyValue(0)}}};
    const absl::StatusOr<Case> parsed = ParseCase(ToString(call));
    ASSERT_TRUE(parsed.ok()) << ToString(call) << parsed.status();
    ASSERT_TRUE(*parsed == call) << ToString(call);
    ASSERT_EQ(Fingerprint(*parsed), Fingerprint(call));

    const Outcome outcome{
        .outputs = {{random.AnyValue(3), Alias{.position = 1, .element = i % 3 - 1}},
                    {random.AnyValue(3)}}};
    ASSERT_TRUE(ParseOutcome(ToString(outcome)).value() == outcome) << ToString(outcome);
  }
}

}  // namespace
}  // namespace metagate
