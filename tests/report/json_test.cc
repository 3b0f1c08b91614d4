#include "metagate/report/json.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/report/results.h"

namespace metagate {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr char kContractReport[] = R"json({"version": 1,
"selection": {"ops": ["ldexp"], "suites": ["mixed-dtype"], "seed": 0, "shard": "1/1"},
"counts": {"cases": 884, "compared": 884, "both_refused": 208},
"sides": [{"name": "torch:cuda", "status": "not-run", "reason": "no CUDA device"}],
"findings": [{"op": "ldexp", "kind": "dtype", "meta": "torch:meta", "real": "torch:cpu",
"status": "fail", "cases": 24, "example": "ldexp(u8[], f16[])"}]})json";

TEST(JsonReport, HoldsTheWholeResult) {
  for (const Result& result : {ResultFullOf("\"\\\n\x01é</script>"), RunOf({"add"}), Result()}) {
    const absl::StatusOr<Result> read = ParseJsonReport(JsonReport(result), "r.json");
    ASSERT_TRUE(read.ok()) << read.status();
    EXPECT_TRUE(*read == result) << JsonReport(*read);
  }
}

TEST(JsonReport, ReplacesBytesThatAreNotUtf8) {
  EXPECT_EQ(ParseJsonReport(JsonReport(ResultFullOf("\xff")), "").value().ops[0].op, "\uFFFDop");
}

TEST(JsonReport, TheContractsFieldsAreEnough) {
  const Result result = ParseJsonReport(kContractReport, "r.json").value();
  EXPECT_EQ(result.counts.accepted, 676);
  EXPECT_EQ(result.sides[0].status, SideResult::kNotRun);
  EXPECT_EQ(result.findings[0].example, "ldexp(u8[], f16[])");
  EXPECT_EQ(VerdictOf(result), Verdict::kRed);
}

