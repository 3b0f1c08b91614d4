#include "metagate/meta/infer.h"

#include <cstdint>
#include <cstdlib>
#include <new>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "metagate/core/notation.h"
#include "metagate/meta/promotion.h"

namespace {
int64_t allocations = 0;
}  // namespace

void* operator new(size_t size) {
  ++allocations;
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

namespace metagate::meta {
namespace {

std::string Predicted(absl::string_view text, const InferOptions& options) {
  const absl::StatusOr<Case> call = ParseCase(text);
  if (!call.ok()) return call.status().ToString();
  Outcome outcome;
  Infer(*call, options, outcome);
  return ToString(outcome);
}

// Each line is `CASE -> OUTCOME`.
void ExpectRows(absl::string_view rows, Symbol device = CpuDevice()) {
  for (absl::string_view line : absl::StrSplit(rows, '\n', absl::SkipWhitespace())) {
    const std::vector<std::string> row = absl::StrSplit(absl::StripAsciiWhitespace(line), " -> ");
    ASSERT_EQ(row.size(), 2) << line;
    EXPECT_EQ(Predicted(row[0], {.device = device, .messages = false}), row[1]) << row[0];
  }
}

TEST(MetaPromotion, JoinIsASemilattice) {
  for (Dtype a : kStandardDtypes) {
    EXPECT_EQ(Join(a, a), a);
    for (Dtype b : kStandardDtypes) {
      EXPECT_EQ(Join(a, b), Join(b, a));
      for (Dtype c : kStandardDtypes) EXPECT_EQ(Join(Join(a, b), c), Join(a, Join(b, c)));
    }
  }
}

TEST(MetaPromotion, EqualPrioritiesJoin) {
  ExpectRows(R"(
    add(u8[5], i8[5]) -> i16[5]
    add(i64[5], f16[5]) -> f16[5]
    add(f16[5], bf16[5]) -> f32[5]
    add(bf16[], c32[]) -> c64[]
    add(f64[5], c32[5]) -> c128[5]
    add(2, 2.5) -> f32[])");
}

TEST(MetaPromotion, LowerPriorityWinsOnlyAcrossCategories) {
  ExpectRows(R"(
    add(f16[5], f64[]) -> f16[5]
    add(i64[5], f16[]) -> f16[5]
    add(bool[5], i8[]) -> i8[5]
    add(i8[], 2) -> i8[]
    add(2, bool[5]) -> i64[5]
    add(i8[5], 2.5) -> f32[5]
    add(f16[5], c128[]) -> c32[5]
    add(i8[5], c128[]) -> c128[5]
    add(f64[5], 2+1j) -> c128[5]
    add(bf16[5], 2+1j) -> no-kernel
    eq(bf16[5], 2+1j) -> bool[5])");
}

TEST(MetaPromotion, EachRule) {
  ExpectRows(R"(
    div(i64[5], bool[5]) -> f32[5]
    div(i64[5], i8[5], rounding_mode="floor") -> i64[5]
    div(i64[5], i8[5], rounding_mode=None) -> f32[5]
    lt(f64[5], i8[5]) -> bool[5]
    complex(f16[5], f16[5]) -> c32[5]
    float_power(u8[5], 2) -> f64[5]
    float_power(f16[5], c32[]) -> c128[5]
    special.zeta(2, i8[5]) -> f32[5])");
}

TEST(MetaOps, DtypesWithoutAKernel) {
  ExpectRows(R"(
    hypot(i32[5], i32[5]) -> no-kernel
    hypot(i32[0], i32[0]) -> no-kernel
    bitwise_and(i32[5], 2.5) -> no-kernel
    div(bool[5], bool[5], rounding_mode="trunc") -> no-kernel
    maximum(c64[5], c64[4]) -> no-kernel
    special.zeta(f16[5], f16[5]) -> no-kernel)");
}

TEST(MetaOps, Preconditions) {
  ExpectRows(R"(
    sub(f32[5], True) -> rejected
    heaviside(f32[5], f64[5]) -> rejected
    heaviside(f32[5], f32[5], out=f64[5]) -> rejected
    isclose(f32[5], f64[5]) -> rejected
    polar(bf16[5], bf16[5]) -> rejected
    polar(f32[5], f32[5], out=c128[5]) -> rejected
    float_power_(f32[5], 2) -> rejected)");
}

TEST(MetaOps, Signatures) {
  ExpectRows(R"(
    add(f32[5]) -> rejected
    add(f32[5], None) -> rejected
    add(f32[5], f32[5], f32[5]) -> rejected
    add(f32[5], f32[5], beta=2) -> rejected
    add(f32[5], f32[5], out=None) -> f32[5]
    add(f32[5], f32[5], out=2) -> rejected
    add_(f32[5], f32[5], out=f32[5]) -> rejected
    mul(f32[5], f32[5], alpha=2) -> rejected
    div(f32[5], f32[5], rounding_mode="up") -> rejected
    atan2(f32[5], 2) -> rejected
    fmod(2, f32[5]) -> rejected
    remainder(2, f32[5]) -> f32[5]
    remainder(2, f32[5], out=f32[5]) -> rejected
    pow(2, 2) -> rejected
    fmax_(f32[5], f32[5]) -> rejected
    rsub(f32[5], f32[5], out=f32[5]) -> rejected
    isclose(f32[5], f32[5], rtol=0.5, equal_nan=True) -> bool[5]
    isclose(f32[5], f32[5], atol=-1) -> rejected)");
}

TEST(MetaOps, WhatIsOutsideTheLibrary) {
  ExpectRows(R"(
    lerp(f32[5], f32[5]) -> missing
    add(uint16[5], f32[5]) -> no-kernel
    add(f32[5]@mps, f32[5]) -> not-applicable)");
}

TEST(MetaScalars, Alpha) {
  ExpectRows(R"(
    add(i32[5], f16[5], alpha=2.5) -> f16[5]
    add(i32[5], i32[5], alpha=2.5) -> rejected
    add(i32[5], i32[5], alpha=True) -> rejected
    add(bool[5], bool[5], alpha=2) -> bool[5]
    add(f32[5], f32[5], alpha=2+1j) -> rejected
    add(i8[5], i8[5], alpha=128) -> rejected
    sub(i8[5], i8[5], alpha=128) -> i8[5]
    add(u8[5], u8[5], alpha=-255) -> u8[5]
    add(f16[5], f16[5], alpha=70000) -> rejected
    add(f16[5], f16[5], alpha=inf) -> f16[5])");
}

TEST(MetaScalars, ValuesThatMatter) {
  ExpectRows(R"(
    remainder(i32[5], 0) -> rejected
    remainder(u8[5], 256) -> rejected
    remainder(i32[0], 0) -> i32[0]
    remainder(f32[5], 0) -> f32[5]
    pow(i32[5], -1) -> rejected
    pow(i8[5], 300) -> rejected
    pow(c32[5], 2) -> no-kernel
    pow(c32[5], 1) -> c32[5]
    pow(1, c32[5]) -> c32[5]
    pow(True, c32[5]) -> no-kernel
    pow(bf16[5], 1+0j) -> bcomplex32[5]
    clamp_min(u8[5], 300) -> rejected
    clamp_min(bool[5], True) -> no-kernel
    clamp_min(f32[5], 2, out=f64[5]) -> rejected)");
}

TEST(MetaLayout, Broadcasting) {
  ExpectRows(R"(
    add(f32[3,1], f32[2,1,4]) -> f32[2,3,4]
    add(f32[1], f32[0]) -> f32[0]
    add(f32[2], f32[0]) -> rejected
    add(f32[2,3], f32[2]) -> rejected)");
}

TEST(MetaLayout, ShortcutsNeedEqualShapes) {
  ExpectRows(R"(
    add(f32[3,1]{1,3}, f32[3,1]{1,3}) -> f32[3,1]
    add(f32[3,1]{1,3}, f32[]) -> f32[3,1]{1,3}
    add(f32[2,3,1,2]{6,1,7,3}, f32[2,3,1,2]{6,1,9,3}) -> f32[2,3,1,2]{6,1,6,3}
    add(f32[2,1,3]{1,9,2}, f32[2,1,3]{1,9,2}) -> f32[2,1,3]{1,9,2}
    add(f32[0,3]{1,2}, f32[0,3]{1,2}) -> f32[0,3]
    add(f32[0,3]{1,2}, 2) -> f32[0,3]{1,0})");
}

TEST(MetaLayout, TheFirstOperandThatVotesDecides) {
  ExpectRows(R"(
    add(f32[2,3]{1,2}, f32[2,3]) -> f32[2,3]{1,2}
    rsub(f32[2,3]{1,2}, f32[2,3]) -> f32[2,3]
    add(f32[3], f32[2,3]{2,8}+5) -> f32[2,3]{1,2}
    add(f32[2,3]{1,1}, f32[2,3]) -> f32[2,3]{1,2}
    add(f32[2,3,4]{1,0,2}, f32[4]) -> f32[2,3,4]{1,2,6})");
}

TEST(MetaLayout, OnlyTheCpuConvertsInputsFirst) {
  ExpectRows("mul(i32[2,2]{0,0}, f32[2,2]{1,2}) -> f32[2,2]");
  ExpectRows(R"(
    mul(i32[2,2]{0,0}, f32[2,2]{1,2}) -> f32[2,2]{1,2}
    float_power(i32[2,2]{0,0}, f64[2,2]{1,2}) -> f64[2,2])",
             CudaDevice());
}

TEST(MetaLayout, Composites) {
  ExpectRows(R"(
    pow(2, f32[2,3]{1,2}) -> f32[2,3]
    pow(f32[3,1]{1,3}, 2) -> f32[3,1]
    ldexp(f32[3], f32[2,3]{1,2}) -> f32[2,3]
    ldexp(f64[3], f64[2,3]{1,2}) -> f64[2,3]{1,2}
    ldexp(f32[2,3]{0,0}, i32[2,3]{1,2}) -> f32[2,3]
    ldexp(u8[], f16[]) -> f16[]
    ldexp(i32[5], i32[5]) -> f32[5]
    ldexp(f32[5], bool[5]) -> no-kernel)");
}

TEST(MetaTargets, InPlace) {
  ExpectRows(R"(
    add_(f16[2,3]{1,4}+1, f64[3]) -> f16[2,3]{1,4}+1 aliases=0
    lt_(f16[5], 2) -> f16[5] aliases=0
    add_(i32[5], 2.5) -> rejected
    div_(i32[5], i32[5]) -> rejected
    add_(f32[1], f32[5]) -> rejected
    add_(f32[5]{0}, f32[5]) -> rejected)");
}

TEST(MetaTargets, Out) {
  ExpectRows(R"(
    add(f64[5], f64[5], out=f16[5]{2}) -> f16[5]{2} aliases=out
    add(f32[2,3]{1,2}, 2, out=c64[0]+3) -> c64[2,3]{1,2}+3 aliases=out
    add(f32[5], f32[5], out=i64[5]) -> rejected
    add(u8[5], u8[5], out=bool[5]) -> rejected
    add(f32[5], f32[5], out=f32[2]{0}) -> rejected
    eq(c64[5], c64[5], out=u8[5]) -> u8[5] aliases=out)");
}

TEST(MetaTargets, SharedStorage) {
  ExpectRows(R"(
    add_(f32[4]&1, f32[4]&1) -> f32[4] aliases=0
    add_(f32[4]&1, f32[4]+4&1) -> f32[4] aliases=0
    add_(f32[4]&1, f32[4]+2&1) -> rejected
    add_(f32[2,2]&1, f32[2,2]{1,2}&1) -> rejected
    add_(f32[4]&1, f32[4]+2&2) -> f32[4] aliases=0)");
}

TEST(MetaDevices, OneZeroDimCpuInputMayJoin) {
  ExpectRows(R"(
    add(f16[5], f64[]@cpu) -> f16[5]
    add(f32[]@cpu, f32[5]@cuda) -> f32[5]
    add(f32[]@cpu, 2) -> f32[]@cpu
    add(f32[5], f32[5]@cpu) -> rejected
    add_(f32[]@cpu, f32[]) -> rejected
    add(f32[]@cpu, f32[]@cpu, out=f32[]) -> rejected)",
             CudaDevice());
  ExpectRows("add(f32[5]@cpu, f32[5]) -> f32[5]");
}

TEST(MetaRefusals, NameTheOpAndBothOperands) {
  EXPECT_EQ(Predicted("add_(i32[5], f16[5])", {}),
            "rejected: add_(i32[5], f16[5]): a result of f16 cannot be stored in i32");
  EXPECT_EQ(Predicted("gcd(f32[5], i8[])", {}), "no-kernel: gcd(f32[5], i8[]): no kernel for f32");
}

TEST(MetaRefusals, WithoutMessagesNothingIsAllocated) {
  for (const char* text : {"add(f32[2,3,4,5,2]{0,1,3,12,60}, i8[5,1])", "gcd(f32[5], i8[])",
                           "add(f32[2], f32[3])", "ldexp(f16[2,3], f64[3], out=f64[0])"}) {
    const Case call = ParseCase(text).value();
    Outcome outcome;
    Infer(call, {.messages = false}, outcome);  // Builds the table of names.
    const int64_t before = allocations;
    Infer(call, {.messages = false}, outcome);
    EXPECT_EQ(allocations, before) << text;
  }
}

}  // namespace
}  // namespace metagate::meta
