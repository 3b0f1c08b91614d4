#include "metagate/sides/worker/protocol.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "metagate/core/notation.h"

namespace metagate {
namespace {

TEST(Protocol, BatchSendsEachArgumentOnce) {
  const Case cases[] = {*ParseCase("add(f32[5], 2.5)"), *ParseCase("add(f32[5], 2.5, out=i8[5])"),
                        *ParseCase(R"(a::b([None, f32[]@cpu&2], "\"\n", -inf, 1j, bf16, device))")};
  EXPECT_EQ(
      EncodeBatch("run", {{"side", "cpu"}}, {.cases = cases}),
      R"({"cases":[[0,0,1],[1,0,1,2],[2,3,4,5,6,7,8]],"forms":[["add",[]],["add",["out"]],["a::b",[]]],)"
      R"("messages":true,"profile":false,"request":"run","side":"cpu","target":"cpu",)"
      R"("values":[{"tensor":["f32",[5],[1],0]},{"float":"2.5"},{"tensor":["i8",[5],[1],0]},)"
      R"([null,{"tensor":["f32",[],[],0,"cpu","",2]}],"\"\n",{"float":"-inf"},)"
      R"({"complex":["0","1"]},{"dtype":"bf16"},{"word":"device"}]})"
      "\n");
}

TEST(Protocol, DecodesUfuncsAndSchemas) {
  const absl::StatusOr<Reply> reply = DecodeReply(
      R"({"protocol":2,"subject":"s","sides":[{"name":"m","role":"meta"}],"has":["promotion"],)"
      R"("later":[],"ufuncs":[{"name":"eq","promotion":"always-bool","traits":["out"]}],)"
      R"("schemas":[{"name":"a::b","parameters":[{"name":"d","type":"device","default":"None"},)"
      R"({"name":"g","type":"other"}]}]})");
  ASSERT_TRUE(reply.ok()) << reply.status();
  const Ufunc ufunc = *reply->ufuncs.at(0).ufunc;
  EXPECT_EQ(ufunc.promotion, Promotion::kAlwaysBool);
  EXPECT_TRUE(ufunc.out && !ufunc.inplace);
  const std::vector<Parameter>& parameters = reply->schemas.at(0).parameters;
  EXPECT_EQ(parameters.at(0).type, Parameter::kDevice);
  EXPECT_EQ(ToString(parameters.at(0).default_value.value()), "None");
  EXPECT_EQ(parameters.at(1).type, Parameter::kOther);
}

TEST(Protocol, BadRepliesAreErrors) {
  using Code = absl::StatusCode;
  const std::tuple<std::string, Code, const char*> rows[] = {
      {R"({"protocol":3})", Code::kUnavailable, "version 3 of the protocol"},
      {R"({"protocol":2})", Code::kUnavailable, "invalid subject"},
      {R"({"schemas":[{"name":"f","parameters":[{"name":"x","type":"tnsor"}]}]})",
       Code::kUnavailable, "unknown type"},
      {R"({"error":"no such file","usage":true})", Code::kInvalidArgument, "no such file"},
      {R"({"error":"no PyTorch"})", Code::kUnavailable, "no PyTorch"},
      {R"({"pid":1e300})", Code::kDataLoss, "malformed"},
      {R"({"protocol":1})", Code::kUnavailable, "version 1 of the protocol"},
      {R"({"protocol":2,"ufuncs":[3]})", Code::kDataLoss, "malformed"},
      {R"({"names":"a"})", Code::kDataLoss, "malformed"},
      {"f32[5]", Code::kDataLoss, "malformed"},
      {std::string(20000, '['), Code::kDataLoss, "malformed"}};
  for (const auto& [line, code, message] : rows) {
    const absl::Status status = DecodeReply(line).status();
    EXPECT_EQ(status.code(), code) << status;
    EXPECT_THAT(std::string(status.message()), testing::HasSubstr(message));
  }
}

}  // namespace
}  // namespace metagate