TEST(JsonReport, AnErrorNamesThePlaceAndTheCause) {
  const struct {
    std::string from, to, error;
  } rows[] = {
      {"\"version\": 1", "\"version\": 2",
       "r.json:1:13: version: this report has format version 2"},
      {"\"version\": 1,", "", "r.json:1:1: not a metagate report"},
      {"\"1/1\"", "\"2/1\"", "r.json:2:80: selection.shard: expected \"I/N\""},
      {"208", "-1", "r.json:3:59: counts.both_refused: expected a count"},
      {"208", "9223372036854775807", "r.json:3:59: counts.both_refused: expected a count"},
      {"208", "1e999", "r.json:3:63: not valid JSON: number overflow"},
      {"\"dtype\"", "\"stride\"", "r.json:5:38: findings[0].kind: unknown kind \"stride\""},
      {"\"status\": \"fail\", ", "", "r.json:5:14: findings[0]: the field \"status\" is missing"},
      {"\"findings\"", "\"other\"", "r.json:1:1: the field \"findings\" is missing"},
      {"[\"ldexp\"]", "[\"é\", 7]", "r.json:2:29: selection.ops[1]: expected a string"},
      {"884,", "884;", "r.json:3:24: not valid JSON"},
      {")\"}]}", std::string(100'000, 'x'), "r.json:6:"},
      {"208", std::string(100'000, '['), "r.json:3:74: past the limits"},
  };
  for (const auto& row : rows) {
    const absl::Status status =
        ParseJsonReport(absl::StrReplaceAll(kContractReport, {{row.from, row.to}}), "r.json")
            .status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << row.error;
    EXPECT_THAT(std::string(status.message()), StartsWith(row.error));
    EXPECT_LT(status.message().size(), 250);
  }
}

TEST(JsonReport, ADamagedReportIsReadOrRefused) {
  const std::string whole = JsonReport(ResultFullOf(""));
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    std::string text = whole;
    text[random() % text.size()] = "\"\\[]{},:0-n"[random() % 11];
    if (i % 3 == 0) text.resize(random() % text.size());
    const absl::Status status = ParseJsonReport(text, "r.json").status();
    EXPECT_TRUE(status.ok() || absl::IsInvalidArgument(status)) << text;
  }
}

const std::vector<std::string> kShardedOps = {"sub", "add", "pow", "mul", "div"};

std::vector<Shard> ShardsOfFiveOps(int count) {
  std::vector<Shard> shards;
  for (int shard = 1; shard <= count; ++shard) {
    std::vector<std::string> ops;
    std::vector<Finding> findings = {DtypeFinding("gone", FindingStatus::kStale)};
    for (size_t i = shard - 1; i < kShardedOps.size(); i += count) {
      findings.push_back(DtypeFinding(ops.emplace_back(kShardedOps[i])));
    }
    Result result = RunOf(ops, findings);
    result.selection = {"torch", kShardedOps, {}, {}, {"default"}, 0, shard, count};
    result.sides[1].unrecorded = std::ssize(ops);
    result.sources = {{"z", {"add"}}, {"a", {}, "no sample"}};
    shards.insert(shards.begin(), {absl::StrCat(shard, ".json"), result});
  }
  return shards;
}

TEST(MergeShards, CountsAnOpOnceThatTheBackwardsOfTwoShardsCall) {
  std::vector<Shard> shards = ShardsOfFiveOps(2);
  const int64_t own = MergeShards(shards)->counts.cases;
  for (Shard& shard : shards) {
    shard.result.ops.push_back({.op = "callee", .counts = {.cases = 3}, .called_by = "caller"});
    shard.result.counts.cases += 3;
  }
  EXPECT_EQ(MergeShards(shards)->counts.cases, own + 3);
}

TEST(MergeShards, GivesWhatOneRunDoes) {
  for (const int count : {1, 2, 4, 7}) {
    EXPECT_EQ(JsonReport(MergeShards(ShardsOfFiveOps(count)).value()),
              JsonReport(ShardsOfFiveOps(1)[0].result));
  }
}

TEST(MergeShards, IsUncheckedIfAnyPartIs) {
  std::vector<Shard> shards = ShardsOfFiveOps(4);
  shards.erase(shards.begin() + 1);
  EXPECT_THAT(WhyUnchecked(MergeShards(shards).value()), ElementsAre("shard 3/4 is missing"));

  shards = ShardsOfFiveOps(4);
  shards[3].result = {.selection = {.shard = 1, .shards = 4},
                      .incomplete = {"the worker cannot start"}};
  EXPECT_THAT(WhyUnchecked(MergeShards(shards).value()), ElementsAre("the worker cannot start"));

  shards = ShardsOfFiveOps(2);
  shards[1].result.sides[2].status = SideResult::kRan;
  EXPECT_THAT(WhyUnchecked(MergeShards(shards).value()),
              ElementsAre("torch:cuda ran in only some shards: no CUDA device (in shard 2/2)"));
}

TEST(MergeShards, RefusesShardsOfDifferentRuns) {
  const std::pair<std::function<void(Result&)>, const char*> rows[] = {
      {[](Result& r) { r.selection.shard = 1; }, "are both shard 1/2"},
      {[](Result& r) { r.selection.shards = 3; }, "one is shard 1/2, the other shard 2/3"},
      {[](Result& r) { r.selection.subject = "native"; }, "their subjects differ"},
      {[](Result& r) { r.selection.seed = 7; }, "their seeds are 0 and 7"},
      {[](Result& r) { r.selection.suites = {"out"}; }, "their suites differ"},
      {[](Result& r) { r.selection.ops.pop_back(); }, "they select different ops"},
      {[](Result& r) { r.sides.pop_back(); }, "their sides differ"},
      {[](Result& r) { r.sides[1].version = "2.10.0"; }, "2.14.1 in one and 2.10.0 in the other"},
      {[](Result& r) { r.metrics = {{"time"}}; }, "their metrics differ"},
      {[](Result& r) { r.ops[0].op = "sub"; }, "both checked sub"},
  };
  for (const auto& [change, error] : rows) {
    std::vector<Shard> shards = ShardsOfFiveOps(2);
    change(shards[0].result);
    const absl::Status status = MergeShards(shards).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << error;
    EXPECT_THAT(std::string(status.message()), HasSubstr(error));
  }
}

}  // namespace
}  // namespace metagate
