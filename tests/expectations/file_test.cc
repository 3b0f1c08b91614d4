#include "metagate/expectations/file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "metagate/core/notation.h"

namespace metagate {
namespace {

constexpr char kKnownText[] = R"toml(# Faults that we know of.
version = 1

# About both.
[[expect]]
ops = [
  "mul",  # the first
  "add",
]
kind   = 'dtype'  # aligned by hand
meta = ["meta", "fake"]
real = "torch:cpu"
# Seen in the wild.
when = "lhs is Half or bf16"
reason = """two
[[lines]] # of text"""

[[skip]]
ops = "x::*"
cases = ["x::f(f32[0])"]
reason = "hangs"
)toml";

class ExpectationFileTest : public testing::Test {
 protected:
  void TearDown() override { std::remove(path_.c_str()); }

  void Write(const std::string& text) { std::ofstream(path_, std::ios::binary) << text; }
  std::string Read() const {
    std::ifstream file(path_, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }
  std::vector<Expectation> Load() const { return LoadExpectations(path_).value(); }
  std::vector<std::string> Update(const std::vector<ExpectationEdit>& edits,
                                  const std::string& reason = "new") const {
    return UpdateExpectations(path_, edits, reason).value();
  }

  static ExpectationEdit Adding(const std::string& op, const std::string& meta,
                                const std::string& when, Expectation entry = {}) {
    entry.ops = {op};
    entry.kind = Kind::kDtype;
    entry.meta = {meta};
    entry.real = {"torch:cpu"};
    entry.when = Condition::Parse(when).value();
    return {op, meta, "torch:cpu", {}, {entry}};
  }
  ExpectationEdit Narrowing(const std::string& op, const std::string& meta) const {
    ExpectationEdit edit = Adding(op, meta, "lhs is f16", Load()[0]);
    edit.retire = {Load()[0]};
    return edit;
  }

  const std::string path_ = absl::StrCat(testing::TempDir(), "known-", getpid(), ".toml");
};

TEST_F(ExpectationFileTest, ReadsEntriesInOrder) {
  Write(kKnownText);
  const std::vector<Expectation> entries = Load();
  ASSERT_EQ(entries.size(), 2);
  EXPECT_EQ(entries[0].location, path_ + ":5");
  EXPECT_EQ(entries[0].kind, Kind::kDtype);
  EXPECT_EQ(entries[0].when.ToString(), "lhs is f16 or bf16");
  EXPECT_TRUE(NamesSides(entries[0], "torch:fake", "torch:cpu"));
  EXPECT_FALSE(NamesSides(entries[0], "torch:fake", "torch:cuda"));
  EXPECT_FALSE(NamesSides(entries[0], "torch:fake-symbolic", "torch:cpu"));
  EXPECT_TRUE(entries[1].skip && NamesOp(entries[1], "x::f") && !NamesOp(entries[1], "y::f"));
  EXPECT_TRUE(Covers(entries[1], {}, ParseCase("x::f(f32[0])").value()));
  EXPECT_FALSE(Covers(entries[1], {}, ParseCase("x::f(f32[1])").value()));
}

TEST(ExpectationFile, ErrorsNameTheLineAndTheCause) {
  const struct {
    std::string from, to, message;
  } rows[] = {
      {"'dtype'", "'stride'", R"(k.toml:10: unknown kind "stride"; did you mean "strides"?)"},
      {"when =", "wehn =", R"(k.toml:14: unknown key "wehn"; did you mean "when"?)"},
      {"Half", "gaped", R"(k.toml:14:16: unknown word "gaped"; did you mean "gapped"?)"},
      {"f32[0]", "f32[0", "k.toml:20:"},
      {"\"hangs\"", "' '", "k.toml:21: the reason is blank"},
      {"reason = \"hangs\"", "", "k.toml:18: the entry has no reason"},
      {"real = ", "# ", "k.toml:5: the entry has no real"},
      {"kind ", "# ", "k.toml:5: the entry has no kind"},
      {"cases =", "kind =", "k.toml:20: a skip takes no kind"},
      {"\"add\"", "\"add_\"", R"(k.toml:6: write "add_" as "add")"},
      {"\"add\"", "3", "k.toml:8: ops takes text in quotes"},
      {"\"x::*\"", "[]", "k.toml:19: ops is empty"},
      {"# Seen", "versions = '~2' #", R"(k.toml:13: "~2" is not a range of versions)"},
      {"# Seen", "pins = { out = '3' } #", "k.toml:13: write pins as"},
      {"[[skip]]", "[skip]", "k.toml:18: start each entry with [[skip]]"},
      {"[[skip]]", "[[skips]]", R"(k.toml:18: unknown key "skips"; did you mean "skip"?)"},
      {"version = 1", "", "k.toml:1: the file must start with `version = 1`"},
      {"version = 1", "version = 3\nnew = 1",
       "k.toml:2: the file has expectations format version 3"},
      {"version = 1", "version 1", "k.toml:2:9: not valid TOML"},
      {"\"hangs\"", std::string(100000, '['), "k.toml:21: nested more than 16 deep"},
      {"cases", absl::StrReplaceAll(std::string(99, '.'), {{".", "a."}}) + "a",
       "k.toml:20: nested"},
  };
  for (const auto& [from, to, message] : rows) {
    const auto entries = ParseExpectations(absl::StrReplaceAll(kKnownText, {{from, to}}), "k.toml");
    EXPECT_THAT(std::string(entries.status().message()), testing::StartsWith(message));
  }
}

TEST(ExpectationFile, TakesOtherSpellingsOfNames) {
  const Expectation entry =
      ParseExpectations(
          "version=1\n[[skip]]\nops=['torch.LDEXP', 'My::Op']\nmeta=' Fake'\nreason='r'", "k")
          .value()
          .at(0);
  EXPECT_THAT(entry.ops, testing::ElementsAre("ldexp", "My::Op"));
  EXPECT_TRUE(NamesSide(entry.meta, "torch:fake"));
}

TEST(ExpectationFile, VersionBoundsCompareOnTheNumbersThatTheyHave) {
  const auto within = [](const char* range, const char* version) {
    return NamesVersion({.versions = range}, version);
  };
  EXPECT_TRUE(within(">=2.10, <2.15", "2.14.1+cpu"));
  EXPECT_FALSE(within(">=2.10, <2.15", "2.9.0"));
  EXPECT_FALSE(within(">=2.10, <2.15", "2.15.0a0"));
  EXPECT_TRUE(within("<=2.14", "2.14.1") && within("2.14.*", "2.14.1") && within("", ""));
  EXPECT_FALSE(within(">2.14", "2.14.1") || within("!=2.14", "2.14.1") || within("<9", ""));
}

TEST_F(ExpectationFileTest, JoinsNewEntriesAndSharesPins) {
  const auto pinned = [](const char* op, const char* meta, uint32_t digest) {
    return Adding(op, meta, "lhs is gapped", {.pins = {{op, {{"layout", {7, digest}}}}}});
  };
  std::vector<ExpectationEdit> edits;
  for (const char* meta : {"torch:meta", "torch:fake"}) {
    edits.insert(edits.end(),
                 {pinned("add", meta, 1), pinned("div", meta, 2), pinned("mul", meta, 1)});
  }
  EXPECT_THAT(Update(edits, "it's \"so\"\n]"),
              testing::Contains("added dtype of add, div, mul on torch:meta against torch:cpu when "
                                "lhs is gapped"));
  const std::string text = R"(version = 1

[[expect]]
ops = ["add", "div", "mul"]
kind = "dtype"
meta = ["torch:meta", "torch:fake"]
real = "torch:cpu"
when = "lhs is gapped"
reason = "it's \"so\"\n]"
pins = [
  { layout = "7 00000001", ops = ["add", "mul"] },
  { layout = "7 00000002", ops = "div" },
]
)";
  EXPECT_EQ(Read(), text);
  EXPECT_THAT(Update(edits, "again"), testing::IsEmpty());

  edits = {pinned("div", "torch:meta", 1), pinned("div", "torch:fake", 1)};
  for (ExpectationEdit& edit : edits) {
    edit.retire = Load();
    edit.add[0].reason = edit.retire[0].reason;
    edit.add[0].location = edit.retire[0].location;
  }
  Update(edits);
  EXPECT_EQ(Read(), text.substr(0, text.find("pins")) + "pins = { layout = \"7 00000001\" }\n");
}

TEST_F(ExpectationFileTest, NarrowsInPlaceAndKeepsLineEnds) {
  const std::string crlf = "\xEF\xBB\xBF" + absl::StrReplaceAll(kKnownText, {{"\n", "\r\n"}});
  Write(crlf);
  Update({Narrowing("add", "torch:meta"), Narrowing("add", "torch:fake"),
          Narrowing("mul", "torch:fake"), Narrowing("mul", "torch:meta")});
  EXPECT_EQ(Read(), absl::StrReplaceAll(crlf, {{"Half or bf16", "f16"}}));
}

TEST_F(ExpectationFileTest, SplitsOffOnlyWhatWasJudged) {
  Write(kKnownText);
  Update({Narrowing("add", "torch:meta")});
  std::vector<std::string> entries;
  for (const Expectation& entry : Load()) {
    entries.push_back(testing::PrintToString(entry.ops) + testing::PrintToString(entry.meta) +
                      entry.when.ToString() + entry.reason.substr(0, 3));
  }
  EXPECT_THAT(entries,
              testing::ElementsAre(R"({ "mul" }{ "meta", "fake" }lhs is f16 or bf16two)",
                                   R"({ "add" }{ "fake" }lhs is f16 or bf16two)",
                                   R"({ "add" }{ "meta" }lhs is f16two)", R"({ "x::*" }{}han)"));
  EXPECT_THAT(Read(),
              testing::HasSubstr("[[expect]]\n# the first\nops = \"mul\"\nkind   = 'dtype'  #"));
}

TEST_F(ExpectationFileTest, RemovesEntriesButNoComment) {
  Write(kKnownText);
  const std::vector<Expectation> old = Load();
  Update({{"add", "", "", {old[0]}}, {"mul", "", "", {old[0]}}, {"x::g", "a", "b", {old[1]}}}, "");
  EXPECT_EQ(Read(), R"toml(# Faults that we know of.
version = 1

# About both.
# the first
# aligned by hand
# Seen in the wild.

[[skip]]
ops = ["x::*", "!x::g"]
cases = ["x::f(f32[0])"]
reason = "hangs"
)toml");
}

TEST_F(ExpectationFileTest, CutsOneSideOutOfAny) {
  Write("version = 1\n[[expect]]\nops='a'\nsome=true\nmeta='*'\nreal='cpu'\nreason='r'");
  Update({{"a", "torch:meta", "torch:cpu", Load()}});
  EXPECT_FALSE(NamesSides(Load().at(0), "torch:meta", "torch:cpu"));
  EXPECT_TRUE(NamesSides(Load().at(0), "torch:fake", "torch:cpu"));
}

TEST_F(ExpectationFileTest, WritesNothingWithoutAChangeOrAUsableReason) {
  const std::string text = std::string(kKnownText) + "  # no line end";
  Write(text);
  EXPECT_THAT(Update({}), testing::IsEmpty());
  for (const char* reason : {" ", "\xff"}) {
    EXPECT_FALSE(UpdateExpectations(path_, {Adding("sub", "torch:meta", "")}, reason).ok());
  }
  EXPECT_EQ(Read(), text);
}

TEST_F(ExpectationFileTest, UpdatesAtOnceLoseNothingAndRepeatNothing) {
  std::vector<std::thread> threads;
  threads.reserve(8);
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([&, i] { Update({Adding(absl::StrCat("op", i / 2), "torch:meta", "")}); });
  }
  for (std::thread& thread : threads) thread.join();
  ASSERT_EQ(Load().size(), 1);
  EXPECT_THAT(Load()[0].ops, testing::ElementsAre("op0", "op1", "op2", "op3"));
}

}  // namespace
}  // namespace metagate
